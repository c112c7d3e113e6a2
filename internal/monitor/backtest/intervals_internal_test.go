package backtest

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func ratioOf(counts, sizes []float64) (r ratio) {
	for i := range counts {
		r.add(counts[i], sizes[i])
	}
	return r
}

// The expected ends are from statsmodels: proportion_confint, confint_poisson, and a weighted regression with HC1 errors.
func TestIntervalsAgreeWithStatsmodels(t *testing.T) {
	for name, c := range map[string]struct {
		got              estimate
		value, low, high float64
	}{
		"58 of 67":  {shareOfStays(58, 67), 0.865672, 0.763996, 0.927689},
		"0 of 10":   {shareOfStays(0, 10), 0, 0, 0.277533},
		"share":     {ratioOf([]float64{1, 0, 3, 2, 0, 5, 1, 0}, []float64{4, 2, 9, 2, 7, 6, 3, 1}).share(), 0.352941, 0.134580, 0.656737},
		"rate":      {ratioOf([]float64{4, 2, 19, 2, 7, 6, 0, 1}, []float64{1.5, 2, 3, 0.5, 4, 1, 2.5, 1}).rate(1), 2.645161, 1.125128, 6.218742},
		"rate of 0": {ratioOf([]float64{0, 0}, []float64{4, 6}).rate(1), 0, 0, 0.384146},
	} {
		assert.InDelta(t, c.value, *c.got.value, 1e-6, name)
		assert.InDelta(t, c.low, c.got.interval[0], 1e-3*c.value+1e-6, name)
		assert.InDelta(t, c.high, c.got.interval[1], 1e-3*c.value+1e-6, name)
	}
}

// The expected figures are from SciPy's t.ppf and quantile_test.
func TestDeviatesAndRanksAgreeWithSciPy(t *testing.T) {
	for degrees, want := range map[int]float64{1: 12.7062, 2: 4.3027, 3: 3.1824, 5: 2.5706, 30: 2.0423} {
		assert.InEpsilon(t, want, studentT(degrees), 0.01)
	}
	for count, want := range map[int]*Interval{5: nil, 6: {1, 6}, 9: {2, 8}, 17: {5, 13}, 60: {22, 39}} {
		var ranks []float64
		for rank := count; rank > 0; rank-- {
			ranks = append(ranks, float64(rank))
		}
		got := median(ranks)
		assert.InDelta(t, float64(count+1)/2, *got.value, 0)
		assert.Equal(t, want, got.interval, count)
	}
}

func TestTooLittleGivesNoFigureOrNoInterval(t *testing.T) {
	for _, empty := range []estimate{shareOfStays(0, 0), median(nil), ratio{}.share(), ratioOf([]float64{2}, []float64{0}).rate(100)} {
		assert.Nil(t, empty.value)
	}
	one := ratioOf([]float64{2}, []float64{4})
	assert.Nil(t, one.share().interval)
	assert.Nil(t, one.rate(100).interval)
}

// A fifth of these stays page ten times as often, and only theirs are true, so intervals that took pages as independent would be far too narrow.
func TestIntervalsCoverTheTruthThoughPagesCluster(t *testing.T) {
	const studies, stays = 1000, 100
	const trueRate, trueShare = 0.2*10 + 0.8*1, 0.2 * 10 * 0.5 / (0.2*10 + 0.8*1)
	random := rand.New(rand.NewPCG(1, 1))
	var rates, shares, naiveShares float64
	covers := func(interval Interval, truth float64) float64 {
		if interval[0] <= truth && truth <= interval[1] {
			return 1.0 / studies
		}
		return 0
	}
	for range studies {
		var burden, predictive ratio
		for range stays {
			days, pace, chance := 1+4*random.Float64(), 1.0, 0.0
			if random.Float64() < 0.2 {
				pace, chance = 10, 0.5
			}
			var pages, timely float64
			for at := random.ExpFloat64() / pace; at < days; at += random.ExpFloat64() / pace {
				pages++
				if random.Float64() < chance {
					timely++
				}
			}
			burden.add(pages, days)
			predictive.add(timely, pages)
		}
		rates += covers(*burden.rate(1).interval, trueRate)
		shares += covers(*predictive.share().interval, trueShare)
		naiveShares += covers(wilson(predictive.count/predictive.size, predictive.size), trueShare)
	}
	assert.InDelta(t, 0.95, rates, 0.02)
	assert.InDelta(t, 0.95, shares, 0.02)
	require.Less(t, naiveShares, 0.85)
}
