package rules_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/testkit/charttest"
)

// under puts a policy's catalogue in use, so its test must not be parallel.
func under(t *testing.T, text string) *rules.Policy {
	t.Helper()
	hospital, err := policy.Parse(text)
	require.NoError(t, err)
	hospital.Catalogue().Use()
	t.Cleanup(clinical.BuiltIn.Use)
	return &hospital.Rules
}

// moving is an adult who goes to each ward in turn, an hour apart.
func moving(wards ...string) *clinical.Patient {
	patient := with(clinical.Settings{})
	for i, ward := range wards {
		patient.Moves = append(patient.Moves, clinical.Move{At: charttest.Start.Add(time.Duration(i) * time.Hour), To: clinical.KeyOfWard(ward)})
	}
	return patient
}

const mews = `
scores:
  mews:
    label: MEWS
    parts:
      heart_rate: [[0, 2], [41, 1], [51, 0], [101, 1], [111, 2], [130, 3]]
      acvpu: {A: 0, C: 1, V: 1, P: 2, U: 3}
    levels: [{from: 0, name: low}, {from: 5, name: high, severity: urgent, observe_every: 30m}]
`

func TestAScoreThatIsNoWardsPrimaryIsKeptBesideIt(t *testing.T) {
	scorer := rules.Primary(under(t, mews))
	readings := charttest.Readings(t, well+" heart_rate=135 acvpu=P")
	readings[0].Live = true
	assessment := scorer.Replay(adult, readings)[0]
	assert.Equal(t, clinical.NEWS2, assessment.Score.Name)
	require.Len(t, assessment.Beside, 1)
	assert.Equal(t, 5, *assessment.Beside[0].Total)
	assert.Equal(t, clinical.RiskHigh, assessment.Beside[0].Risk)
	assert.Contains(t, assessment.Due.Intervals, clinical.Interval("mews_high"))
	assert.Equal(t, "MEWS 5, high risk", finding(t, scorer, adult, "heart_rate=135 acvpu=P", "mews").Summary)

	assert.Equal(t, 6, *last(t, scorer, adult, "heart_rate=135 gcs_total=3").Beside[0].Total, "a GCS stands in")
	assert.False(t, last(t, scorer, adult, "heart_rate=135").Beside[0].Complete)
	assert.Empty(t, last(t, scorer, adult, "heart_rate=135; 1h spo2=97").Beside)
	assert.Empty(t, last(t, scorer, agedMonths(3), charttest.WellInfant).Beside)
}

func TestTheAlertOfAScoreThatNoLongerAppliesCanEnd(t *testing.T) {
	found := finding(t, rules.Primary(under(t, mews)), with(clinical.Settings{Pregnant: true}), well+" diastolic_bp=75", "mews")
	assert.Equal(t, clinical.Normal, found.Severity)
	assert.True(t, found.Conclusive)
}

func TestAWardsPrimaryScoreFollowsThePatient(t *testing.T) {
	hospital := under(t, mews+"wards: {4B: {primary: mews}}")
	scorer := rules.Primary(hospital)
	assessments := scorer.Replay(moving("4b", "5A"), charttest.Readings(t, well+" heart_rate=135"))
	require.Len(t, assessments, 2)
	assert.Equal(t, clinical.ScoreName("mews"), assessments[0].Score.Name)
	assert.NotNil(t, assessments[0].Round, "a table of two parts has rounds too")
	assert.Equal(t, clinical.NEWS2, assessments[1].Score.Name)
	assert.Equal(t, clinical.Urgent, assessments[1].Findings[0].Severity)
	assert.Empty(t, assessments[1].Beside)

	child := agedMonths(3)
	child.Moves = moving("4B").Moves
	assert.Equal(t, clinical.PEWS, score(t, scorer, child, charttest.WellInfant).Name)
	unmeasurable := finding(t, scorer, moving("4B"), "spo2=not_measurable systolic_bp=not_measurable", clinical.RuleNotMeasurable)
	assert.Equal(t, clinical.Urgent, unmeasurable.Severity, "though the table has neither")
}

func TestAnOwnScoreReadsEachKindOfPart(t *testing.T) {
	scorer := rules.Primary(under(t, `
display_units: {temperature: °F}
measures: {mobility: {values: [walks, needs help]}}
primary: ours
scores:
  ours:
    parts:
      temperature: [[0, 2], [95.1, 0], [101.3, 2]]
      lactate: [[0, 0], [2.05, 1]]
      gcs_total: [[3, 3], [14, 0]]
      oxygen_flow: [[0, 0], [0.5, 1], [6, 3]]
      mobility: {walks: 0, needs help: 1}
    levels: [{from: 0, name: low}]
`))
	checkEdges(t, scorer, adult, "temperature", "temperature=X@degF", "95:2 95.1:0 101.2:0 101.3:2")
	checkEdges(t, scorer, adult, "temperature", "temperature=X", "38.4:0 38.5:2")
	checkEdges(t, scorer, adult, "lactate", "lactate=X; 20h temperature=37", "2.04:0 2.05:1")
	checkEdges(t, scorer, adult, "gcs_total", "gcs_eye=4 gcs_verbal=X gcs_motor=6", "3:3 4:0")
	checkEdges(t, scorer, adult, "on_oxygen", "oxygen_flow=X", "0:0 2:1 6:3")
	checkEdges(t, scorer, adult, "mobility", "mobility=X", "walks:0 needs_help:1")
	assert.Contains(t, score(t, scorer, adult, "on_oxygen=true").Missing, clinical.PartName("oxygen_flow"))
	assert.NotContains(t, score(t, scorer, adult, "oxygen_device=air").Missing, clinical.PartName("oxygen_flow"))
}

