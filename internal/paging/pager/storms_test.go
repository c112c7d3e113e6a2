package pager_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/channeltest"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

func acknowledge(rig *channeltest.Rig, id uuid.UUID) {
	rig.Do(func(ctx context.Context, tx *postgres.Tx) error {
		return rig.Pager.Paging.Acknowledge(ctx, tx, scoringtest.Physician, id, "")
	})
}

func criticalPage(rig *channeltest.Rig, stay uuid.UUID) uuid.UUID {
	rig.Do(func(ctx context.Context, tx *postgres.Tx) error {
		return alerts.Update(ctx, tx, rig.Pager.Paging.Policy, stay, func(subject *alerts.Subject) error {
			finding := clinical.Finding{Rule: clinical.RuleStaffConcern, At: tx.Now, Severity: clinical.Critical, Summary: "Collapsed"}
			subject.Apply(finding, triage.Origin{Raiser: "staff", By: "a synthetic nurse"})
			return nil
		})
	})
	return rig.Call(stay)
}

func idsOf(message pager.Message) (ids []uuid.UUID) {
	for _, page := range message.Pages {
		ids = append(ids, page.ID)
	}
	return ids
}

// storm is a pager whose bundles wait until it is told to stop, which sends them.
type storm struct {
	*channeltest.Rig
	t       *testing.T
	deliver func(uuid.UUID)
	release func()
}

func (s storm) hold(ids ...uuid.UUID) {
	for _, id := range ids {
		before := s.Pager.Held()
		go s.deliver(id)
		testenv.Eventually(s.t, func() error { return testenv.Unless(s.Pager.Held() > before, "the page is not held") })
	}
}

func (s storm) urgent(count int) (ids []uuid.UUID) {
	for bed := range count {
		ids = append(ids, s.Concern(s.Admit(fmt.Sprint(bed)), "is grey"))
	}
	return ids
}

func TestStorms(t *testing.T) {
	database := testenv.Database(t)
	story := func(name string, tell func(*testing.T, storm)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := storm{Rig: channeltest.NewRig(t, database, patient+"storm_after: 2"), t: t}
			s.Policy.Paging.StormHold = time.Hour
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			s.release = stop
			s.deliver = func(id uuid.UUID) { s.Pager.DeliverNow(ctx, id, func() {}) }
			tell(t, s)
		})
	}

	story("the first and the worse go at once, and the rest together, worst first", func(t *testing.T, s storm) {
		sms := addChannel(t, s.Rig, "sms", takes)
		webhook := addChannel(t, s.Rig, "webhook", takes)
		s.Pager.Outlets[1].MostPages = 0
		urgent := s.urgent(5)
		<-s.Send(urgent[0])
		<-s.Send(urgent[1])
		s.hold(urgent[2:]...)
		worse := criticalPage(s.Rig, s.Admit("20"))
		s.Send(worse)
		assert.Equal(t, []uuid.UUID{worse}, idsOf(sms.await(3)))
		asBad := criticalPage(s.Rig, s.Admit("21"))
		s.hold(asBad)
		webhook.await(7)
		acknowledge(s.Rig, urgent[3])

		s.release()
		bundle := sms.await(4)
		assert.Equal(t, []uuid.UUID{asBad, urgent[2], urgent[4]}, idsOf(bundle), "without the one that was answered meanwhile")
		assert.Contains(t, bundle.Headline(), "3 pages, the worst: CRITICAL 4B bed 21")
		for _, page := range bundle.Pages {
			assert.Contains(t, bundle.Text(), s.Pager.Links.To(page.ID))
			assert.Empty(t, s.AwaitAttempt(page.ID, "sms").Error)
		}
		_, err := sms.desk.Answer(t.Context(), pager.Answer{PageID: urgent[2], EventID: uuid.NewString()})
		require.NoError(t, err)
		assert.Equal(t, []bool{true, false, true}, []bool{s.AwaitsAnswer(asBad), s.AwaitsAnswer(urgent[2]), s.AwaitsAnswer(urgent[4])})
	})

	story("a patient who gets worse is not held", func(t *testing.T, s storm) {
		sms := addChannel(t, s.Rig, "sms", takes)
		stay := s.Admit("1")
		first := s.Concern(stay, "is grey")
		<-s.Send(first)
		acknowledge(s.Rig, first)
		<-s.Send(criticalPage(s.Rig, s.Admit("2")))
		s.Send(criticalPage(s.Rig, stay))
		assert.Equal(t, "1", sms.await(3).Pages[0].Bed)
	})

	story("one person's storm holds up nobody else", func(t *testing.T, s storm) {
		sms := addChannel(t, s.Rig, "sms", takes)
		for _, id := range s.urgent(2) {
			<-s.Send(id)
		}
		s.Pager.Paging.Fallback = channeltest.NewRig(t, database, "").Person
		s.Page("is grey")
		assert.NotEqual(t, s.Person, sms.await(3).To)
	})

	story("each page of a bundle that is lost fails over, or escalates", func(t *testing.T, s storm) {
		s.Policy.Paging.StormHold = 200 * time.Millisecond
		s.Policy.Paging.Channels = escalation.Choice{"sms"}
		step := escalation.Step{Roles: []escalation.Role{escalation.Fallback}, Wait: time.Hour}
		s.Policy.Paging.Steps = escalation.Ladder{step, step}
		var sms *standIn
		sms = addChannel(t, s.Rig, "sms", func(ctx context.Context, attempt int) (pager.Sent, error) {
			if attempt <= 2 {
				return pager.Sent{}, nil
			}
			return pager.Sent{AwaitsReceipt: true}, sms.desk.Receipt(ctx, sms.sent()[attempt-1].ID, errors.New("the phone is off"))
		})
		addChannel(t, s.Rig, "voice", refuses)
		urgent := s.urgent(8)
		<-s.Send(urgent[0])
		<-s.Send(urgent[1])
		for _, id := range urgent[2:] {
			s.Send(id)
		}
		for _, id := range urgent[2:] {
			s.Await(id, escalation.Failed)
			assert.Equal(t, "the phone is off", s.AwaitAttempt(id, "sms").Error)
			assert.Equal(t, "no such number", s.AwaitAttempt(id, "voice").Error)
			page, _ := s.Read(id)
			next, _ := s.Read(s.Call(*page.EncounterID))
			assert.Equal(t, 2, next.Step)
		}
		for _, message := range sms.sent() {
			assert.LessOrEqual(t, len(message.Pages), 4)
		}
	})

	story("a held page is sent by another pager if this one freezes", func(t *testing.T, s storm) {
		sms := addChannel(t, s.Rig, "sms", takes)
		urgent := s.urgent(3)
		<-s.Send(urgent[0])
		<-s.Send(urgent[1])
		s.hold(urgent[2])
		_, err := s.DB.Exec(t.Context(), "UPDATE page_leases SET expires_at = now(), holder = gen_random_uuid() WHERE page_id = $1", urgent[2])
		require.NoError(t, err)
		other := &pager.Pager{DB: s.DB, Paging: s.Pager.Paging, Outlets: s.Pager.Outlets}
		other.DeliverNow(t.Context(), urgent[2], func() {})
		assert.Len(t, sms.sent(), 3)
		s.release()
		testenv.Eventually(t, func() error { return testenv.Unless(len(s.Pager.InHand()) == 0, "the first pager still has the page") })
		assert.Len(t, sms.sent(), 3, "and not again when it thaws")
	})
}
