package rules_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/testkit/charttest"
)

const wellInfant = charttest.WellInfant

func TestPEWSBothSidesOfEveryEdge(t *testing.T) {
	for _, c := range []struct {
		firstMonth, lastMonth        int
		respiration, pulse, systolic string
	}{
		{
			0, 11, "9:4 10:2 19:2 20:1 29:1 30:0 49:0 50:1 59:1 60:2 69:2 70:4 120:4",
			"79:4 80:2 89:2 90:1 109:1 110:0 149:0 150:1 169:1 170:2 179:2 180:4", "49:4 50:2 59:2 60:1 69:1 70:0 89:0 90:1 99:1 100:2 109:2 110:4",
		},
		{
			12, 59, "9:4 10:2 19:2 20:0 39:0 40:1 49:1 50:2 59:2 60:4",
			"59:4 60:2 69:2 70:1 89:1 90:0 139:0 140:1 149:1 150:2 169:2 170:4", "49:4 50:2 59:2 60:1 79:1 80:0 99:0 100:1 119:1 120:2 129:2 130:4",
		},
		{
			60, 155, "9:4 10:2 14:2 15:1 19:1 20:0 24:0 25:1 39:1 40:2 49:2 50:4",
			"59:4 60:2 69:2 70:1 79:1 80:0 119:0 120:1 139:1 140:2 159:2 160:4", "69:4 70:2 79:2 80:1 89:1 90:0 109:0 110:1 119:1 120:2 129:2 130:4",
		},
		{
			156, 191, "9:4 10:1 14:1 15:0 24:0 25:1 29:1 30:2 39:2 40:4",
			"49:4 50:2 59:2 60:1 69:1 70:0 99:0 100:1 119:1 120:2 129:2 130:4", "79:4 80:2 89:2 90:1 99:1 100:0 119:0 120:1 129:1 130:2 139:2 140:4",
		},
	} {
		for _, child := range []*clinical.Patient{agedMonths(c.firstMonth), agedMonths(c.lastMonth)} {
			checkEdges(t, primary, child, "respiratory_rate", "respiratory_rate=X", c.respiration)
			checkEdges(t, primary, child, "heart_rate", "heart_rate=X", c.pulse)
			checkEdges(t, primary, child, "systolic_bp", "systolic_bp=X", c.systolic)
			checkEdges(t, primary, child, "spo2", "spo2=X", "91:4 92:1 94:1 95:0")
			checkEdges(t, primary, child, "respiratory_distress", "respiratory_distress=X", "none:0 mild:1 moderate:2 severe:4")
			checkEdges(t, primary, child, "capillary_refill", "capillary_refill=X", "2:0 <2:0 <3:0 2.5:2 3:2 >2:2")
			checkEdges(t, primary, child, "on_oxygen", "oxygen_device=X", "air:0 face_mask:1 high_flow:4 cpap:4 bipap:4")
			checkEdges(t, primary, child, "on_oxygen", "oxygen_device=nasal_cannula oxygen_flow=X", "0.1:1 1.9:1 2:2 5.9:2 6:4")
			checkEdges(t, primary, child, "on_oxygen", "oxygen_device=head_box fio2=X", "22:1 29.9:1 30:2 49.9:2 50:4")
		}
	}
}

func TestPEWSLevels(t *testing.T) {
	for change, want := range map[string]struct {
		total    int
		risk     clinical.Risk
		severity clinical.Severity
	}{
		"":                                     {0, clinical.RiskNone, clinical.Normal},
		"spo2=94":                              {1, clinical.RiskLow, clinical.Normal},
		"heart_rate=170 respiratory_rate=60":   {4, clinical.RiskLow, clinical.Normal},
		"heart_rate=55":                        {4, clinical.RiskLow, clinical.Urgent},
		"heart_rate=55 spo2=94":                {5, clinical.RiskMedium, clinical.Urgent},
		"heart_rate=55 spo2=90":                {8, clinical.RiskMedium, clinical.Urgent},
		"heart_rate=55 spo2=90 systolic_bp=65": {9, clinical.RiskHigh, clinical.Critical},
		"heart_rate=55 spo2=90 systolic_bp=45": {12, clinical.RiskHigh, clinical.Critical},
		"heart_rate=55 spo2=90 systolic_bp=45 respiratory_rate=50": {13, clinical.RiskEmergency, clinical.Critical},
		"acvpu=C":        {0, clinical.RiskNone, clinical.Urgent},
		"acvpu=V":        {0, clinical.RiskHigh, clinical.Critical},
		"acvpu=P":        {0, clinical.RiskEmergency, clinical.Critical},
		"temperature=39": {0, clinical.RiskNone, clinical.Normal},
	} {
		found := finding(t, primary, agedMonths(1), wellInfant+" "+change, "pews")
		assert.Equal(t, want.total, *found.Score.Total, change)
		assert.Equal(t, want.risk, found.Score.Risk, change)
		assert.Equal(t, want.severity, found.Severity, change)
		assert.True(t, found.Score.Complete, change)
	}
}

