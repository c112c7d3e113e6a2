package intake_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/testkit/charttest"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const openWarnings = "SELECT count(*) FROM alerts WHERE subject_id = $1 AND rule = 'implausible_reading' AND ended_at IS NULL"

func TestAnImplausibleVitalSignWarnsUntilItIsMeasuredAgain(t *testing.T) {
	h := scoringtest.Open(t)
	stay := h.Admit("4B")
	stay.Record("monitor heart_rate=720")
	assert.Zero(t, h.Count(openWarnings, stay.ID))
	stay.Record("1m heart_rate=720")
	stay.Record("2m temperature=3.7")
	stay.Record("3m heart_rate=72")
	stay.Record("4m temperature=refused")
	assert.Equal(t, 1, h.Count(openWarnings, stay.ID), "the temperature is still unknown")
	stay.Record("5m temperature=37")
	assert.Zero(t, h.Count(openWarnings, stay.ID))
	assert.Zero(t, h.PageRequests(stay.ID))
}

func TestACriticalResultThatIsNotScoredPages(t *testing.T) {
	h := scoringtest.Open(t)
	today := time.Now().UTC().Truncate(24 * time.Hour)
	for raw, want := range map[clinical.RawReading]int{
		{Measure: "potassium", Value: "13", Unit: "mmol/L"}:                            1,
		{Measure: "glucose", Value: "2", Unit: "mg/dL"}:                                1,
		{Measure: "inr", Value: "0.1", Unit: "1"}:                                      0,
		{Measure: "potassium", Value: "7.1", Unit: "mmol/L", At: today, DayOnly: true}: 1,
		{Measure: "potassium", Value: "5.6", Unit: "mmol/L", At: today, DayOnly: true}: 0,
	} {
		stay := h.Admit("4B")
		history := h.Admit("4B")
		if raw.At.IsZero() {
			raw.At = today
		}
		for range 2 {
			stay.Submit(intake.Submission{Readings: []clinical.RawReading{raw}})
			history.Submit(intake.Submission{Readings: []clinical.RawReading{raw}, Backfill: true})
		}
		assert.Equal(t, want, h.PageRequests(stay.ID), raw)
		assert.Zero(t, h.PageRequests(history.ID), raw)
	}
}

func TestACorrectionEndsOrRaisesTheWarning(t *testing.T) {
	h := scoringtest.Open(t)
	stay := h.Admit("4B")
	mended := stay.Amend(stay.Record("heart_rate=720"), "72")
	assert.Zero(t, h.Count(openWarnings, stay.ID))
	mistyped := stay.Amend(mended, "730")
	assert.Equal(t, 1, h.Count(openWarnings, stay.ID))
	stay.Withdraw(mistyped)
	assert.Zero(t, h.Count(openWarnings, stay.ID))
}

func TestAnImplausibleVitalSignThatMayBeTrueEndsTheEarlierValue(t *testing.T) {
	h := scoringtest.Open(t)
	for value, stillComplete := range map[string]bool{"0": false, "1200": true} {
		stay := h.Admit("4B")
		stay.Record(charttest.Well)
		stay.Record("5m " + charttest.Well + " systolic_bp=" + value)
		scores := stay.History(clinical.NEWS2)
		assert.Equal(t, stillComplete, scores[len(scores)-1].Complete, value)
	}
}

func TestAVitalSignThatIsImplausibleButPossiblePages(t *testing.T) {
	h := scoringtest.Open(t)
	for chart, want := range map[string]int{
		"systolic_bp=0 diastolic_bp=0": 1, "systolic_bp=310": 1, "heart_rate=305": 1, "spo2=15": 1, "temperature=23.5": 1,
		"heart_rate=720": 0, "spo2=150": 0, "temperature=98.6": 0, "temperature=3.7": 0, "systolic_bp=1200": 0,
	} {
		stay := h.Admit("4B")
		stay.Record(chart)
		assert.Equal(t, want, h.PageRequests(stay.ID), chart)
	}
}

func TestAValueThatIsNotScoredSharesTheCallOfItsSet(t *testing.T) {
	h := scoringtest.Open(t)
	for _, c := range []struct {
		messages []string
		calls    int
	}{
		{[]string{"heart_rate=320 spo2=80"}, 1},
		{[]string{"potassium=13 sodium=115"}, 1},
		{[]string{"spo2=80", "heart_rate=320"}, 1},
		{[]string{"heart_rate=320", "1m spo2=80"}, 1},
		{[]string{"heart_rate=320", "1m heart_rate=325"}, 2},
		{[]string{"spo2=80", "1m potassium=13"}, 2},
	} {
		stay := h.Admit("4B")
		for _, message := range c.messages {
			stay.Record(message)
		}
		assert.Equal(t, c.calls, h.PageRequests(stay.ID), c.messages)
	}
}
