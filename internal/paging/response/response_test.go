package response_test

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/paging"
	"github.com/vigil-health/vigil/internal/paging/response"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/projection/analytics"
	"github.com/vigil-health/vigil/internal/projection/timeline"
	"github.com/vigil-health/vigil/internal/testkit/charttest"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const (
	unwell    = charttest.Well + " respiratory_rate=23 heart_rate=115 temperature=38.5"
	collapsed = charttest.Well + " respiratory_rate=28 spo2=89 heart_rate=134"
)

var (
	doctor = auth.Principal{Name: "Synthetic doctor", Role: auth.Physician}
	nurse  = auth.Principal{Name: "Synthetic nurse", Role: auth.Nurse}

	onMyWay     = response.Report{Step: response.OnMyWay}
	atBedside   = response.Report{Step: response.AtBedside}
	improved    = response.Report{Step: response.Outcome, Choice: "improved"}
	stillUnwell = response.Report{Step: response.Outcome, Choice: response.StillUnwell}
)

// bed has a patient about whom someone has been paged.
type bed struct {
	scoringtest.Stay
	t       *testing.T
	h       *scoringtest.Hospital
	service response.Service
	page    uuid.UUID
}

func openHospital(t *testing.T) *scoringtest.Hospital {
	t.Parallel()
	h := scoringtest.Open(t)
	h.Start = postgres.Now().Add(-20 * time.Minute)
	return h
}

func pageAbout(t *testing.T, h *scoringtest.Hospital, chart string) *bed {
	b := &bed{Stay: h.Admit("4B"), t: t, h: h, service: response.Service{Policy: h.Policy}}
	b.Record(chart)
	b.page = b.Page()
	return b
}

func (b *bed) try(by auth.Principal, report response.Report) (receipt response.Receipt, err error) {
	err = b.h.DB.InTx(b.t.Context(), func(tx *postgres.Tx) (err error) {
		receipt, err = b.service.ToPage(b.t.Context(), tx, by, b.page, report)
		return err
	})
	return receipt, err
}

func (b *bed) tap(by auth.Principal, report response.Report) response.Receipt {
	b.t.Helper()
	receipt, err := b.try(by, report)
	require.NoError(b.t, err)
	return receipt
}

func (b *bed) withdraw(by auth.Principal, step response.Receipt, reason string) (receipt response.Receipt) {
	b.t.Helper()
	b.h.Do(func(tx *postgres.Tx) (err error) {
		receipt, err = b.service.Withdraw(b.t.Context(), tx, by, b.ID, step.ID, reason)
		return err
	})
	return receipt
}

// told are the timeline's entries about the response.
func (b *bed) told() (lines []string) {
	entries, err := timeline.Read(b.t.Context(), b.h.DB, time.UTC, timeline.Query{EncounterID: b.ID, Limit: 100})
	require.NoError(b.t, err)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Kind, "response") {
			lines = append(lines, entry.Actor+": "+entry.Text)
		}
	}
	return lines
}

func TestADoubleTapIsOneStepAndASecondResponderIsAnother(t *testing.T) {
	b := pageAbout(t, openHospital(t), collapsed)
	var taps sync.WaitGroup
	for range 4 {
		taps.Go(func() {
			_, err := b.try(doctor, onMyWay)
			assert.NoError(t, err)
		})
	}
	taps.Wait()
	assert.Zero(t, b.Unanswered())

	b.tap(nurse, onMyWay)
	b.tap(doctor, response.Report{Step: response.OnMyWay, Note: " ten minutes\r\naway "})
	for _, outcome := range []response.Report{improved, improved, stillUnwell, improved} {
		b.tap(doctor, outcome)
	}
	b.tap(nurse, improved)
	b.tap(doctor, improved)
	assert.Equal(t, []string{
		"Synthetic doctor: On my way", "Synthetic nurse: On my way", "Synthetic doctor: On my way — ten minutes\naway",
		"Synthetic doctor: Outcome: Improved", "Synthetic doctor: Outcome: Still unwell, needs review", "Synthetic doctor: Outcome: Improved",
		"Synthetic nurse: Outcome: Improved",
	}, b.told())
}

