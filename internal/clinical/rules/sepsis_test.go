package rules_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/testkit/charttest"
)

func TestQSOFABothSidesOfEveryEdge(t *testing.T) {
	checkEdges(t, sepsis, adult, "respiratory_rate", "respiratory_rate=X", "21:0 21.49:0 21.5:1 22:1")
	checkEdges(t, sepsis, adult, "systolic_bp", "systolic_bp=X", "100:1 100.49:1 100.5:0 101:0")
	checkEdges(t, sepsis, adult, "systolic_bp", "systolic_bp=X@kPa", "13.3:1 13.4:0")
	checkEdges(t, sepsis, adult, "mentation", "gcs_total=X", "15:0 14:1")
	checkEdges(t, sepsis, adult, "mentation", "acvpu=X", "A:0 C:1 U:1")
	checkEdges(t, sepsis, adult, "mentation", "acvpu=A gcs_total=X", "15:0 14:1")
	checkEdges(t, sepsis, adult, "respiratory_rate", "respiratory_rate=30; X systolic_bp=120", "4h:1 4h1s:-1")
}

func TestGCSIsOneAssessmentAtATime(t *testing.T) {
	gcs := rules.GCS(defaults)
	for total, band := range map[string]string{"3": "severe", "8": "severe", "9": "moderate", "12": "moderate", "13": "mild", "15": "mild"} {
		assert.Equal(t, band, score(t, gcs, adult, "gcs_total="+total).Band, total)
	}
	assert.Equal(t, 12, *score(t, gcs, adult, "gcs_eye=3 gcs_verbal=4 gcs_motor=5").Total)

	intubated := score(t, gcs, adult, "gcs_eye=3 gcs_verbal=NT gcs_motor=5 gcs_total=9")
	assert.Nil(t, intubated.Total)
	assert.Equal(t, "E3 VNT M5", intubated.Notation)

	apart := score(t, gcs, adult, "gcs_eye=3 gcs_verbal=4; 1m gcs_motor=5")
	assert.Nil(t, apart.Total)
	assert.Equal(t, []clinical.PartName{"gcs_eye", "gcs_verbal"}, apart.Missing)
}

func TestSignsOfSepsisAreAScreenOnlyWithSuspectedInfection(t *testing.T) {
	answered := func(infection clinical.Infection, ago time.Duration) *clinical.Patient {
		return with(clinical.Settings{Infection: infection, InfectionAnsweredAt: charttest.Start.Add(-ago)})
	}
	outcome := func(patient *clinical.Patient, chart string) [2]clinical.Severity {
		return [2]clinical.Severity{
			finding(t, sepsis, patient, chart, clinical.RuleSepsisScreen).Severity, finding(t, sepsis, patient, chart, clinical.RuleInfectionQuestion).Severity,
		}
	}
	screen := [2]clinical.Severity{clinical.Urgent}
	question := [2]clinical.Severity{1: clinical.Warning}
	nothing := [2]clinical.Severity{}
	for name, chart := range map[string]string{
		"qSOFA 2":   well + " respiratory_rate=22 systolic_bp=100",
		"NEWS2 5":   well + " heart_rate=120 temperature=39.2 spo2=95",
		"SOFA up 2": "platelets=90",
		"a bleed":   well + " heart_rate=135 systolic_bp=82 diastolic_bp=50 respiratory_rate=24 haemoglobin=6.5",
	} {
		assert.Equal(t, screen, outcome(answered(clinical.InfectionSuspected, 0), chart), name)
		assert.Equal(t, question, outcome(adult, chart), name)
		assert.Equal(t, nothing, outcome(answered(clinical.InfectionNotSuspected, time.Hour), chart), name)
		assert.Equal(t, question, outcome(answered(clinical.InfectionNotSuspected, 25*time.Hour), chart), name+", a day after the answer")
	}
	assert.Equal(t, nothing, outcome(answered(clinical.InfectionSuspected, 0), well+" respiratory_rate=22 heart_rate=120 platelets=140"), "qSOFA 1, NEWS2 4, SOFA 1")

	suspectedLater := with(clinical.Settings{})
	suspectedLater.Settings = append(suspectedLater.Settings, clinical.DatedSettings{From: charttest.Start.Add(time.Hour), Settings: clinical.Settings{Infection: clinical.InfectionSuspected}})
	assert.Equal(t, screen, outcome(suspectedLater, "respiratory_rate=24 systolic_bp=95"), "the answer alone completes the screen")
}
