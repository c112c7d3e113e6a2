package simulate_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/dev/simulate"
	"github.com/vigil-health/vigil/internal/monitor/backtest"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/testkit/charttest"
)

func TestASeedGivesTheSameWardAgain(t *testing.T) {
	assert.Equal(t, simulate.NewPatient(7, 3, 0, charttest.Start).Round(9), simulate.NewPatient(7, 3, 0, charttest.Start).Round(9))
	assert.NotEqual(t, simulate.NewPatient(7, 3, 0, charttest.Start).Round(9), simulate.NewPatient(8, 3, 0, charttest.Start).Round(9))
}

func TestEachIllnessShowsItsSignAndTheWellPageNoOne(t *testing.T) {
	signs := map[simulate.Course]clinical.Rule{
		simulate.Sepsis: clinical.RuleInfectionQuestion, simulate.Bleeding: clinical.RuleHaemoglobinFall,
		simulate.RespiratoryFailure: clinical.ThresholdRule(clinical.SpO2, clinical.Low), simulate.HeadInjury: clinical.RuleGCSFall,
	}
	hospital, seen := policy.Default(), map[simulate.Course]bool{}
	isComplete := map[clinical.ScoreName]bool{}
	for bed := range 12 {
		patient := simulate.NewPatient(1, bed, 0, charttest.Start)
		var reports []clinical.RawReading
		for round := range simulate.StayRounds {
			for _, report := range patient.Round(round) {
				report.At = charttest.Start.Add(time.Duration(round) * 10 * time.Second)
				reports = append(reports, report)
			}
		}
		stay := backtest.Stay{BirthDate: &patient.BirthDate, Settings: clinical.Settings{Pregnant: patient.Kind == simulate.Pregnant}, Readings: slices.Values(charttest.Normalize(t, reports))}
		for name, history := range stay.Scores(&hospital.Rules) {
			isComplete[name] = isComplete[name] || history[0].Complete
		}
		subject := backtest.Triage(stay.Findings(&hospital.Rules), &hospital.Alerts)
		assert.Equal(t, patient.Course != simulate.Stable, len(subject.Episodes) > 0, "whether bed %d (%s) pages", bed, patient.Course)
		if sign, ill := signs[patient.Course]; ill {
			seen[patient.Course] = true
			assert.NotNil(t, subject.Current(sign, false), "%s raises %s", patient.Course, sign)
		}
	}
	assert.Len(t, seen, len(signs))
	for _, table := range clinical.InUse().Tables() {
		assert.True(t, isComplete[table.Name], "someone on the ward has a complete %s", table.Label)
	}
}