func TestAResponseAnswersOnlyWhatWasShown(t *testing.T) {
	h := openHospital(t)
	t.Run("by a page", func(t *testing.T) {
		b := pageAbout(t, h, unwell)
		b.Record("10m " + collapsed)
		assert.NotEmpty(t, b.tap(doctor, improved).Unanswered)
		b.page = b.Page()
		assert.Empty(t, b.tap(doctor, improved).Unanswered, "the same step from the newer page answers that")
	})
	t.Run("by a page that was answered before the patient got worse", func(t *testing.T) {
		b := pageAbout(t, h, unwell)
		b.tap(doctor, onMyWay)
		b.Record("10m " + collapsed)
		waiting := b.Unanswered()
		require.Positive(t, waiting)
		assert.Len(t, b.tap(doctor, atBedside).Unanswered, waiting)
		assert.Len(t, b.told(), 2)
	})
	t.Run("by a chart", func(t *testing.T) {
		b := pageAbout(t, h, unwell)
		alert := b.Alerts(clinical.RuleNEWS2)[0]
		shown := []triage.Sighting{{ID: alert.ID, Version: alert.Version}}
		respond := func(stay uuid.UUID, shown []triage.Sighting) error {
			return h.DB.InTx(t.Context(), func(tx *postgres.Tx) error {
				_, err := b.service.ToStay(t.Context(), tx, nurse, stay, shown, atBedside)
				return err
			})
		}
		require.NoError(t, respond(b.ID, nil))
		assert.Equal(t, triage.Open, b.Alerts(clinical.RuleNEWS2)[0].Status, "nothing was shown")
		assert.ErrorContains(t, respond(h.Admit("4B").ID, shown), "not an alert about this stay")
		assert.ErrorContains(t, respond(b.ID, []triage.Sighting{{ID: alert.ID, Version: 99}}), "shown[0].version")
		assert.True(t, problem.Is(respond(uuid.New(), nil), problem.KindNotFound))
		b.Record("10m " + collapsed)
		require.NoError(t, respond(b.ID, shown))
		assert.Equal(t, triage.Open, b.Alerts(clinical.RuleNEWS2)[0].Status, "it has got worse since")
	})
}

func TestNoOutcomeSilencesAPatientWhoIsStillSick(t *testing.T) {
	h := openHospital(t)
	b := pageAbout(t, h, collapsed)
	waiting := b.Unanswered()
	b.tap(nurse, stillUnwell)
	b.tap(nurse, response.Report{Step: response.Note, Note: "Family told"})
	assert.Equal(t, waiting, b.Unanswered(), "neither says that anyone has the patient in hand")

	for _, option := range response.Menus()[2].Options {
		b.tap(doctor, response.Report{Step: response.Outcome, Choice: option.Choice})
	}
	alert := b.Alerts(clinical.RuleNEWS2)[0]
	assert.Equal(t, triage.Acknowledged, alert.Status)
	assert.Nil(t, alert.SnoozedUntil)
	h.Do(func(tx *postgres.Tx) error {
		tx.Now = tx.Now.Add(31 * time.Minute)
		_, err := paging.Service{Policy: h.Policy}.Advance(t.Context(), tx, *alert.EpisodeID, paging.Workflow)
		return err
	})
	assert.Equal(t, 2, b.PageRequests(), "no new set of observations followed")
	assert.NotEmpty(t, b.tap(doctor, improved).Unanswered, "the old page does not answer that")
}

func TestTakingBackTheOnlyResponsePagesAgain(t *testing.T) {
	b := pageAbout(t, openHospital(t), collapsed)
	waiting := b.Unanswered()
	slip := b.tap(doctor, onMyWay)
	other := b.tap(nurse, atBedside)

	assert.Empty(t, b.withdraw(doctor, slip, "Wrong page").Unanswered, "the nurse is still there")
	assert.Len(t, b.withdraw(nurse, other, "").Unanswered, waiting)
	b.withdraw(nurse, other, "")
	b.withdraw(doctor, other, "She was in bed 3")
	assert.Equal(t, 2, b.PageRequests())
	assert.NotEqual(t, b.page, b.Page())
	assert.Equal(t, []string{
		"Synthetic doctor: (Later taken back) On my way", "Synthetic nurse: (Later taken back) At the bedside",
		"Synthetic doctor: Taken back as a mistake: On my way — Wrong page", "Synthetic nurse: Taken back as a mistake: At the bedside",
		"Synthetic doctor: Note — She was in bed 3",
	}, b.told())

	for _, rewrite := range []string{"UPDATE responses SET note = ''", "DELETE FROM responses"} {
		_, err := b.h.DB.Exec(t.Context(), rewrite)
		assert.ErrorContains(t, err, "append-only")
	}
}

func TestTakingBackAStepThatAnsweredNothingPagesNobody(t *testing.T) {
	b := pageAbout(t, openHospital(t), collapsed)
	b.h.Do(func(tx *postgres.Tx) error {
		return paging.Service{Policy: b.h.Policy}.Acknowledge(t.Context(), tx, nurse, b.page, "")
	})
	assert.Empty(t, b.withdraw(doctor, b.tap(doctor, improved), "").Unanswered)
	assert.Equal(t, 1, b.PageRequests())
}

