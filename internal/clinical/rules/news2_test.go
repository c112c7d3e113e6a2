package rules_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/testkit/charttest"
)

func TestNEWS2BothSidesOfEveryEdge(t *testing.T) {
	for _, c := range []struct {
		patient      *clinical.Patient
		part         clinical.PartName
		chart, edges string
	}{
		{adult, "respiratory_rate", "respiratory_rate=X", "0:3 8:3 8.49:3 8.5:1 9:1 11:1 11.5:0 12:0 20:0 20.49:0 21:2 24:2 24.5:3 25:3 <9:3"},
		{adult, "spo2", "spo2=X", "91:3 91.49:3 91.5:2 92:2 93:2 94:1 95:1 95.49:1 95.5:0 96:0 100:0"},
		{adult, "spo2", "spo2=X@1", "0.91:3 0.92:2 0.93:2 0.94:1 0.95:1 0.955:0 0.96:0"},
		{onScale2, "spo2", "spo2=X on_oxygen=false", "83:3 84:2 85:2 86:1 87:1 88:0 92:0 93:0 97:0 100:0"},
		{onScale2, "spo2", "spo2=X on_oxygen=true", "83:3 84:2 85:2 86:1 87:1 88:0 92:0 93:1 94:1 95:2 96:2 97:3"},
		{onScale2, "spo2", "spo2=X", "87:1 88:0 99:0"},
		{adult, "systolic_bp", "systolic_bp=X", "90:3 90.49:3 90.5:2 91:2 100:2 101:1 110:1 111:0 219:0 219.5:3 220:3"},
		{adult, "systolic_bp", "systolic_bp=X@kPa", "12.0:3 12.1:2 13.3:2 13.4:1 14.7:1 14.8:0 29.2:0 29.3:3"},
		{adult, "heart_rate", "heart_rate=X", "40:3 41:1 50:1 51:0 90:0 90.5:1 91:1 110:1 111:2 130:2 130.49:2 130.5:3 131:3"},
		{adult, "temperature", "temperature=X", "35.0:3 35.04:3 35.05:1 35.1:1 36.0:1 36.05:0 36.1:0 38.0:0 38.04:0 38.05:1 38.1:1 39.0:1 39.05:2 39.1:2"},
		{adult, "temperature", "temperature=X@[degF]", "95.0:3 95.1:1 96.8:1 96.9:0 100.4:0 100.48:0 100.49:1 100.5:1 102.2:1 102.3:2"},
		{adult, "temperature", "temperature=X@K", "308.15:3 308.2:1 309.15:1 309.2:0 311.15:0 311.2:1 312.15:1 312.2:2"},
		{adult, "acvpu", "acvpu=X", "A:0 C:3 V:3 P:3 U:3"},
		{adult, "acvpu", "gcs_total=X", "15:0 14:3 3:3"},
		{adult, "on_oxygen", "on_oxygen=X", "false:0 true:2"},
		{adult, "on_oxygen", "oxygen_flow=X", "0:0 0.5:2"},
		{adult, "on_oxygen", "fio2=X", "21:0 21.1:2"},
	} {
		checkEdges(t, primary, c.patient, c.part, c.chart, c.edges)
	}
}

func TestNEWS2RiskBands(t *testing.T) {
	for change, want := range map[string]struct {
		total    int
		risk     clinical.Risk
		severity clinical.Severity
	}{
		"":                                   {0, clinical.RiskLow, clinical.Normal},
		"heart_rate=120 respiratory_rate=22": {4, clinical.RiskLow, clinical.Normal},
		"acvpu=C":                            {3, clinical.RiskLowMedium, clinical.Urgent},
		"acvpu=C heart_rate=95":              {4, clinical.RiskLowMedium, clinical.Urgent},
		"acvpu=P":                            {3, clinical.RiskLowMedium, clinical.Critical},
		"heart_rate=120 respiratory_rate=22 spo2=95": {5, clinical.RiskMedium, clinical.Urgent},
		"acvpu=C heart_rate=140":                     {6, clinical.RiskMedium, clinical.Urgent},
		"acvpu=C heart_rate=140 spo2=95":             {7, clinical.RiskHigh, clinical.Critical},
	} {
		found := finding(t, primary, adult, well+" "+change, clinical.RuleNEWS2)
		assert.Equal(t, want.total, *found.Score.Total, change)
		assert.Equal(t, want.risk, found.Score.Risk, change)
		assert.Equal(t, want.severity, found.Severity, change)
		assert.True(t, found.Score.Complete && found.Conclusive, change)
	}
}

func TestAPartialSetIsALowerBoundThatSaysWhatIsMissing(t *testing.T) {
	found := finding(t, primary, adult, "respiratory_rate=28 spo2=89 heart_rate=134 temperature=refused systolic_bp=900", clinical.RuleNEWS2)
	assert.Equal(t, "NEWS2 at least 9, high risk", found.Summary)
	assert.Equal(t, []clinical.PartName{"on_oxygen", "systolic_bp", "acvpu", "temperature"}, found.Score.Missing)
	assert.False(t, found.Score.Complete || found.Conclusive)
	refusal := found.Score.Parts[len(found.Score.Parts)-1]
	assert.Equal(t, "refused", refusal.Note)
	assert.Nil(t, refusal.Points)
}

