package scoring_test

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/testkit/charttest"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
)

// setAt is a full set whose pulse and pressure wander, so that no window can collapse to one value.
func setAt(b *testing.B, minute int) []clinical.RawReading {
	reports := charttest.RawReadings(b, charttest.Well+" heart_rate="+strconv.Itoa(60+minute*7%25)+" systolic_bp="+strconv.Itoa(115+minute*11%20))
	for i := range reports {
		reports[i].At = reports[i].At.Add(time.Duration(minute) * time.Minute)
	}
	return reports
}

// BenchmarkScoringASetAfterHistory times all six scorers on one new set, for stays with more and more one-minute history.
// The stays take turns, so that a noisy machine slows them alike, and each figure is a median.
func BenchmarkScoringASetAfterHistory(b *testing.B) {
	type history struct {
		name    string
		minutes int
		stay    scoringtest.Stay
		costs   []time.Duration
	}
	hospital := scoringtest.Open(b)
	histories := []*history{{name: "1h", minutes: 60}, {name: "7d", minutes: 7 * 24 * 60}, {name: "14d", minutes: 14 * 24 * 60}}
	for _, h := range histories {
		h.stay = hospital.Admit("4B")
		var reports []clinical.RawReading
		for minute := range h.minutes {
			reports = append(reports, setAt(b, minute)...)
		}
		for batch := range slices.Chunk(reports, 7_000) {
			h.stay.Submit(intake.Submission{Readings: batch})
			h.stay.Score()
		}
	}
	_, err := hospital.DB.Exec(b.Context(), "ANALYZE")
	require.NoError(b, err)

	for round := 0; b.Loop(); round++ {
		for _, h := range histories {
			h.stay.Submit(intake.Submission{Readings: setAt(b, h.minutes+round)})
			started := time.Now()
			h.stay.Score()
			h.costs = append(h.costs, time.Since(started))
		}
	}
	median := map[string]float64{}
	for _, h := range histories {
		slices.Sort(h.costs)
		median[h.name] = h.costs[len(h.costs)/2].Seconds() * 1000
		b.ReportMetric(median[h.name], "ms/set-after-"+h.name)
	}
	b.ReportMetric(median["14d"]/median["7d"], "14d/7d")
	b.ReportMetric(median["14d"]/median["1h"], "14d/1h")
}
