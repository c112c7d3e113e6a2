package chart_test

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"strconv"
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
	"github.com/vigil-health/vigil/internal/monitor/scoring/scoringdb"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/testkit/charttest"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func encode(t *testing.T, value any) string {
	encoded, err := json.Marshal(value)
	require.NoError(t, err)
	return string(encoded)
}

func TestSQLAndGoReadBackWhatWasCharted(t *testing.T) {
	hospital := scoringtest.Open(t)
	stay := hospital.Admit("5A")
	sent := charttest.Random(rand.New(rand.NewPCG(1, 1)), 60)
	odd := clinical.RawReading{Measure: "acvpu", Value: "not measurable", Unit: `{a, "b"} NULL`, At: sent[0].At}
	sent = append(sent, odd, clinical.RawReading{Measure: "temperature", Value: "99.50", Unit: "degF", At: sent[0].At, DayOnly: true})
	for i := range intake.MaxSet {
		sent = append(sent, clinical.RawReading{Measure: "urine_output", Value: strconv.Itoa(i), Unit: "mL", At: sent[0].At.Add(-time.Hour)})
	}
	charted := map[uuid.UUID]string{}
	for _, outcome := range stay.Submit(intake.Submission{Readings: sent}) {
		charted[outcome.Reading.ID] = encode(t, outcome.Reading)
	}
	require.Len(t, charted, len(sent))

	inSQL := map[uuid.UUID]string{}
	for id := range charted {
		row, err := chartdb.New(hospital.DB).GetObservation(t.Context(), id)
		require.NoError(t, err)
		reading := chart.Reading(row)
		reading.RecordedAt = time.Time{}
		inSQL[id] = encode(t, reading)
	}
	assert.Equal(t, charted, inSQL)

	sets, err := scoringdb.New(hospital.DB).SetsBetween(t.Context(), scoringdb.SetsBetweenParams{
		EncounterIds: []uuid.UUID{stay.ID}, AfterSeqs: []int64{0}, ThroughSeqs: []int64{math.MaxInt64},
	})
	require.NoError(t, err)
	inGo := map[uuid.UUID]string{}
	for i := range sets {
		readings, err := chart.SetReadings(&sets[i])
		require.NoError(t, err)
		for _, reading := range readings {
			reading.RecordedAt = time.Time{}
			inGo[reading.ID] = encode(t, reading)
		}
	}
	assert.Equal(t, charted, inGo)
}

func TestAPackedScoreComesBackExactly(t *testing.T) {
	shapes := map[int64]bool{}
	count := 0
	for seed := range uint64(20) {
		var readings []*clinical.Reading
		for _, raw := range charttest.Random(rand.New(rand.NewPCG(seed, 2)), 60) {
			reading, err := clinical.Normalize(raw)
			require.NoError(t, err)
			reading.ID = uuid.New()
			readings = append(readings, &reading)
		}
		patient := &clinical.Patient{AdmittedAt: charttest.Start, Settings: []clinical.DatedSettings{{}}}
		for _, scorer := range rules.Scorers(&policy.Default().Rules) {
			for _, assessment := range scorer.Replay(patient, readings) {
				if assessment.Score == nil {
					continue
				}
				score := *assessment.Score
				score.Note += " Bed #12, 38.5 °C."
				packed, err := chart.PackScore(&score)
				require.NoError(t, err)
				row := models.ExplainedScore{At: score.At, Detail: packed.Shape, Particulars: packed.Particulars}
				unpacked, err := chart.Score(row)
				require.NoError(t, err)
				require.Equal(t, encode(t, score), encode(t, unpacked))
				shapes[packed.ShapeID] = true
				count++

				row.Particulars = row.Particulars[:len(row.Particulars)-1]
				_, err = chart.Score(row)
				require.Error(t, err, "damage is no score")
			}
		}
	}
	assert.Less(t, len(shapes), count)
}
