package rules_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/testkit/charttest"
)

func TestPartsOfAGCSThatMakeNoTotalStillCount(t *testing.T) {
	for chart, want := range map[string]clinical.Severity{
		"30m gcs_eye=1 gcs_verbal=NT gcs_motor=1": clinical.Critical,
		"30m gcs_eye=1 gcs_motor=1":               clinical.Critical,
		"30m gcs_motor=4":                         clinical.Critical,
		"30m gcs_eye=2":                           clinical.Critical,
		"30m gcs_eye=1 gcs_motor=6":               clinical.Urgent,
		"30m gcs_verbal=3":                        clinical.Urgent,
		"30m gcs_eye=4 gcs_verbal=NT gcs_motor=6": clinical.Normal,
		"30m gcs_eye=4":                           clinical.Normal,
	} {
		assert.Equal(t, want, worstOf(t, adult, charttest.Well+"; "+chart), chart)
	}
}

func TestARiseInOxygenPagesHoweverItIsCharted(t *testing.T) {
	for chart, want := range map[string]clinical.Severity{
		"oxygen_flow=1; 30m fio2=80":                               clinical.Urgent,
		"oxygen_device=nasal_cannula; 30m oxygen_device=high_flow": clinical.Urgent,
		"on_oxygen=false; 30m oxygen_device=non_rebreather":        clinical.Urgent,
		"oxygen_flow=1; 13h oxygen_flow=15":                        clinical.Urgent,
		"on_oxygen=false; 30m oxygen_device=bipap":                 clinical.Urgent,
		"oxygen_flow=2; 30m oxygen_device=cpap":                    clinical.Urgent,
		"on_oxygen=false; 30m oxygen_device=cpap":                  clinical.Normal,
		"oxygen_flow=15": clinical.Urgent,
		"oxygen_flow=15; 4h oxygen_flow=15 oxygen_device=non_rebreather": clinical.Normal,
		"oxygen_flow=8; 30m oxygen_flow=10":                              clinical.Normal,
		"oxygen_flow=2; 30m fio2=28":                                     clinical.Normal,
	} {
		assert.Equal(t, want, finding(t, trends, adult, chart, clinical.RuleOxygenRise).Severity, chart)
	}
}

func TestAPregnancyRemovesNoPageAndAddsNoneForTheWell(t *testing.T) {
	for _, change := range []string{
		"respiratory_rate=8", "respiratory_rate=25", "spo2=91", "systolic_bp=90", "systolic_bp=220", "heart_rate=40", "heart_rate=131", "temperature=35", "acvpu=C",
	} {
		assert.True(t, worstOf(t, pregnant, wellInPregnancy+" "+change).Above(clinical.Warning), change)
	}
	assert.Equal(t, clinical.Normal, worstOf(t, pregnant, wellInPregnancy+" heart_rate=105 systolic_bp=102 diastolic_bp=64"))
	assert.Equal(t, clinical.Urgent, worstOf(t, pregnant, wellInPregnancy+" heart_rate=114 systolic_bp=102 diastolic_bp=64"))
}

func TestAChildsArrestOnAMonitorWaitsNoLongerThanAnAdults(t *testing.T) {
	for _, value := range []string{"heart_rate=0", "heart_rate=20", "respiratory_rate=0"} {
		for _, patient := range []*clinical.Patient{adult, agedMonths(1), agedMonths(170)} {
			recheck := last(t, thresholds, patient, "monitor "+value).Recheck
			assert.Equal(t, charttest.Start.Add(15*time.Second), recheck.At, value)
		}
	}
}

func TestAChildInAComaIsAnEmergencyHoweverItIsCharted(t *testing.T) {
	for _, coma := range []string{"acvpu=U", "gcs_total=6", "gcs_eye=1 gcs_verbal=NT gcs_motor=1", "gcs_motor=3"} {
		assert.Equal(t, clinical.RiskEmergency, score(t, primary, agedMonths(1), charttest.WellInfant+"; 30m "+coma).Risk, coma)
	}
}

func TestAPageForOneParameterNamesIt(t *testing.T) {
	found := finding(t, primary, agedMonths(1), charttest.WellInfant+" heart_rate=55", "pews")
	assert.Equal(t, "PEWS 4: one parameter scores 4 (Pulse 55 /min)", found.Summary)
}
