package discharge_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/discharge"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
)

// The score has no level that pages.
const ownPolicy = `display_units: si
measures:
  drain: {label: Drain fluid, values: [clear, cloudy]}
  gravity: {label: Specific gravity, plausible: [1, 1.06]}
scores:
  renal:
    label: Renal
    parts: {gravity: [[1, 1], [1.005, 0], [1.031, 2]]}
    levels: [{from: 0, name: green}, {from: 2, name: amber, severity: warning}]
wards:
  5A: {primary: renal, rules: {thresholds: {potassium: {warning_high: 7, critical_high: 7.5, extreme_high: 8}}}}
`

func TestASummaryHasTheHospitalsOwnScoresAndKeepsItsWords(t *testing.T) {
	hospital := scoringtest.Open(t)
	hospital.Start = postgres.Now().Add(-3 * time.Hour)
	hospital.Apply(ownPolicy)
	h := home{Stay: hospital.Admit("5A"), t: t, hospital: hospital, service: discharge.Service{Policy: hospital.Policy, RemindAfter: time.Hour}}
	h.Record("gravity=1.010; 1h gravity=1.035 drain=cloudy glucose=5.5@mmol/L creatinine=1@mg/dL potassium=6.6")
	h.discharge()

	summary := h.read(0)
	assert.Len(t, summary.OwnCourses["renal"], 2)
	abnormal := map[string]discharge.Interpretation{}
	for _, result := range summary.AbnormalResults {
		abnormal[result.Printed()] = result.Interpretation
	}
	assert.Equal(t, map[string]discharge.Interpretation{"1.035": discharge.High, "cloudy": discharge.Abnormal, "6.6 mmol/L": discharge.CriticallyHigh}, abnormal)
	printed, err := summary.Article(time.UTC)
	require.NoError(t, err)
	for _, words := range []string{"Renal through the stay", "2 (amber)", "5.5 mmol/L<", "88 µmol/L (reported as 1 mg/dL)"} {
		assert.Contains(t, printed, words)
	}
	_, err = summary.Write(discharge.FHIR, time.UTC)
	require.NoError(t, err)

	hospital.Apply("display_units: us")
	summary = h.read(0)
	again, err := summary.Article(time.UTC)
	require.NoError(t, err)
	assert.Equal(t, printed, again)
}
