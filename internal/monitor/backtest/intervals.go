package backtest

import (
	"math"
	"slices"
)

// Interval is a 95% confidence interval: its lower end, then its upper.
type Interval [2]float64

// z95 is the normal deviate of a 95% interval.
const z95 = 1.959964

// wilson is the score interval of a share of n independent trials.
func wilson(share, n float64) Interval {
	spread := z95 * z95 / n
	centre := (share + spread/2) / (1 + spread)
	half := z95 * math.Sqrt(share*(1-share)/n+spread/(4*n)) / (1 + spread)
	return Interval{max(centre-half, 0), min(centre+half, 1)}
}

// studentT is the deviate of a 95% interval whose variance is estimated, by its series in the degrees of freedom.
// It is within 1% from 3 degrees, so the first two are given.
func studentT(degrees int) float64 {
	if degrees <= 2 {
		return [...]float64{1: 12.706, 2: 4.303}[degrees]
	}
	n := float64(degrees)
	return z95 + 2.3723/n + 2.8225/(n*n) + 2.5558/(n*n*n)
}

// ratio is a sum of counts over a sum of sizes, to which each stay adds one of each. One patient's pages are far from
// independent, so its intervals come from how the stays differ: they are those of fewer, independent pages.
type ratio struct {
	stays                            int
	count, size                      float64
	countSquares, sizeSquares, cross float64
}

func (r *ratio) add(count, size float64) {
	if count == 0 && size == 0 {
		return
	}
	r.stays++
	r.count += count
	r.size += size
	r.countSquares += count * count
	r.sizeSquares += size * size
	r.cross += count * size
}

// over gives the ratio with the stays and sizes of a whole, whose other stays counted nothing.
func (r ratio) over(whole ratio) ratio {
	r.stays = whole.stays
	r.size = whole.size
	r.sizeSquares = whole.sizeSquares
	return r
}

// variance is the cluster-robust one, widened for having been estimated from few stays. It needs two.
func (r ratio) variance() float64 {
	value := r.count / r.size
	residuals := max(r.countSquares-2*value*r.cross+value*value*r.sizeSquares, 0)
	widening := studentT(r.stays-1) / z95
	return residuals / (r.size * r.size) * float64(r.stays) / float64(r.stays-1) * widening * widening
}

// estimate has no value where there was nothing to divide by, and no interval where there was too little to tell.
type estimate struct {
	value    *float64
	interval *Interval
}

func newEstimate(value float64, interval *Interval) estimate {
	if interval != nil {
		interval = &Interval{rounded(interval[0]), rounded(interval[1])}
	}
	return estimate{new(rounded(value)), interval}
}

func rounded(number float64) float64 { return math.Round(number*1e6) / 1e6 }

// share is for counts that are part of their sizes.
func (r ratio) share() estimate {
	if r.size == 0 {
		return estimate{}
	}
	value := r.count / r.size
	if r.stays < 2 {
		return newEstimate(value, nil)
	}
	// With none or all, the stays cannot show how alike their pages are, so they are taken to be wholly alike.
	independent := r.size * r.size / r.sizeSquares
	if value > 0 && value < 1 {
		independent = min(value*(1-value)/r.variance(), r.size)
	}
	return newEstimate(value, new(wilson(value, independent)))
}

// rate is for each so much of the size, with the score interval of a Poisson count.
func (r ratio) rate(per float64) estimate {
	if r.size == 0 {
		return estimate{}
	}
	value := r.count / r.size
	if r.stays < 2 {
		return newEstimate(per*value, nil)
	}
	// worth is what one independent event adds to the rate.
	worth := 1 / r.size
	if value > 0 {
		worth = max(r.variance()/value, worth)
	}
	events := value / worth
	centre := events + z95*z95/2
	half := z95 * math.Sqrt(events+z95*z95/4)
	return newEstimate(per*value, &Interval{per * worth * max(centre-half, 0), per * worth * (centre + half)})
}

// shareOfStays is for something that a stay has once or not at all.
func shareOfStays(count, stays int) estimate {
	if stays == 0 {
		return estimate{}
	}
	value := float64(count) / float64(stays)
	return newEstimate(value, new(wilson(value, float64(stays))))
}

// median has the interval between two of the values, which assumes nothing of their distribution. That takes six.
func median(values []float64) estimate {
	n := len(values)
	if n == 0 {
		return estimate{}
	}
	sorted := slices.Sorted(slices.Values(values))
	middle := (sorted[(n-1)/2] + sorted[n/2]) / 2
	rank := 0
	for tail := chanceOfHeads(0, n); tail <= 0.025; tail += chanceOfHeads(rank, n) {
		rank++
	}
	if rank == 0 {
		return newEstimate(middle, nil)
	}
	return newEstimate(middle, &Interval{sorted[rank-1], sorted[n-rank]})
}

// chanceOfHeads is that of exactly so many in some tosses of a fair coin.
func chanceOfHeads(heads, tosses int) float64 {
	logFactorial := func(n int) float64 {
		value, _ := math.Lgamma(float64(n + 1))
		return value
	}
	return math.Exp(logFactorial(tosses) - logFactorial(heads) - logFactorial(tosses-heads) - float64(tosses)*math.Ln2)
}
