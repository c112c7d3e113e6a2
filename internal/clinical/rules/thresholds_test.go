package rules_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/testkit/charttest"
)

func worstThreshold(t *testing.T, patient *clinical.Patient, chart string) (worst clinical.Severity) {
	t.Helper()
	for _, found := range last(t, thresholds, patient, chart).Findings {
		if found.Severity.Above(worst) {
			worst = found.Severity
		}
	}
	return worst
}

func TestThresholdsOnBothSidesOfEveryEdge(t *testing.T) {
	severities := map[string]clinical.Severity{"-": clinical.Normal, "W": clinical.Warning, "C": clinical.Critical}
	check := func(patient *clinical.Patient, chart, edges string) {
		for edge := range strings.FieldsSeq(edges) {
			value, want, _ := strings.Cut(edge, ":")
			filled := strings.ReplaceAll(chart, "X", value)
			assert.Equal(t, severities[want], worstThreshold(t, patient, filled), filled)
		}
	}
	for chart, edges := range map[string]string{
		"heart_rate=X":         "0:C 40:C 41:W 50:W 51:- 110:- 111:W 130:W 131:C",
		"respiratory_rate=X":   "8:C 9:W 10:W 11:- 24:- 25:W 30:W 31:C",
		"spo2=X":               "89:C 90:W 93:W 94:-",
		"systolic_bp=X":        "90:C 91:W 100:W 101:- 179:- 180:W 219:W 220:C",
		"diastolic_bp=X":       "109:- 110:W 119:W 120:C",
		"map=X":                "59.9:C 60:W 64.9:W 65:-",
		"temperature=X":        "35.0:C 35.1:W 35.5:W 35.6:- 38.4:- 38.5:W 39.9:W 40:C",
		"temperature=X@[degF]": "95:C 95.1:W 95.9:W 96:- 101.2:- 101.3:W 103.9:W 104:C",
		"gcs_total=X":          "8:C 9:W 13:W 14:-",
		"lactate=X":            "2:- 2.01:W 3.99:W 4:C >15:C >2:W <2:-",
		"lactate=X@mg/dL":      "18:- 18.1:W 35.9:W 36:C",
		"potassium=X":          "2.99:C 3:W 3.49:W 3.5:- 5.49:- 5.5:W 5.99:W 6:C",
		"sodium=X":             "119:C 120:W 129:W 130:- 150:- 151:W 160:W 161:C",
		"glucose=X":            "53:C 54:W 69:W 70:- 250:- 251:W 450:W 451:C",
		"glucose=X@mmol/L":     "2.9:C 3.0:W 3.8:W 3.9:- 13.8:- 13.9:W 24.9:W 25:C",
		"creatinine=X":         "2:- 2.01:W 3.99:W 4:C",
		"creatinine=X@umol/L":  "176.8:- 176.9:W 353.5:W 353.6:C",
		"bilirubin=X":          "2:- 2.01:W 11.9:W 12:C",
		"bilirubin=X@umol/L":   "34.2:- 34.3:W 205.1:W 205.2:C",
		"platelets=X":          "20:C 21:W 99:W 100:- 999:- 1000:C",
		"wbc=X":                "1:C 1.1:W 2:W 2.1:- 19.9:- 20:W 29.9:W 30:C",
		"haemoglobin=X":        "7:C 7.1:W 7.9:W 8:-",
		"haemoglobin=X@g/L":    "70:C 71:W 79:W 80:-",
		"inr=X":                "1.5:- 1.51:W 4.9:W 5:C",
		"ph=X":                 "7.2:C 7.21:W 7.29:W 7.3:- 7.5:- 7.51:W 7.59:W 7.6:C",
		"pao2=X":               "50:C 51:W 59.9:W 60:-",
		"pao2=X@kPa":           "6.6:C 6.7:W 7.9:W 8:-",

		"gcs_eye=2 gcs_verbal=2 gcs_motor=X": "4:C 5:W",
	} {
		check(adult, chart, edges)
	}
	check(onScale2, "spo2=X", "83:C 84:W 87:W 88:-")
}

