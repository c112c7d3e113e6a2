package rules_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/testkit/charttest"
)

// pace is how a steady patient's vital signs arrive.
type pace struct {
	source clinical.Source
	every  time.Duration
	// sets is the length of the stay.
	sets int
}

func (p pace) String() string { return fmt.Sprintf("%s_%s", p.source, p.every) }

var (
	wardRounds = pace{clinical.Manual, 4 * time.Hour, 60}
	paces      = []pace{
		wardRounds,
		{clinical.Manual, 15 * time.Minute, 200},
		{clinical.Manual, time.Second, 1500},
		{clinical.Monitor, time.Minute, 1500},
		{clinical.Monitor, 5 * time.Second, 1500},
		{clinical.Monitor, time.Second, 1500},
	}
)

// rawSet is seven vital signs that wander, mostly within their normal ranges.
func (p pace) rawSet(random *rand.Rand, number int) []clinical.RawReading {
	at := charttest.Start.Add(time.Duration(number) * p.every)
	around := func(measure clinical.Measure, usual, spread float64, places int, unit string) clinical.RawReading {
		value := strconv.FormatFloat(usual+spread*(random.Float64()-random.Float64()), 'f', places, 64)
		return clinical.RawReading{Measure: string(measure), Value: value, Unit: unit, At: at, Source: p.source}
	}
	return []clinical.RawReading{
		around(clinical.HeartRate, 80, 14, 0, "/min"),
		around(clinical.RespiratoryRate, 16, 4, 0, "/min"),
		around(clinical.SpO2, 97, 2, 0, "%"),
		around(clinical.SystolicBP, 124, 18, 0, "mmHg"),
		around(clinical.Temperature, 36.9, 0.6, 1, "Cel"),
		{Measure: string(clinical.ACVPU), Value: "A", At: at, Source: p.source},
		{Measure: string(clinical.OnOxygen), Value: "false", At: at, Source: p.source},
	}
}

func observeSet(scorer rules.Scorer, fold *rules.Fold, set []*clinical.Reading) {
	for _, moment := range scorer.Moments(adult, set, fold.Through()) {
		fold.Observe(moment)
	}
}

// follow takes scorers through a stay as the live engine does, and returns each one's fold with its last two checkpoints.
func (p pace) follow(t testing.TB, seed uint64, scorers []rules.Scorer) [][3]*rules.Fold {
	const checkpointGap = 10 * time.Minute
	random := rand.New(rand.NewPCG(seed, 0))
	kept := make([][3]*rules.Fold, len(scorers))
	for number := range p.sets {
		set := charttest.Normalize(t, p.rawSet(random, number))
		for i, scorer := range scorers {
			if number == 0 {
				kept[i] = [3]*rules.Fold{scorer.NewFold(), scorer.NewFold()}
			}
			head, checkpoint := kept[i][0], kept[i][1]
			if head.Through().Sub(checkpoint.Through()) >= checkpointGap {
				kept[i] = [3]*rules.Fold{head, head.Clone(), checkpoint}
			}
			observeSet(scorer, head, set)
		}
	}
	return kept
}

func liveHeap() int64 {
	runtime.GC()
	runtime.GC() // empties the pools
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	return int64(memory.HeapAlloc)
}

// retained is the heap that one stay's folds keep alive, with the readings that they hold.
func (p pace) retained(t testing.TB, stays int, scorers []rules.Scorer) float64 {
	kept := make([][][3]*rules.Fold, stays)
	for i := range kept {
		kept[i] = p.follow(t, uint64(i), scorers)
	}
	with := liveHeap()
	clear(kept)
	without := liveHeap()
	runtime.KeepAlive(kept)
	return float64(with-without) / float64(stays)
}

// BenchmarkSet is one new set through each scorer, and through all six.
func BenchmarkSet(b *testing.B) {
	all := rules.Scorers(defaults)
	tenRules, err := policy.Load("../../../docs/examples/ten-rules.yaml")
	require.NoError(b, err)
	for _, pace := range paces {
		b.Run(pace.String()+"/all", func(b *testing.B) { benchmarkSet(b, pace, all) })
		b.Run(pace.String()+"/all-with-ten-rules", func(b *testing.B) { benchmarkSet(b, pace, rules.Scorers(&tenRules.Rules)) })
		for i, scorer := range all {
			b.Run(pace.String()+"/"+scorer.Name, func(b *testing.B) { benchmarkSet(b, pace, all[i:i+1]) })
		}
	}
}

func benchmarkSet(b *testing.B, pace pace, scorers []rules.Scorer) {
	random := rand.New(rand.NewPCG(1, 0))
	stay := make([][]*clinical.Reading, pace.sets)
	for i := range stay {
		stay[i] = charttest.Normalize(b, pace.rawSet(random, i))
	}
	folds := make([]*rules.Fold, len(scorers))
	b.ReportAllocs()
	for number := 0; b.Loop(); number++ {
		for i, scorer := range scorers {
			if number%len(stay) == 0 {
				folds[i] = scorer.NewFold()
			}
			observeSet(scorer, folds[i], stay[number%len(stay)])
		}
	}
	b.ReportMetric(pace.retained(b, 4, scorers), "retained-B/stay")
}

func BenchmarkNormalizeSet(b *testing.B) {
	set := wardRounds.rawSet(rand.New(rand.NewPCG(1, 0)), 0)
	b.ReportAllocs()
	for b.Loop() {
		for _, raw := range set {
			if _, err := clinical.Normalize(raw); err != nil {
				require.NoError(b, err)
			}
		}
	}
}

func TestAWardPatientsFoldsStaySmall(t *testing.T) {
	assert.Less(t, wardRounds.retained(t, 50, rules.Scorers(defaults)), 18_000.0)
}
