package rules_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/testkit/charttest"
)

// bytesPerSet is what the scorers allocate for each set of a 250 Hz feed.
func bytesPerSet(t *testing.T, set string, sets int) float64 {
	var chart strings.Builder
	for i := range sets {
		fmt.Fprintf(&chart, "%dms monitor %s=%d.%03d;", 4*i, set, 135+i%3, i*617%1000)
	}
	readings := charttest.Readings(t, chart.String())
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for _, scorer := range rules.Scorers(defaults) {
		scorer.Replay(adult, readings)
	}
	runtime.ReadMemStats(&after)
	return float64(after.TotalAlloc-before.TotalAlloc) / float64(sets)
}

func TestASetCostsTheSameHoweverManyCameJustBefore(t *testing.T) {
	for _, measure := range []string{"heart_rate", "urine_output"} {
		assert.Less(t, bytesPerSet(t, measure, 2000), 1.5*bytesPerSet(t, measure, 400), measure)
	}
}

func TestAFoldAndItsCloneKeepTheirOwnUrine(t *testing.T) {
	day := "weight=70;" + charttest.Hourly(0, 24, "urine_output=15")
	for _, scorer := range []rules.Scorer{sofa, sepsis, trends} {
		observe := func(fold *rules.Fold, chart string) (latest []rules.Assessment) {
			for _, moment := range scorer.Moments(adult, charttest.Readings(t, chart), time.Time{}) {
				latest = fold.Observe(moment)
			}
			return latest
		}
		fold := scorer.NewFold()
		observe(fold, day)
		clone := fold.Clone()
		observe(clone, "25h urine_output=10")
		observe(fold, "25h urine_output=2000")
		got := observe(clone, "26h urine_output=10")[0]
		want := last(t, scorer, adult, day+"25h urine_output=10; 26h urine_output=10")
		assert.Equal(t, len(want.Findings), len(got.Findings), scorer.Name)
		for i := range min(len(want.Findings), len(got.Findings)) {
			assert.Equal(t, want.Findings[i].Summary, got.Findings[i].Summary, scorer.Name)
		}
	}
}