func TestAnOutcomeIsRecordedAfterTheStayHasEndedAndItsWordsGoNowhereElse(t *testing.T) {
	b := pageAbout(t, openHospital(t), collapsed)
	b.h.Do(func(tx *postgres.Tx) error {
		return b.h.Intake.Discharge(t.Context(), tx, doctor, b.ID, clinical.Died, tx.Now)
	})
	b.Score()
	b.withdraw(doctor, b.tap(doctor, response.Report{Step: response.Found, Choice: "bleeding", Note: "Quillfeather"}), "Quillfeather")
	b.tap(doctor, response.Report{Step: response.Outcome, Choice: "died"})
	assert.Contains(t, b.told(), "Synthetic doctor: Outcome: Died")
	assert.Equal(t, 1, b.PageRequests())

	assert.Equal(t, 3, b.h.Count("SELECT count(*) FROM audit_entries WHERE encounter_id = $1 AND action LIKE 'episode.%'", b.ID))
	assert.Zero(t, b.h.Count("SELECT count(*) FROM audit_entries WHERE encounter_id = $1 AND detail ~ 'Quillfeather|bleeding'", b.ID))
	const events = "SELECT count(*) FROM outbox WHERE position($1::uuid::text IN convert_from(value, 'UTF8')) > 0 AND "
	assert.Equal(t, 3, b.h.Count(events+"topic = 'discharge.summary.updated'", b.ID))
	assert.Zero(t, b.h.Count(events+"convert_from(value, 'UTF8') ~ 'Quillfeather|bleeding'", b.ID))
}

func TestABadStepIsRefusedWithItsCauseAndAnswersNothing(t *testing.T) {
	b := pageAbout(t, openHospital(t), collapsed)
	for cause, report := range map[string]response.Report{
		"step: must be":                   {Step: "running"},
		"takes one of: improved, ":        {Step: response.Outcome},
		"takes one of: infection, ":       {Step: response.Found, Choice: "improved"},
		"on_my_way takes none":            {Step: response.OnMyWay, Choice: "improved"},
		"note: needs a few words":         {Step: response.Done, Choice: response.Other, Note: " "},
		"has 1001 characters":             {Step: response.Note, Note: strings.Repeat("é", 1001)},
		"at: is in the future":            {Step: response.AtBedside, At: time.Now().Add(time.Hour)},
		"at: is over 24 hours ago; give ": {Step: response.AtBedside, At: time.Now().Add(-25 * time.Hour)},
	} {
		_, err := b.try(doctor, report)
		assert.ErrorContains(t, err, cause)
	}
	_, err := b.try(auth.Principal{Name: "it", Role: auth.Operator}, stillUnwell)
	assert.True(t, problem.Is(err, problem.KindForbidden))
	assert.Positive(t, b.Unanswered())
	assert.Empty(t, b.told())
}

func TestTimeToTheBedsideGoesByTheFirstArrivalThatStands(t *testing.T) {
	h := openHospital(t)
	// The step is recorded an hour after the call, and says when it happened.
	arrive := func(b *bed, after time.Duration) (receipt response.Receipt) {
		h.Do(func(tx *postgres.Tx) (err error) {
			called := b.Alerts(clinical.RuleNEWS2)[0].CreatedAt
			tx.Now = called.Add(time.Hour)
			receipt, err = b.service.ToPage(t.Context(), tx, doctor, b.page, response.Report{Step: response.AtBedside, At: called.Add(after)})
			return err
		})
		return receipt
	}
	const oneAlert = charttest.Well + " respiratory_rate=21 heart_rate=111 spo2=95"
	twice := pageAbout(t, h, oneAlert)
	arrive(twice, 30*time.Minute)
	arrive(twice, 4*time.Minute)
	slipped := pageAbout(t, h, oneAlert)
	slipped.withdraw(doctor, arrive(slipped, time.Minute), "")
	arrive(slipped, 14*time.Minute)
	pageAbout(t, h, oneAlert).tap(doctor, improved)

	figures, err := analytics.Wards(t.Context(), h.DB, h.Policy.Current(), analytics.Scope{})
	require.NoError(t, err)
	assert.Equal(t, analytics.Arrival{Arrived: 2, NotRecorded: 1, MedianSeconds: new(540.0), P90Seconds: new(780.0)}, figures.Wards[0].Arrival)
}
