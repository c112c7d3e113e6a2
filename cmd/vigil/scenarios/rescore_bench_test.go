package scenarios_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/dev/footprint"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
	"github.com/vigil-health/vigil/internal/web/api"
)

// monitoredMonth is 518,400 readings: four from a monitor, every 20 s.
func monitoredMonth(start time.Time) (readings []api.NewReading) {
	const sets = 30 * 24 * 60 * 3
	random := rand.New(rand.NewPCG(1, 1))
	for set := range sets {
		for _, reading := range []api.NewReading{
			wardtest.Pulse(62 + random.IntN(25)), wardtest.RespRate(13 + random.IntN(7)),
			wardtest.SpO2(96 + random.IntN(4)), wardtest.Systolic(115 + random.IntN(20)),
		} {
			reading.EffectiveAt = start.Add(time.Duration(set) * 20 * time.Second)
			reading.Source = clinical.Monitor
			readings = append(readings, reading)
		}
	}
	return readings
}

// BenchmarkRescoringAMonitoredMonth amends a month's first reading, and then changes a setting for the whole of it.
// While each is being applied, other patients turn critical one after another.
func BenchmarkRescoringAMonitoredMonth(b *testing.B) {
	ward := wardtest.Start(b)
	start := time.Now().Add(-30*24*time.Hour - time.Hour)
	long := ward.Admit("ICU-1", func(admission *api.Admission) { admission.AdmittedAt = start })
	var receipts []api.Receipt
	for readings := range slices.Chunk(monitoredMonth(start), intake.MaxReadings) {
		receipts = append(receipts, wardtest.Call[api.Receipt](ward, auth.Nurse, "POST "+long.Path+"/observations", api.Submission{Observations: readings}))
		long.AwaitScoring()
	}

	measure := func(name string, change func()) {
		before := footprint.Of(ward.Vigil.PID()).Bytes
		var slowestPage time.Duration
		most := before
		started := time.Now()
		change()
		for behind := true; behind; behind = wardtest.Get[api.Encounter](ward, long.Path).ScoringBehind {
			require.Less(b, time.Since(started), 5*time.Minute)
			bed := ward.Admit("4B-" + testenv.UniqueName())
			sent := time.Now()
			bed.Record(wardtest.Pulse(150))
			ward.Pager("nurse in charge").Expect(bed)
			slowestPage = max(slowestPage, time.Since(sent))
			bed.Acknowledge()
			most = max(most, footprint.Of(ward.Vigil.PID()).Bytes)
		}
		b.ReportMetric(time.Since(started).Seconds(), name+"-s")
		b.ReportMetric(slowestPage.Seconds(), name+"-slowest-page-s")
		b.ReportMetric(float64(most-before)/1e6, name+"-more-MB")
	}
	for round := 0; b.Loop(); round++ {
		measure("amend", func() {
			amendment := api.Amendment{Measurement: api.Measurement{Value: "95"}, Reason: api.Reason{Reason: "mistyped"}}
			wardtest.Call[api.Reading](ward, auth.Nurse, "POST /observations/"+receipts[0].Items[4*round].ID.String()+"/amend", amendment)
		})
		measure("setting", func() {
			long.Order(api.Order{Pregnant: new(round%2 == 0), At: start, Reason: "known since admission"})
		})
	}
}
