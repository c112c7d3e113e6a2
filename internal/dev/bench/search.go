package bench

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"
)

const (
	// stride is the step from one rate to the next, and precision how near the lowest failure must be to the highest pass.
	stride    = 1.3
	precision = 1.08
	// scoutSpan is long enough to show a rate that is far too high.
	scoutSpan = 6 * time.Second
)

// trial runs the load at a rate. The shortfall is empty if the rate was sustained.
type trial func(ctx context.Context, purpose string, rate float64, span time.Duration) (s *stage, shortfall string, err error)

// search finds the highest rate that is sustained for the span, and says what went wrong just above it.
func search(ctx context.Context, try trial, floor float64, span time.Duration) (best float64, limit string, err error) {
	tooHigh, err := scout(ctx, try, floor)
	if err != nil {
		return 0, "", err
	}
	// The edge is most likely within a stride below that rate, so start in the middle, and first move by half a stride.
	step := math.Sqrt(stride)
	rate := tooHigh / step
	failed := math.Inf(1)
	for failed > best*precision {
		rate = math.Round(rate)
		if rate < 10*setSize {
			return 0, "", errors.New("no rate was sustained: " + limit)
		}
		_, shortfall, err := try(ctx, "Trying", rate, span)
		if err != nil {
			return 0, "", err
		}
		if shortfall == "" {
			best = rate
		} else {
			failed = rate
			limit = fmt.Sprintf("at %.0f readings a second, %s", rate, shortfall)
		}
		if best == 0 {
			rate = failed / step
		} else {
			rate = min(best*step, (best+failed)/2)
		}
		step = stride
	}
	return best, limit, nil
}

// scout climbs from a tenth of the floor in short trials, and gives the first rate that fails.
// That only tells the search where to start: a short trial neither passes a rate nor rules one out.
func scout(ctx context.Context, try trial, floor float64) (float64, error) {
	for rate := max(floor/10, 20*setSize); ; rate *= stride {
		_, shortfall, err := try(ctx, "Scouting", math.Round(rate), scoutSpan)
		if err != nil || shortfall != "" {
			return rate, err
		}
	}
}
