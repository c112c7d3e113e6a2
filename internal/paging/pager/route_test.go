package pager_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/testkit/channeltest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

// patient has times that outlast any test.
const patient = "paging:\n  give_up_after: 5m\n  next_channel_after: 5m\n  "

func TestWhichChannelsAPageTakes(t *testing.T) {
	database := testenv.Database(t)
	for _, test := range []struct {
		name, policy string
		tried        []escalation.Channel
	}{
		{"all, with no choice", "", []escalation.Channel{"a", "b", "broken"}},
		{"the first that works", "channels: [b, a]", []escalation.Channel{"b"}},
		{"several together", "channels: [a+broken, b]", []escalation.Channel{"a", "broken"}},
		{"the next after a refusal", "channels: [broken, a, b]", []escalation.Channel{"a", "broken"}},
		{"the severity's before the usual", "channels: [a]\n  channels_by_severity: {urgent: [b], critical: [broken]}", []escalation.Channel{"b"}},
		{"the step's before the severity's", "channels_by_severity: {urgent: [b]}\n  steps: [{roles: [fallback], wait: 5m, channels: [a]}]", []escalation.Channel{"a"}},
		{"the ward's", "channels: [a]\n  wards: {4b: {channels: [b]}}", []escalation.Channel{"b"}},
		{"all the others, when the choice reaches nobody", "channels: [deaf, unknown, elsewhere, operators]", []escalation.Channel{"a", "b", "broken"}},
		{"all the others, when the choice fails", "channels: [broken]", []escalation.Channel{"a", "b", "broken"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			rig := channeltest.NewRig(t, database, patient+test.policy)
			addChannel(t, rig, "elsewhere", takes)
			addChannel(t, rig, "operators", takes)
			rig.Pager.Outlets[0].Wards = []string{"7A"}
			rig.Pager.Outlets[1].Roles = []escalation.Role{"operator"}
			for name, reply := range map[escalation.Channel]reply{"a": takes, "b": takes, "broken": refuses, "deaf": nil} {
				addChannel(t, rig, name, reply)
			}
			id := rig.Concern(rig.Admit("12"), "is grey")
			<-rig.Send(id)
			var tried []escalation.Channel
			for _, attempt := range rig.Attempts(id) {
				tried = append(tried, attempt.Channel)
			}
			assert.ElementsMatch(t, test.tried, tried)
			rig.Await(id, escalation.Delivered)
		})
	}
}

func TestAPersonsOwnChannelsComeAfterTheSeveritysAndBeforeTheUsual(t *testing.T) {
	rig := channeltest.NewRig(t, testenv.Database(t), patient+"channels: [usual]\n  channels_by_severity: {critical: [loud]}")
	for _, name := range []escalation.Channel{"usual", "loud", "own"} {
		addChannel(t, rig, name, takes)
	}
	_, err := rig.DB.Exec(t.Context(), "UPDATE people SET channels = '{removed, own}'")
	require.NoError(t, err)
	for channel, id := range map[escalation.Channel]uuid.UUID{"own": rig.Concern(rig.Admit("1"), "is grey"), "loud": criticalPage(rig, rig.Admit("2"))} {
		<-rig.Send(id)
		require.Len(t, rig.Attempts(id), 1)
		assert.Equal(t, channel, rig.Attempts(id)[0].Channel)
	}
}

