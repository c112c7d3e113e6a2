package outbound_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
)

// standing is what a record system holds under each record number, if it keeps the last version of each order.
func (h hospital) standing() map[string][]string {
	h.t.Helper()
	h.settle()
	received := h.records.Received()
	last := map[string]int{}
	for i, m := range received {
		last[m.Field("OBR", 3)] = i
	}
	held := map[string][]string{}
	for i, m := range received {
		switch {
		case last[m.Field("OBR", 3)] != i, m.Field("OBR", 25) == "W", m.Field("OBX", 11) == "W":
		case m.IsAlert():
			held[m.MRN()] = append(held[m.MRN()], "alert")
		default:
			held[m.MRN()] = append(held[m.MRN()], m.Field("OBX", 5))
		}
	}
	return held
}

func (h hospital) merge(survivor, retired scoringtest.Stay) {
	h.Do(func(tx *postgres.Tx) error {
		return h.Intake.Merge(h.t.Context(), tx, scoringtest.Physician, survivor.Patient(), retired.Patient())
	})
}

func TestACancelledStayIsWithdrawnWithTheAlertsThatHadEnded(t *testing.T) {
	h := open(t)
	h.start()
	stay := h.Admit("4B")
	stay.Record(well + " potassium=6.9; 5m potassium=4.1; 70m potassium=4.2; 110m " + well + " heart_rate=140")
	require.NotEmpty(t, h.standing())
	require.NotNil(t, stay.Alerts("potassium_high")[0].EndedAt)

	h.Do(func(tx *postgres.Tx) error {
		return h.Intake.CancelAdmission(t.Context(), tx, scoringtest.Physician, stay.ID)
	})
	stay.Score()

	assert.Empty(t, h.standing())
}

func TestAFoldWithdrawsOneStaysScoresAndSendsTheirCopies(t *testing.T) {
	h := open(t)
	h.Start = h.Start.AddDate(0, 0, -1)
	h.start()
	kept := h.Admit("4B")
	folded := h.Admit("4B")
	folded.Record(well + " heart_rate=95; 30m " + well + " heart_rate=115")
	kept.Record("20h " + well)
	h.settle()
	before := len(h.records.Received())

	h.merge(kept, folded)
	require.NoError(t, h.service.Compose(t.Context()), "before the copies are scored")
	folded.Score()
	kept.Score()

	standing := h.standing()
	assert.Len(t, standing, 1)
	assert.ElementsMatch(t, []string{"0", "1", "2"}, standing[kept.Patient().MRN])
	assert.Len(t, h.records.Received(), before+5, "two scores and an alert are withdrawn, and two scores are new")
}

func TestResultsFollowTheirPatientsRecordNumber(t *testing.T) {
	h := open(t)
	h.start()
	moved := h.Admit("4B")
	moved.Record(well + " potassium=6.9; 10m " + well + " heart_rate=95")
	survivor := h.Admit("7A")
	h.Do(func(tx *postgres.Tx) error {
		return h.Intake.CancelAdmission(t.Context(), tx, scoringtest.Physician, survivor.ID)
	})
	h.settle()
	want := []string{"alert", "0", "1"}

	h.merge(survivor, moved)
	moved.Score()
	assert.ElementsMatch(t, want, h.standing()[survivor.Patient().MRN])

	h.Do(func(tx *postgres.Tx) error {
		return h.Intake.Refile(t.Context(), tx, scoringtest.Physician, survivor.Patient(), intake.Person{MRN: "SYNTHETIC-NEW"})
	})
	assert.ElementsMatch(t, want, h.standing()["SYNTHETIC-NEW"])
}