func TestTheOxygenThatAChildIsOnNow(t *testing.T) {
	for chart, want := range map[string]int{
		"oxygen_device=high_flow; 1m oxygen_flow=1":                          4,
		"oxygen_device=cpap; 1m fio2=21":                                     4,
		"oxygen_flow=8; 1h on_oxygen=true":                                   4,
		"oxygen_flow=8; 1h oxygen_device=air":                                0,
		"oxygen_flow=8; 1h on_oxygen=false; 2h on_oxygen=true":               1,
		"oxygen_device=air; 1h oxygen_flow=3":                                2,
		"fio2=60; 1h oxygen_flow=1":                                          1,
		"oxygen_device=cpap; 1h oxygen_device=nasal_cannula oxygen_flow=0.5": 1,
	} {
		assert.Equal(t, want, points(score(t, primary, agedMonths(1), chart), "on_oxygen"), chart)
	}
	howMuch := score(t, primary, agedMonths(1), wellInfant+" oxygen_device=face_mask")
	assert.Equal(t, []clinical.PartName{"oxygen_flow"}, howMuch.Missing, "a mask with no flow is a lower bound")
}

func TestAChildIsJudgedAsAChild(t *testing.T) {
	infant := agedMonths(1)
	assert.Equal(t, clinical.Normal, worstOf(t, infant, wellInfant+" map=55 weight=4.1"))
	assert.Equal(t, clinical.Critical, worstOf(t, adult, wellInfant), "the same set in an adult")
	assert.Equal(t, clinical.Urgent, worstOf(t, infant, wellInfant+" heart_rate=55"))
	assert.Equal(t, clinical.Critical, worstOf(t, infant, "heart_rate=0"))
	assert.Equal(t, clinical.Critical, worstOf(t, infant, "potassium=7.1"))
	assert.Nil(t, last(t, sepsis, infant, wellInfant).Score)
	assert.Nil(t, last(t, sofa, infant, "platelets=90").Score)

	for temperature, want := range map[string]clinical.Severity{"35.9": clinical.Warning, "36": clinical.Normal, "37.9": clinical.Normal, "38": clinical.Warning} {
		assert.Equal(t, want, finding(t, sepsis, infant, wellInfant+" temperature="+temperature, clinical.RuleInfectionQuestion).Severity, temperature)
	}
}

func TestWhichScoreIsPrimary(t *testing.T) {
	const day = 24 * time.Hour
	gaveBirth := func(ago time.Duration) *clinical.Patient {
		return with(clinical.Settings{GaveBirthAt: charttest.Start.Add(-ago)})
	}
	pregnantTeenager := agedMonths(15 * 12)
	nearlySixteen := agedMonths(16 * 12)
	pregnantTeenager.Settings = pregnant.Settings
	nearlySixteen.BirthDate = new(nearlySixteen.BirthDate.Add(day))
	for patient, want := range map[*clinical.Patient]clinical.ScoreName{
		adult: clinical.NEWS2, agedMonths(16 * 12): clinical.NEWS2, nearlySixteen: clinical.PEWS, agedMonths(0): clinical.PEWS,
		pregnant: clinical.Maternity, pregnantTeenager: clinical.Maternity,
		gaveBirth(28 * day): clinical.Maternity, gaveBirth(28*day + time.Second): clinical.NEWS2,
	} {
		assert.Equal(t, want, score(t, primary, patient, well).Name)
	}
}
