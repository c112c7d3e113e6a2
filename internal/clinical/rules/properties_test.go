package rules_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/testkit/charttest"
)

// outcome is everything in an assessment that is stored or decides an alert.
func outcome(t *testing.T, assessment rules.Assessment) string {
	encoded, err := json.Marshal(slices.Collect(assessment.Scores()))
	require.NoError(t, err)
	text := fmt.Sprintln(assessment.At, assessment.Round != nil, assessment.Due, assessment.Recheck, string(encoded))
	for _, found := range assessment.Findings {
		if found.Severity != clinical.Normal {
			text += fmt.Sprintln(found.Rule, found.Severity, found.Level)
		}
	}
	return text
}

// variedHospital has wards that differ in each way that a tracker could remember.
const variedHospital = mews + `
  lactates:
    parts: {lactate: [[0, 0], [2, 2]], spo2: [[0, 2], [93, 0]]}
    levels: [{from: 0, name: low}, {from: 2, name: high, severity: urgent}]
rules:
  custom:
    - {name: shock, when: heart_rate / systolic_bp > 1, severity: urgent, says: Shock}
    - {name: sick, when: news2 >= 3 and lactate > 2, severity: warning, says: Sick}
wards:
  ICU: {rules: {freshness: 1h, sustain: 10m, trends: {drift_window: 8h}, triggers: {news2: {urgent: 6}}}}
  4B: {primary: mews, rules: {freshness: 6h, sustain: 30s}}
`

func forRandomStays(t *testing.T, check func(*testing.T, *rand.Rand, rules.Scorer, *clinical.Patient, []*clinical.Reading, []rules.Assessment)) {
	t.Parallel()
	varied, err := policy.Parse(variedHospital)
	require.NoError(t, err)
	for _, scorer := range slices.Concat(rules.Scorers(defaults), rules.Scorers(&varied.Rules)) {
		t.Run(scorer.Name, func(t *testing.T) {
			t.Parallel()
			for seed := range uint64(25) {
				random := rand.New(rand.NewPCG(seed, 0))
				readings := charttest.Normalize(t, charttest.Random(random, 90))
				patient := []*clinical.Patient{adult, adult, pregnant, agedMonths(30)}[seed%4]
				if scorer.Policy != defaults {
					patient = wandering(random, *patient, readings)
				}
				check(t, random, scorer, patient, readings, scorer.Replay(patient, readings))
			}
		})
	}
}

// wandering changes ward a few times in the stay.
func wandering(random *rand.Rand, patient clinical.Patient, readings []*clinical.Reading) *clinical.Patient {
	for range 8 {
		at := readings[random.IntN(len(readings))].At.Add(time.Duration(random.IntN(2)) * time.Minute)
		patient.Moves = append(patient.Moves, clinical.Move{At: at, To: []clinical.WardKey{"ICU", "4B", "5A"}[random.IntN(3)]})
	}
	slices.SortStableFunc(patient.Moves, func(a, b clinical.Move) int { return a.At.Compare(b.At) })
	return &patient
}

func TestTheOrderOfReadingsDoesNotMatter(t *testing.T) {
	forRandomStays(t, func(t *testing.T, random *rand.Rand, scorer rules.Scorer, patient *clinical.Patient, readings []*clinical.Reading, whole []rules.Assessment) {
		random.Shuffle(len(readings), func(i, j int) { readings[i], readings[j] = readings[j], readings[i] })
		for i, assessment := range scorer.Replay(patient, readings) {
			require.Equal(t, outcome(t, whole[i]), outcome(t, assessment))
		}
	})
}

func TestTheLookbackIsAllThatAScorerNeeds(t *testing.T) {
	forRandomStays(t, func(t *testing.T, random *rand.Rand, scorer rules.Scorer, patient *clinical.Patient, readings []*clinical.Reading, whole []rules.Assessment) {
		for range 4 {
			expected := whole[len(whole)/2+random.IntN(len(whole)/2):]
			recent := slices.DeleteFunc(slices.Clone(readings), func(r *clinical.Reading) bool { return expected[0].At.Sub(r.At) > scorer.Lookback[r.Measure] })
			rebuilt := scorer.Replay(patient, recent)
			for i, assessment := range rebuilt[len(rebuilt)-len(expected):] {
				require.Equal(t, outcome(t, expected[i]), outcome(t, assessment))
			}
		}
	})
}

func TestACloneIsUntouchedByWhatItsOriginalSeesNext(t *testing.T) {
	forRandomStays(t, func(t *testing.T, random *rand.Rand, scorer rules.Scorer, patient *clinical.Patient, readings []*clinical.Reading, whole []rules.Assessment) {
		moments := scorer.Moments(patient, readings, time.Time{})
		fold := scorer.NewFold()
		for i, moment := range moments {
			if random.IntN(3) == 0 {
				clone := fold.Clone()
				for _, other := range moments[i+1 : min(i+4, len(moments))] {
					fold.Observe(other)
				}
				fold = clone
			}
			for _, assessment := range fold.Observe(moment) {
				require.Equal(t, outcome(t, whole[0]), outcome(t, assessment))
				whole = whole[1:]
			}
		}
	})
}