func TestAPatientsOwnThresholdsExpire(t *testing.T) {
	athlete := with(clinical.Settings{Thresholds: map[clinical.Measure]clinical.OwnLimits{clinical.HeartRate: {
		Limits: clinical.Limits{CriticalLow: &clinical.Bound{Edge: clinical.Number("32")}, WarningLow: &clinical.Bound{Off: true}},
		Until:  charttest.Start.Add(24 * time.Hour),
	}}})
	assert.Equal(t, clinical.Normal, worstThreshold(t, athlete, "23h heart_rate=38"))
	assert.Equal(t, clinical.Critical, worstThreshold(t, athlete, "23h heart_rate=140"), "the bounds that it does not name still hold")
	assert.Equal(t, clinical.Critical, worstThreshold(t, athlete, "24h heart_rate=38"))
}

func TestAMonitorValueMustBeSustained(t *testing.T) {
	stream := func(seconds int, value string) string {
		chart := "-5s monitor spo2=98"
		for s := 0; s <= seconds; s += 5 {
			chart += fmt.Sprintf("; %ds monitor spo2=%s", s, value)
		}
		return chart
	}
	for chart, want := range map[string]clinical.Severity{
		"monitor spo2=85":                         clinical.Normal,
		stream(115, "85"):                         clinical.Normal,
		stream(120, "85"):                         clinical.Critical,
		stream(10, "60"):                          clinical.Normal,
		stream(15, "60"):                          clinical.Critical,
		stream(60, "92") + "; 2m monitor spo2=85": clinical.Warning,
		stream(10, "85") + "; 15s spo2=85":        clinical.Critical,
		"monitor lactate=5":                       clinical.Critical,
	} {
		assert.Equal(t, want, worstThreshold(t, adult, chart), chart)
	}
}

func TestWhenAMonitorsValueStartsToCount(t *testing.T) {
	const never = -1
	normal := charttest.Stream(-180, -5, "spo2=98 systolic_bp=120 temperature=37")
	for name, c := range map[string]struct {
		chart string
		want  time.Duration
	}{
		"a cuff, at once":                        {"-15m monitor systolic_bp=120; monitor systolic_bp=55", 0},
		"a spot temperature, at once":            {"monitor temperature=40.2", 0},
		"a lone pulse, after the sustain time":   {"monitor heart_rate=150", 2 * time.Minute},
		"a lone extreme, sooner":                 {"monitor spo2=60", 15 * time.Second},
		"a value that nothing follows for long":  {"monitor spo2=82; 10m monitor spo2=98", 2 * time.Minute},
		"one measure stops and another goes on":  {"monitor spo2=82;" + charttest.Stream(1, 300, "heart_rate=70"), 2 * time.Minute},
		"a stream that ends badly":               {normal + charttest.Stream(0, 60, "spo2=82"), 2 * time.Minute},
		"a probe that keeps dropping out":        {"monitor spo2=82; 40s monitor spo2=not_measurable; 80s monitor spo2=81; 100s monitor spo2=not_measurable; 2m monitor spo2=82", 2 * time.Minute},
		"a value that is contradicted":           {"monitor spo2=82; 119s monitor spo2=98", never},
		"a probe that slips and comes off":       {normal + "monitor spo2=82; 5s monitor spo2=not_measurable", never},
		"a probe that stutters as it goes back":  {"monitor spo2=82; 5s monitor spo2=not_measurable; 10m monitor spo2=80; 10m5s monitor spo2=98", never},
		"a nurse who finds otherwise":            {"monitor spo2=82; 1m spo2=97", never},
		"a slip, from a monitor once a minute":   {"-2m monitor spo2=98; -1m monitor spo2=98; monitor spo2=55; 1m monitor spo2=98", never},
		"an arterial line that is being flushed": {normal + "monitor systolic_bp=290; 5s monitor systolic_bp=120", never},
		"a temperature probe that slips":         {normal + "monitor temperature=30; 5s monitor temperature=37", never},
	} {
		got := time.Duration(never)
		for _, assessment := range thresholds.ReplayUntil(adult, charttest.Readings(t, c.chart), charttest.Start.Add(time.Hour)) {
			isCritical := slices.ContainsFunc(assessment.Findings, func(f clinical.Finding) bool { return f.Severity == clinical.Critical })
			if isCritical && got == never {
				got = assessment.At.Sub(charttest.Start)
			}
		}
		assert.Equal(t, c.want, got, name)
	}
}

