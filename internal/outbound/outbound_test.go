package outbound_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/outbound"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/recovery"
	"github.com/vigil-health/vigil/internal/testkit/charttest"
	"github.com/vigil-health/vigil/internal/testkit/recordtest"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const well = charttest.Well

// hospital has a record system, which is sent nothing until start.
type hospital struct {
	*scoringtest.Hospital
	t       *testing.T
	records *recordtest.System
	service *outbound.Service
}

func open(t *testing.T) hospital {
	t.Parallel()
	return openAlone(t)
}

// openAlone is for a test that applies a policy.
func openAlone(t *testing.T) hospital {
	h := hospital{Hospital: scoringtest.Open(t), t: t, records: recordtest.Listen(t, nil)}
	h.Start = time.Now().Add(-2 * time.Hour).Truncate(time.Second)
	h.service = &outbound.Service{
		Policy: h.Policy,
		DB:     h.DB, Cases: recovery.Cases{DB: h.DB, Schedule: recovery.Schedule{time.Hour}},
		RecordSystem: &outbound.RecordSystem{Address: h.records.Address}, Timeout: testenv.Timeout, CaseAfter: time.Hour,
	}
	return h
}

func (h hospital) register() { require.NoError(h.t, outbound.StartRecordSystem(h.t.Context(), h.DB)) }

func (h hospital) start() {
	h.register()
	testenv.Background(h.t, h.service.Run)
}

// await waits until a query counts so many rows.
func (h hospital) await(want int, rows string) {
	h.t.Helper()
	testenv.Eventually(h.t, func() error {
		got := h.count(rows)
		return testenv.Unless(got == want, "%s: %d rows, not %d", rows, got, want)
	})
}

func (h hospital) count(rows string) int {
	return h.Count("SELECT (SELECT count(*) FROM "+rows+") WHERE $1::uuid IS NOT NULL", uuid.Nil)
}

// settle waits until everything so far has been taken.
func (h hospital) settle() {
	h.t.Helper()
	h.await(0, "(SELECT id FROM result_changes UNION ALL SELECT id FROM outbound_messages) waiting")
}

func (h hospital) scores(stay scoringtest.Stay, count int) []recordtest.Message {
	h.t.Helper()
	mrn := stay.Patient().MRN
	return h.records.Await(count, func(m recordtest.Message) bool { return !m.IsAlert() && m.MRN() == mrn })
}

// allScores is what the record system has had once nothing is waiting.
func (h hospital) allScores(stay scoringtest.Stay) []string {
	h.t.Helper()
	h.settle()
	return recordtest.Said(h.scores(stay, 0))
}

func TestEachVersionOfAScoreGoesUnderOneOrderNumber(t *testing.T) {
	h := open(t)
	h.start()
	stay := h.Admit("4B")

	set := stay.Store("heart_rate=72")
	stay.Score()
	h.settle()
	set = append(set, stay.Store(strings.Replace(well, "heart_rate=72", "", 1))...)
	stay.Score()
	h.settle()
	for _, pulse := range []string{"75", "115"} { // the first changes no points
		set[0].Reading.ID = stay.Amend(set[0].Reading.ID, pulse)
		stay.Score()
		h.settle()
	}
	for _, outcome := range set {
		stay.Withdraw(outcome.Reading.ID)
	}
	stay.Score()

	assert.Equal(t, []string{"P >=^0", "F 0", "C 2", "W"}, h.allScores(stay))
	sent := h.scores(stay, 4)
	for _, m := range sent {
		assert.Equal(t, sent[0].Field("OBR", 3), m.Field("OBR", 3))
		assert.Equal(t, 9, strings.Count(string(m), "\rOBX|"))
	}
	assert.Contains(t, sent[0], "Incomplete, so the risk is unknown")
	assert.NotContains(t, sent[0], "no concern")
	assert.Equal(t, 9, strings.Count(string(sent[3]), "|W|"))
	assert.Equal(t, 4, h.count("audit_entries WHERE action = 'score.send'"))
}

func TestALateReadingCorrectsTheScoresAfterIt(t *testing.T) {
	h := open(t)
	h.start()
	stay := h.Admit("4B")
	stay.Record(well + "; 10m respiratory_rate=16")
	h.settle()

	stay.Record("5m heart_rate=115")

	assert.Equal(t, []string{"F 0", "F 0", "F 2", "C 2"}, h.allScores(stay))
}

func TestAnotherPrimaryScoreWithdrawsTheOneThatWasSent(t *testing.T) {
	h := open(t)
	h.start()
	adult := h.Admit("4B")
	adult.Record(well)
	h.settle()
	child := h.AdmitBorn("4B", new(h.Start.AddDate(-3, 0, 0)))
	h.Do(func(tx *postgres.Tx) error {
		_, err := tx.Exec(t.Context(), "UPDATE encounters SET status = 'cancelled' WHERE patient_id = $1", child.Patient().ID)
		return err
	})

	h.Do(func(tx *postgres.Tx) error {
		return h.Intake.Merge(t.Context(), tx, scoringtest.Physician, child.Patient(), adult.Patient())
	})
	adult.Score()

	sent := h.scores(child, 2)
	assert.Equal(t, "W", sent[0].Says())
	assert.Contains(t, sent[0].Field("OBR", 4), "news2")
	assert.Contains(t, sent[1].Field("OBR", 4), "pews")
}