func TestFailingOver(t *testing.T) {
	database := testenv.Database(t)
	story := func(name string, tell func(*testing.T, *channeltest.Rig, uuid.UUID)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rig := channeltest.NewRig(t, database, patient+"channels: [first, second]")
			tell(t, rig, rig.Concern(rig.Admit("12"), "is grey"))
		})
	}
	awaitAccepted := func(t *testing.T, rig *channeltest.Rig, id uuid.UUID) {
		testenv.Eventually(t, func() error {
			return testenv.Unless(rig.Count("SELECT count(*) FROM page_messages WHERE page_id = $1 AND state = 'accepted'", id) > 0, "nothing is accepted")
		})
	}
	// loseThePager stops one that is waiting for a receipt, and lets its lease lapse.
	loseThePager := func(t *testing.T, rig *channeltest.Rig, id uuid.UUID) {
		stopped := &pager.Pager{DB: rig.DB, Paging: rig.Pager.Paging, Outlets: rig.Pager.Outlets}
		living, stop := context.WithCancel(t.Context())
		gone := make(chan struct{})
		go func() {
			defer close(gone)
			stopped.DeliverNow(living, id, func() {})
		}()
		awaitAccepted(t, rig, id)
		stop()
		<-gone
		assert.Equal(t, 1, rig.Count("WITH l AS (UPDATE page_leases SET expires_at = now() WHERE page_id = $1 RETURNING 1) SELECT count(*) FROM l", id))
	}

	story("a page that all refuse for good escalates at once", func(t *testing.T, rig *channeltest.Rig, id uuid.UUID) {
		addChannel(t, rig, "first", refuses)
		addChannel(t, rig, "second", func(context.Context, int) (pager.Sent, error) {
			return pager.Sent{}, pager.Throttled(errors.New("slow down"), time.Hour)
		})
		<-rig.Send(id)
		page, _ := rig.Read(id)
		assert.Equal(t, escalation.Failed, page.Status)
		assert.Len(t, rig.Attempts(id), 2)
		assert.Equal(t, 1, rig.Count("SELECT count(*) FROM cases WHERE encounter_id = $1", page.EncounterID))
	})

	story("a throttled channel is left for as long as it asks", func(t *testing.T, rig *channeltest.Rig, id uuid.UUID) {
		const wait = 400 * time.Millisecond
		var at []time.Time
		addChannel(t, rig, "first", func(_ context.Context, attempt int) (pager.Sent, error) {
			at = append(at, time.Now())
			if attempt == 1 {
				return pager.Sent{}, pager.Throttled(errors.New("slow down"), wait)
			}
			return pager.Sent{}, nil
		})
		<-rig.Send(id)
		require.Len(t, at, 2)
		assert.GreaterOrEqual(t, at[1].Sub(at[0]), wait)
	})

	story("a failing channel is dropped once the next has delivered", func(t *testing.T, rig *channeltest.Rig, id uuid.UUID) {
		addChannel(t, rig, "first", func(context.Context, int) (pager.Sent, error) { return pager.Sent{}, errors.New("down") })
		second := addChannel(t, rig, "second", takes)
		select {
		case <-rig.Send(id):
		case <-time.After(testenv.Timeout):
			t.Fatal("the pager is still trying")
		}
		assert.Len(t, second.sent(), 1)
	})

	story("every channel is tried before the page is given up", func(t *testing.T, rig *channeltest.Rig, id uuid.UUID) {
		rig.Policy.Paging.GiveUpAfter = 200 * time.Millisecond
		addChannel(t, rig, "first", promises)
		addChannel(t, rig, "second", promises)
		addChannel(t, rig, "third", takes)
		<-rig.Send(id)
		page, _ := rig.Read(id)
		assert.Equal(t, escalation.Delivered, page.Status)
		assert.Nil(t, page.FailedAt)
	})

	story("a locked row does not keep a page from the next channel", func(t *testing.T, rig *channeltest.Rig, id uuid.UUID) {
		lock, err := rig.DB.Begin(t.Context())
		require.NoError(t, err)
		addChannel(t, rig, "first", func(ctx context.Context, attempt int) (pager.Sent, error) {
			_, err := lock.Exec(ctx, "SELECT FROM pages WHERE id = $1 FOR UPDATE", id)
			assert.NoError(t, err)
			return refuses(ctx, attempt)
		})
		second := addChannel(t, rig, "second", takes)
		rig.Send(id)
		second.await(1)
		require.NoError(t, lock.Rollback(t.Context()))
		rig.Await(id, escalation.Delivered)
	})

	story("a receipt may overtake the service's reply, and a delivery is final", func(t *testing.T, rig *channeltest.Rig, id uuid.UUID) {
		var first *standIn
		first = addChannel(t, rig, "first", func(ctx context.Context, _ int) (pager.Sent, error) {
			message := first.sent()[0].ID
			return pager.Sent{AwaitsReceipt: true}, errors.Join(
				first.desk.Receipt(ctx, message, nil), first.desk.Receipt(ctx, message, nil), first.desk.Receipt(ctx, message, errors.New("lost")))
		})
		addChannel(t, rig, "second", takes)
		<-rig.Send(id)
		require.Len(t, rig.Attempts(id), 1)
		assert.Empty(t, rig.Attempts(id)[0].Error)
	})

	story("another pager waits for the receipt, and then fails over", func(t *testing.T, rig *channeltest.Rig, id uuid.UUID) {
		first := addChannel(t, rig, "first", promises)
		second := addChannel(t, rig, "second", takes)
		loseThePager(t, rig, id)

		done := rig.Send(id)
		testenv.Eventually(t, func() error {
			return testenv.Unless(rig.Count("SELECT count(*) FROM page_leases WHERE page_id = $1 AND expires_at > now()", id) == 1, "the page is not taken over")
		})
		assert.Empty(t, second.sent())
		require.NoError(t, first.desk.Receipt(t.Context(), first.await(1).ID, errors.New("the phone is off")))
		<-done
		assert.Len(t, first.sent(), 1)
		assert.Len(t, second.sent(), 1)
	})

	story("another pager does not start the wait for a receipt afresh", func(t *testing.T, rig *channeltest.Rig, id uuid.UUID) {
		addChannel(t, rig, "first", promises)
		second := addChannel(t, rig, "second", takes)
		loseThePager(t, rig, id)
		_, err := rig.DB.Exec(t.Context(), "UPDATE page_messages SET sent_at = sent_at - interval '5 min' WHERE page_id = $1", id)
		require.NoError(t, err)
		rig.Send(id)
		second.await(1)
	})

	story("an answer by the link ends the wait for a receipt", func(t *testing.T, rig *channeltest.Rig, id uuid.UUID) {
		addChannel(t, rig, "first", promises)
		second := addChannel(t, rig, "second", takes)
		done := rig.Send(id)
		awaitAccepted(t, rig, id)
		acknowledge(rig, id)
		<-done
		rig.Await(id, escalation.Delivered)
		assert.Empty(t, second.sent())
	})

	story("a channel speaks only for what it carried, and not for ever", func(t *testing.T, rig *channeltest.Rig, id uuid.UUID) {
		first := addChannel(t, rig, "first", promises)
		second := addChannel(t, rig, "second", takes)
		rig.Send(id)
		require.NoError(t, second.desk.Receipt(t.Context(), first.await(1).ID, nil))
		words, err := second.desk.Answer(t.Context(), pager.Answer{PageID: id, EventID: uuid.NewString()})
		require.NoError(t, err)
		assert.Contains(t, words, "no such page was sent this way")
		_, err = rig.DB.Exec(t.Context(), "UPDATE pages SET created_at = created_at - interval '3 h' WHERE id = $1", id)
		require.NoError(t, err)
		words, err = first.desk.Answer(t.Context(), pager.Answer{PageID: id, EventID: uuid.NewString()})
		require.NoError(t, err)
		assert.Contains(t, words, "too old")
		assert.Empty(t, rig.Attempts(id))
		assert.True(t, rig.AwaitsAnswer(id))
	})
}
