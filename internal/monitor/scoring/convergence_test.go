package scoring_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/chart"
	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/monitor/scoring"
	"github.com/vigil-health/vigil/internal/testkit/charttest"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// requireOfflineScores compares what is stored, explanations and all, with one pass over the readings now in force.
func requireOfflineScores(t *testing.T, hospital *scoringtest.Hospital, stay scoringtest.Stay) {
	t.Helper()
	rows, err := chartdb.New(hospital.DB).ListObservations(t.Context(), chartdb.ListObservationsParams{EncounterID: stay.ID, RowLimit: math.MaxInt32})
	require.NoError(t, err)
	var readings []*clinical.Reading
	for _, row := range rows {
		readings = append(readings, new(chart.Reading(row)))
	}
	settings, err := chartdb.New(hospital.DB).SettingsHistory(t.Context(), stay.ID)
	require.NoError(t, err)
	patient := &clinical.Patient{AdmittedAt: hospital.Start}
	for _, row := range settings {
		patient.Settings = append(patient.Settings, clinical.DatedSettings{From: row.EffectiveAt, Settings: row.Settings})
	}
	for _, scorer := range rules.Scorers(&hospital.Policy.Current().Rules) {
		offline := map[clinical.ScoreName][]clinical.Score{}
		for _, assessment := range scorer.Replay(patient, readings) {
			if assessment.Score != nil {
				offline[assessment.Score.Name] = append(offline[assessment.Score.Name], *assessment.Score)
			}
		}
		for _, name := range scorer.Scores {
			require.Equal(t, encodeEach(t, offline[name]), encodeEach(t, stay.History(name)), name)
		}
	}
}

func encodeEach(t *testing.T, scores []clinical.Score) (encoded []string) {
	for _, score := range scores {
		text, err := json.Marshal(score)
		require.NoError(t, err)
		encoded = append(encoded, string(text))
	}
	return encoded
}

// disorder repeats some reports, and moves each by up to reach places.
func disorder(random *rand.Rand, reports []clinical.RawReading, reach int) []clinical.RawReading {
	places := map[float64]clinical.RawReading{}
	for i, report := range reports {
		for range 1 + random.IntN(5)/4 {
			places[float64(i)+random.Float64()*float64(reach)] = report
		}
	}
	var disordered []clinical.RawReading
	for _, place := range slices.Sorted(maps.Keys(places)) {
		disordered = append(disordered, places[place])
	}
	return disordered
}

// withoutRepeatedVolumes leaves a volume's repeats to other requests, since in the same one they would be further volumes.
func withoutRepeatedVolumes(request []clinical.RawReading) (kept []clinical.RawReading) {
	for _, raw := range request {
		if !clinical.Measure(raw.Measure).AddsUp() || !slices.Contains(kept, raw) {
			kept = append(kept, raw)
		}
	}
	return kept
}

func TestAnyOrderRepetitionAndBatchingGivesTheSameScores(t *testing.T) {
	t.Parallel()
	for seed := range testenv.Volume(6, 12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			hospital := scoringtest.Open(t)
			random := rand.New(rand.NewPCG(seed, 1))
			stay := hospital.Admit("4B")
			charted := charttest.Random(random, 25)
			// Two processes take turns at the stay, as they do across a rebalance.
			processes := [][]*scoring.Engine{hospital.Engines(), hospital.Engines()}
			for left := disorder(random, charted, []int{1, 30, 1000}[seed%3]); len(left) > 0; {
				size := min(1+random.IntN(25), len(left))
				stay.Submit(intake.Submission{Readings: withoutRepeatedVolumes(left[:size]), Backfill: random.IntN(5) == 0})
				left = left[size:]
				if random.IntN(4) == 0 {
					hospital.Recheck(time.Hour)
				}
				// A wake may be missing, old, or for only part of what is stored.
				stay.ScoreWith(processes[random.IntN(8)/7], []int64{1, random.Int64N(60), math.MaxInt64, math.MaxInt64}[random.IntN(4)])
			}
			stay.ScoreWith(processes[0], math.MaxInt64)

			assert.Equal(t, len(charted), hospital.Count("SELECT count(*) FROM observations WHERE encounter_id = $1", stay.ID))
			require.NotEmpty(t, stay.History(clinical.NEWS2))
			requireOfflineScores(t, hospital, stay)
		})
	}
}

func TestCorrectionsAndOrdersConvergeOnTheSameScores(t *testing.T) {
	t.Parallel()
	for seed := range testenv.Volume(4, 8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			hospital := scoringtest.Open(t)
			random := rand.New(rand.NewPCG(seed, 2))
			stay, scale := hospital.Admit("4B"), clinical.Scale1
			var inForce []clinical.Reading
			for reports := range slices.Chunk(charttest.Random(random, 20), 15) {
				for _, outcome := range stay.Submit(intake.Submission{Readings: reports}) {
					inForce = append(inForce, outcome.Reading)
				}
				if random.IntN(2) == 0 {
					stay.Score()
				}
				pick := random.IntN(len(inForce))
				mistake := inForce[pick]
				inForce = slices.Delete(inForce, pick, pick+1)
				switch other := slices.IndexFunc(inForce, func(r clinical.Reading) bool { return r.Measure == mistake.Measure }); {
				case random.IntN(4) == 0:
					scale = 3 - scale
					stay.Order(intake.Order{SpO2Scale: &scale, Pregnant: new(random.IntN(3) == 0), At: reports[0].At})
				case other < 0 || inForce[other].At.Equal(mistake.At) || random.IntN(2) == 0:
					stay.Withdraw(mistake.ID)
				default:
					stay.Amend(mistake.ID, inForce[other].ReportedValue)
				}
			}
			stay.Score()
			requireOfflineScores(t, hospital, stay)
		})
	}
}

func TestScorersRacingOnOneStayApplyEachSetOnce(t *testing.T) {
	t.Parallel()
	hospital := scoringtest.Open(t)
	stay := hospital.Admit("4B")
	engines := slices.Concat(hospital.Engines(), hospital.Engines())
	for hour := range 4 {
		stay.Store(fmt.Sprintf("%dh %s respiratory_rate=32 spo2=85 heart_rate=140 gcs_total=7 lactate=5", hour, charttest.Well))
		var racing sync.WaitGroup
		for _, engine := range engines {
			racing.Go(func() {
				_, err := engine.CatchUp(t.Context(), map[uuid.UUID]scoring.Wake{stay.ID: {Seq: math.MaxInt64, Cause: t.Context()}}, testenv.Timeout)
				assert.NoError(t, err)
			})
		}
		racing.Wait()
		if hour == 0 {
			assert.Equal(t, 1, stay.PageRequests(), "six scorers, twice over, call once for one set")
		}
	}
	requireOfflineScores(t, hospital, stay)
	assert.Len(t, stay.Alerts(clinical.RuleNEWS2), 1)
	assert.Equal(t, 1, hospital.Count("SELECT count(*) FROM episodes WHERE subject_id = $1", stay.ID))
}