func TestAMonitorsScoresGoWhenTheyChangeAndEveryQuarterHour(t *testing.T) {
	h := open(t)
	h.start()
	stay := h.Admit("4B")
	stay.Record(well)
	var chart []string
	for minute := 1; minute <= 20; minute++ {
		chart = append(chart, fmt.Sprintf("%dm monitor heart_rate=%d", minute, 60+minute))
	}
	stay.Record(strings.Join(chart, ";"))
	stay.Record("21m monitor heart_rate=95; 22m monitor heart_rate=96")

	assert.Equal(t, []string{"F 0", "F 0", "F 1"}, h.allScores(stay))
	assert.Equal(t, 2, h.count("audit_entries WHERE action = 'score.send'"))
}

func TestThePastIsNotSent(t *testing.T) {
	h := open(t)
	stay := h.Admit("4B")
	stay.Record(well + " heart_rate=140; 10m " + well)
	assert.Zero(t, h.count("result_changes"), "with no receiver, nothing is kept")
	h.start()

	history := charttest.RawReadings(t, well+" heart_rate=140")
	for i := range history {
		history[i].At = h.Start.Add(5 * time.Minute)
	}
	stay.Submit(intake.Submission{Readings: history, Backfill: true})
	stay.Score()
	h.Restart()
	stay.Score()
	h.settle()
	assert.Empty(t, h.records.Received())

	stay.Record("11m " + well)
	assert.Equal(t, []string{"F 0"}, h.allScores(stay))
}

func TestAnAlertIsFollowedToItsRetraction(t *testing.T) {
	h := open(t)
	h.start()
	stay := h.Admit("4B")

	first := stay.Record("119m potassium=6.1")
	second := stay.Record("120m potassium=7.2")
	stay.Withdraw(second)
	stay.Withdraw(first)
	stay.Score()

	sent := h.records.Await(3, recordtest.Message.IsAlert)
	for i, status := range []string{"F", "C", "W"} {
		assert.Equal(t, status, sent[i].Field("OBX", 11))
		assert.Equal(t, sent[0].Field("OBR", 3), sent[i].Field("OBR", 3))
	}
	assert.Contains(t, sent[1].Field("OBX", 5), "7.2")
}

func TestSeveralProcessesKeepEachPatientsOrderThroughFailures(t *testing.T) {
	h := open(t)
	count := 0
	h.records.Answer(func(m recordtest.Message) []string {
		count++
		if count%7 == 0 {
			return []string{recordtest.HangUp}
		}
		return []string{m.Ack("AA")}
	})
	h.start()
	testenv.Background(t, h.service.Run)
	stop := testenv.Background(t, h.service.Run)
	stays := []scoringtest.Stay{h.Admit("4B"), h.Admit("4B"), h.Admit("4B")}
	const sets = 8
	for minute := range sets {
		for _, stay := range stays {
			stay.Record(fmt.Sprintf("%dm %s", minute, well))
		}
		if minute == sets/2 {
			stop()
		}
	}

	h.settle()
	for _, stay := range stays {
		var times []string
		for _, m := range h.scores(stay, sets) {
			times = append(times, m.Field("OBR", 7))
		}
		assert.Len(t, times, sets)
		assert.IsIncreasing(t, times)
	}
}

func TestEndingTheRecordSystemDropsAllThatWasKept(t *testing.T) {
	h := open(t)
	h.records.Answer(func(recordtest.Message) []string { return []string{recordtest.HangUp} })
	h.service.CaseAfter = 0
	h.start()
	stay := h.Admit("4B")
	stay.Record(well)
	h.await(1, "cases WHERE closed_at IS NULL")

	require.NoError(t, outbound.EndRecordSystem(t.Context(), h.DB))

	h.await(0, "receivers")
	assert.Zero(t, h.count("outbound_messages")+h.count("told_results")+h.count("cases WHERE closed_at IS NULL"))
}

func TestAnExpiredStayLeavesNothing(t *testing.T) {
	h := open(t)
	h.register()
	stay := h.Admit("4B")
	stay.Record(well)
	require.NoError(t, h.service.Compose(t.Context()))
	require.Equal(t, 2, h.count("outbound_messages")+h.count("told_results"))

	h.Do(func(tx *postgres.Tx) error { return outbound.DeleteStay(t.Context(), tx, stay.ID) })

	assert.Zero(t, h.count("outbound_messages")+h.count("told_results"))
}
