package scenarios_test

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/dev/footprint"
	"github.com/vigil-health/vigil/internal/dev/stack"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

// BenchmarkIndexingASet gives the processor time that a set of seven costs the search server and the indexer.
// Each round is a second's work at 1,000 sets a second. The last refresh is counted.
func BenchmarkIndexingASet(b *testing.B) {
	const batches, batchSize, warmUpRounds = 4, 250, 10
	index := newModelledIndex(b, testenv.Database(b), 1)
	server := testenv.SharedServer(b, stack.SearchServer).PID()
	stays := make([]uuid.UUID, 600)
	for i := range stays {
		stays[i] = uuid.New()
	}
	var seq int64
	nextSet := func() events.Set {
		seq++
		bed := index.random.IntN(len(stays))
		at := chartsStart.Add(time.Duration(seq) * time.Millisecond)
		set := events.Set{Header: events.NewHeader(events.ObservationRecorded, stays[bed], seq, at), Ward: fmt.Sprint("W", bed/25), EffectiveAt: at}
		number := func(least, span int) clinical.Value {
			return clinical.Value{Number: clinical.Number(fmt.Sprint(least + index.random.IntN(span)))}
		}
		for _, reading := range []clinical.Reading{
			{Measure: clinical.HeartRate, Value: number(50, 70)}, {Measure: clinical.RespiratoryRate, Value: number(10, 15)},
			{Measure: clinical.SpO2, Value: number(90, 10)}, {Measure: clinical.SystolicBP, Value: number(90, 80)},
			{Measure: clinical.Temperature, Value: clinical.Value{Number: number(355, 40).Number.Shift(-1)}},
			{Measure: clinical.ACVPU, Value: clinical.Value{Code: clinical.Alert}}, {Measure: clinical.OnOxygen, Value: clinical.Value{Code: clinical.No}},
		} {
			reading.ID = uuid.Must(uuid.NewV7())
			reading.At = at
			reading.ReportedValue = reading.Value.String()
			reading.Source = clinical.Manual
			set.Observations = append(set.Observations, events.NewObservation(&reading))
		}
		return set
	}
	var indexerTime time.Duration
	round := func() {
		sets := make([]events.Set, batches*batchSize)
		for i := range sets {
			sets[i] = nextSet()
		}
		records := recordsOf(b, sets)
		before := footprint.Of(os.Getpid()).CPU
		for batch := range batches {
			_, err := index.handler.Handle(b.Context(), records[batch*batchSize:][:batchSize])
			require.NoError(b, err)
		}
		indexerTime += footprint.Of(os.Getpid()).CPU - before
	}
	for range warmUpRounds {
		round()
	}
	index.documents()
	indexerTime = 0
	before := footprint.Of(server).CPU
	for b.Loop() {
		round()
	}
	index.documents()
	sets := float64(b.N * batches * batchSize)
	b.ReportMetric(float64((footprint.Of(server).CPU-before).Microseconds())/sets, "server-µs/set")
	b.ReportMetric(float64(indexerTime.Microseconds())/sets, "indexer-µs/set")
}
