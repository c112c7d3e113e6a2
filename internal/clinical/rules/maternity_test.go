package rules_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/testkit/charttest"
)

const wellInPregnancy = charttest.WellInPregnancy

func TestMaternityBothSidesOfEveryEdge(t *testing.T) {
	gaveBirth := func(ago time.Duration) *clinical.Patient {
		return with(clinical.Settings{GaveBirthAt: charttest.Start.Add(-ago)})
	}
	justAfter := gaveBirth(48*time.Hour - time.Second)
	twoDaysAfter := gaveBirth(48 * time.Hour)
	for _, patient := range []*clinical.Patient{pregnant, justAfter, twoDaysAfter} {
		checkEdges(t, primary, patient, "respiratory_rate", "respiratory_rate=X", "6:2 7:1 8:1 9:0 21:0 22:1 24:1 25:2")
		checkEdges(t, primary, patient, "spo2", "spo2=X", "92:2 93:1 94:1 95:0")
		checkEdges(t, primary, patient, "temperature", "temperature=X", "35.6:2 35.7:1 36.1:1 36.2:0 37.2:0 37.24:0 37.25:1 37.3:1 37.4:1 37.5:2")
		checkEdges(t, primary, patient, "systolic_bp", "systolic_bp=X", "93:2 94:1 100:1 101:0 135:0 136:1 144:1 145:2")
		checkEdges(t, primary, patient, "diastolic_bp", "diastolic_bp=X", "56:2 57:1 61:1 62:0 88:0 89:1 96:1 97:2")
	}
	for _, patient := range []*clinical.Patient{pregnant, justAfter} {
		checkEdges(t, primary, patient, "heart_rate", "heart_rate=X", "62:2 63:1 70:1 71:0 112:0 113:1 121:1 122:2")
	}
	checkEdges(t, primary, twoDaysAfter, "heart_rate", "heart_rate=X", "50:2 51:1 57:1 58:0 98:0 99:1 107:1 108:2")
}

func TestMaternityLevels(t *testing.T) {
	const six = "respiratory_rate=25 spo2=92 temperature=38 "
	for change, want := range map[string]struct {
		total    int
		risk     clinical.Risk
		severity clinical.Severity
	}{
		"":                 {0, clinical.RiskLow, clinical.Normal},
		"spo2=94":          {1, clinical.RiskLow, clinical.Normal},
		"temperature=37.5": {2, clinical.RiskLowMedium, clinical.Warning},
		"spo2=94 respiratory_rate=22 heart_rate=113 temperature=37.3": {4, clinical.RiskLowMedium, clinical.Warning},
		"temperature=37.5 spo2=94":                                    {3, clinical.RiskLowMedium, clinical.Urgent},
		"temperature=37.5 spo2=92 heart_rate=113":                     {5, clinical.RiskMedium, clinical.Urgent},
		six + "heart_rate=113":                                        {7, clinical.RiskMedium, clinical.Urgent},
		six + "heart_rate=122":                                        {8, clinical.RiskHigh, clinical.Critical},
		"on_oxygen=true":                                              {0, clinical.RiskLow, clinical.Urgent},
		"acvpu=C":                                                     {0, clinical.RiskLow, clinical.Urgent},
		"acvpu=U":                                                     {0, clinical.RiskLow, clinical.Critical},
	} {
		found := finding(t, primary, pregnant, wellInPregnancy+" "+change, "maternity")
		assert.Equal(t, want.total, *found.Score.Total, change)
		assert.Equal(t, want.risk, found.Score.Risk, change)
		assert.Equal(t, want.severity, found.Severity, change)
		assert.True(t, found.Score.Complete, change)
	}
}

func TestPregnancyKeepsTheAdultLimitsAndAddsItsOwn(t *testing.T) {
	for change, want := range map[string]clinical.Severity{
		"": clinical.Normal,
		"respiratory_rate=28 spo2=91 on_oxygen=true systolic_bp=100 diastolic_bp=60 temperature=39.4": clinical.Critical,
		"systolic_bp=159": clinical.Warning, "systolic_bp=160": clinical.Critical,
		"diastolic_bp=109": clinical.Warning, "diastolic_bp=110": clinical.Critical,
		"heart_rate=131": clinical.Critical, "spo2=89": clinical.Critical,
	} {
		assert.Equal(t, want, worstOf(t, pregnant, wellInPregnancy+" "+change), change)
	}
}

func TestRecordingAPregnancyScoresTheLastSetAgain(t *testing.T) {
	patient := with(clinical.Settings{})
	patient.Settings = append(patient.Settings, clinical.DatedSettings{From: charttest.Start.Add(time.Hour), Settings: clinical.Settings{Pregnant: true}})
	chart := wellInPregnancy + " systolic_bp=150 diastolic_bp=100"
	assert.Equal(t, clinical.Urgent, finding(t, primary, patient, chart, "maternity").Severity)
	assert.True(t, finding(t, primary, patient, chart, clinical.RuleNEWS2).Conclusive, "so that an alert under NEWS2 can end")
}