func TestAWardsTriggersChangeTheAlertAndNotTheScore(t *testing.T) {
	scorer := rules.Primary(under(t, "wards: {ICU: {rules: {triggers: {news2: {urgent: 8, critical: 11, red: warning}}}}, 2A: {rules: {triggers: {news2: {urgent: 3}}}}}"))
	const seven = well + " heart_rate=135 respiratory_rate=22 on_oxygen=true"
	for chart, want := range map[string]clinical.Severity{
		seven:                                    clinical.Warning,
		seven + " temperature=38.5":              clinical.Urgent,
		seven + " temperature=38.5 spo2=85":      clinical.Critical,
		well + " acvpu=U":                        clinical.Critical,
		well + " heart_rate=95 temperature=38.5": clinical.Normal,
	} {
		assert.Equal(t, want, finding(t, scorer, moving("ICU"), chart, clinical.RuleNEWS2).Severity, chart)
	}
	assert.Equal(t, clinical.RiskHigh, score(t, scorer, moving("ICU"), seven).Risk)
	assert.Equal(t, clinical.Critical, finding(t, scorer, moving("5A"), seven, clinical.RuleNEWS2).Severity)
	assert.Equal(t, clinical.Urgent, finding(t, scorer, moving("2A"), well+" heart_rate=115 temperature=38.5", clinical.RuleNEWS2).Severity)
}

func TestLeavingIntensiveCareJudgesTheLastValuesByTheWardsLimits(t *testing.T) {
	scorer := rules.Thresholds(under(t, "wards: {ICU: {rules: {thresholds: {heart_rate: {critical_high: 160}}}}}"))
	assert.Equal(t, clinical.Warning, finding(t, scorer, moving("ICU"), "heart_rate=150", "heart_rate_high").Severity)
	assert.Equal(t, clinical.Critical, finding(t, scorer, moving("ICU", "5A"), "heart_rate=150", "heart_rate_high").Severity)
	assert.Len(t, scorer.Replay(moving("4B", "5A"), charttest.Readings(t, "heart_rate=150")), 1, "the wards have the same rules")
}

func TestAlertsSpeakTheHospitalsUnitsAndTheSenders(t *testing.T) {
	const low, hot = "glucose=2.9@mmol/L", "temperature=104.2@degF"
	assert.Contains(t, finding(t, thresholds, adult, low, "glucose_low").Summary, "52 mg/dL (reported as 2.9 mmol/L) is low (critical limit: below 54 mg/dL)")
	scorer := rules.Thresholds(under(t, "display_units: {glucose: mmol/L, temperature: F}"))
	assert.Equal(t, "Glucose 2.9 mmol/L is low (critical limit: below 3)", finding(t, scorer, adult, low, "glucose_low").Summary)
	assert.Equal(t, "Temperature 104.2 °F is high (critical limit: 104)", finding(t, scorer, adult, hot, "temperature_high").Summary)
}

func TestRoundingNeverMakesAnAlertContradictItself(t *testing.T) {
	hospital := under(t, "display_units: si\nrules: {custom: [{name: ours, when: glucose > 11, severity: urgent, says: Over 11}]}")
	for _, c := range []struct {
		chart string
		rule  clinical.Rule
		want  string
	}{
		{"glucose=53.5@mg/dL", "glucose_low", "Glucose 2.97 mmol/L (reported as 53.5 mg/dL) is low (critical limit: below 3 mmol/L)"},
		{"glucose=69.6@mg/dL", "glucose_low", "Glucose 3.86 mmol/L (reported as 69.6 mg/dL) is low (warning limit: below 3.89 mmol/L)"},
		{"glucose=60@mg/dL", "glucose_low", "Glucose 3.3 mmol/L (reported as 60 mg/dL) is low (warning limit: below 3.89 mmol/L)"},
		{"pao2=50@mmHg", "pao2_low", "PaO2 6.67 kPa (reported as 50 mmHg) is low (critical limit: 6.67 kPa)"},
		{"paco2=6.67@kPa", "paco2_high", "PaCO2 6.67 kPa is high (warning limit: above 6.666)"},
	} {
		assert.Equal(t, c.want, finding(t, rules.Thresholds(hospital), adult, c.chart, c.rule).Summary)
	}
	own := rules.Primary(hospital)
	assert.Equal(t, "Over 11: Glucose 11.05 mmol/L (reported as 199 mg/dL)", finding(t, own, adult, "glucose=199@mg/dL", "ours").Summary)
	assert.Equal(t, "Over 11: Glucose 11.1 mmol/L (reported as 200 mg/dL)", finding(t, own, adult, "glucose=200@mg/dL", "ours").Summary)
}