func TestReadingsCountForExactlyFourHours(t *testing.T) {
	carried := score(t, primary, adult, "respiratory_rate=28; 4h heart_rate=72")
	assert.Equal(t, 3, *carried.Total)
	assert.Equal(t, int64(4*60*60), carried.Parts[0].Readings[0].AgeSeconds)
	assert.Equal(t, 0, *score(t, primary, adult, "respiratory_rate=28; 4h1s heart_rate=72").Total)
	assert.Equal(t, 0, *score(t, primary, adult, "respiratory_rate=28; 1h respiratory_rate=16").Total, "the latest value, not the worst")
	assert.Equal(t, 3, *score(t, primary, adult, "respiratory_rate=16; 0h respiratory_rate=28").Total, "at one time, the worse")
}

func TestGCSStandsInForConsciousness(t *testing.T) {
	for chart, want := range map[string]int{
		"acvpu=A gcs_total=14":                        0,
		"acvpu=A; 1h gcs_total=9":                     3,
		"acvpu=V; 1h gcs_total=15":                    3,
		"gcs_total=9; 1h acvpu=A":                     0,
		"gcs_eye=4 gcs_verbal=4 gcs_motor=6":          3,
		"gcs_eye=4 gcs_verbal=NT gcs_motor=6 spo2=98": -1,
	} {
		assert.Equal(t, want, points(score(t, primary, adult, chart), "acvpu"), chart)
	}
}

func TestARefusalEndsTheEarlierValue(t *testing.T) {
	for _, absence := range []string{"refused", "not_measurable"} {
		for _, measure := range []string{"heart_rate", "acvpu", "on_oxygen"} {
			result := score(t, primary, adult, well+"; 1h "+measure+"="+absence)
			assert.Equal(t, []clinical.PartName{clinical.PartName(measure)}, result.Missing)
			assert.False(t, result.Complete)
		}
		assert.Equal(t, -1, points(score(t, sepsis, adult, well+"; 1h systolic_bp="+absence), "systolic_bp"), "qSOFA")
	}
	assert.Equal(t, -1, points(score(t, primary, adult, "spo2=98 gcs_total=15; 1h gcs_eye=4 gcs_verbal=NT gcs_motor=6"), "acvpu"))
	assert.Equal(t, 0, points(score(t, primary, adult, "heart_rate=refused; 1m heart_rate=70"), "heart_rate"))
}

func TestTwoSignsOfLifeThatCannotBeMeasuredAreUrgent(t *testing.T) {
	for chart, want := range map[string]clinical.Severity{
		well + "; 1h spo2=not_measurable":                                                       clinical.Normal,
		well + "; 1h spo2=not_measurable temperature=not_measurable":                            clinical.Normal,
		well + "; 1h spo2=refused heart_rate=refused":                                           clinical.Normal,
		well + "; 1h spo2=not_measurable systolic_bp=not_measurable":                            clinical.Urgent,
		"heart_rate=not_measurable; 1m respiratory_rate=not_measurable":                         clinical.Urgent,
		"heart_rate=not_measurable; 1m heart_rate=70; 2m respiratory_rate=not_measurable":       clinical.Normal,
		well + "; 1h monitor spo2=not_measurable heart_rate=not_measurable":                     clinical.Normal,
		"monitor spo2=not_measurable heart_rate=not_measurable; 2m monitor spo2=not_measurable": clinical.Urgent,
	} {
		for _, patient := range []*clinical.Patient{adult, pregnant, agedMonths(1)} {
			assert.Equal(t, want, finding(t, primary, patient, chart, clinical.RuleNotMeasurable).Severity, chart)
		}
	}
}

func TestASetThatLeansOnAnEarlierOneSaysSo(t *testing.T) {
	const three = " respiratory_rate=16 spo2=98 heart_rate=70"
	carried := []clinical.PartName{"on_oxygen", "systolic_bp", "acvpu", "temperature"}
	later := score(t, primary, adult, well+"; 3h"+three)
	assert.True(t, later.Complete)
	assert.Equal(t, carried, later.Carried)
	assert.Contains(t, later.Note, "3 h old")
	assert.Equal(t, carried, score(t, primary, adult, well+"; 5m"+three).Carried, "however soon after")
	inParts := well + "; 5m" + three + "; 6m on_oxygen=false systolic_bp=120; 7m acvpu=A temperature=37"
	assert.Empty(t, score(t, primary, adult, inParts).Carried)
}

func TestAChangeOfScaleScoresAgainFromThatTime(t *testing.T) {
	patient := with(clinical.Settings{SpO2Scale: clinical.Scale1})
	patient.Settings = append(patient.Settings, clinical.DatedSettings{From: charttest.Start.Add(time.Hour), Settings: clinical.Settings{SpO2Scale: clinical.Scale2}})
	assessments := primary.Replay(patient, charttest.Readings(t, "spo2=89"))
	assert.Equal(t, []int{3, 0}, []int{*assessments[0].Score.Total, *assessments[1].Score.Total})
}

func TestOnlyStaffTakingSeveralParametersMakeARound(t *testing.T) {
	for chart, want := range map[string]bool{
		well:              true,
		"temperature=37":  false,
		"monitor " + well: false,
		"heart_rate=70; 1m spo2=98; 2m respiratory_rate=16":  true,
		"heart_rate=70; 1m spo2=98; 16m respiratory_rate=16": false,
		"heart_rate=refused spo2=refused acvpu=A":            true,
		well + "; 1m monitor heart_rate=70":                  false,
	} {
		assert.Equal(t, want, last(t, primary, adult, chart).Round != nil, chart)
	}
}