func TestEveryScorerCountsALoneMonitorSet(t *testing.T) {
	suspected := with(clinical.Settings{Infection: clinical.InfectionSuspected})
	for rule, scorer := range map[clinical.Rule]rules.Scorer{clinical.RuleNEWS2: primary, clinical.RuleSepsisScreen: sepsis, clinical.RulePulseAboveSystolic: trends} {
		readings := charttest.Readings(t, "monitor heart_rate=125 respiratory_rate=24 systolic_bp=99")
		assessments := scorer.ReplayUntil(suspected, readings, charttest.Start.Add(time.Hour))
		require.Len(t, assessments, 2, rule)
		isUrgent := func(f clinical.Finding) bool {
			return f.Rule == rule && f.Severity == clinical.Urgent && f.At.Equal(charttest.Start)
		}
		assert.False(t, slices.ContainsFunc(assessments[0].Findings, isUrgent), rule)
		assert.True(t, slices.ContainsFunc(assessments[1].Findings, isUrgent), rule)
		assert.Nil(t, assessments[1].Score, "silence is no new score")
	}
}

func TestNotRespondingIsCriticalAtAnyAge(t *testing.T) {
	for _, patient := range []*clinical.Patient{adult, pregnant, agedMonths(1), agedMonths(120)} {
		for letter, want := range map[string]clinical.Severity{"A": clinical.Normal, "V": clinical.Normal, "P": clinical.Critical, "U": clinical.Critical} {
			assert.Equal(t, want, finding(t, thresholds, patient, "acvpu="+letter, clinical.RuleUnresponsive).Severity, letter)
		}
	}
}

func TestNewLimitsJudgeTheLatestValueAgain(t *testing.T) {
	relaxed := clinical.Settings{Thresholds: map[clinical.Measure]clinical.OwnLimits{clinical.Potassium: {
		Limits: clinical.Limits{CriticalHigh: &clinical.Bound{Edge: clinical.Number("7")}}, Until: charttest.Start.AddDate(0, 0, 7),
	}}}
	for name, c := range map[string]struct {
		chart         string
		before, after clinical.Settings
	}{
		"a pregnancy is recorded":    {"systolic_bp=170", clinical.Settings{}, clinical.Settings{Pregnant: true}},
		"scale 2 is taken back":      {"spo2=88", clinical.Settings{SpO2Scale: clinical.Scale2}, clinical.Settings{SpO2Scale: clinical.Scale1}},
		"own thresholds are removed": {"potassium=6.5", relaxed, clinical.Settings{}},
	} {
		patient := with(c.before)
		assert.NotEqual(t, clinical.Critical, worstThreshold(t, patient, c.chart), name)
		patient.Settings = append(patient.Settings, clinical.DatedSettings{From: charttest.Start.Add(time.Hour), Settings: c.after})
		assert.Equal(t, clinical.Critical, worstThreshold(t, patient, c.chart), name)
	}
}

func TestAVitalSignJustInsideItsCriticalLimitHasNotRecovered(t *testing.T) {
	for value, want := range map[string]bool{"130": true, "122": true, "121": false, "80": false} {
		assert.Equal(t, want, finding(t, thresholds, adult, "heart_rate="+value, "heart_rate_high").Borderline, value)
	}
}
