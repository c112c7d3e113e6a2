package rules

import (
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
)

// series is a measure's latest reading and, when that came from a monitor,
// enough of those before it to tell whether it has been sustained. It is never
// changed in place, so copies of a tracker may share one.
type series []*clinical.Reading

func (s series) with(reading *clinical.Reading, policy *Policy) series {
	if reading == nil {
		return s
	}
	if reading.Verified() || fresh(s.latest(), reading.At, policy.Freshness) == nil {
		return series{reading}
	}
	for len(s) > 1 && reading.At.Sub(s[1].At) >= policy.Sustain {
		s = s[1:]
	}
	return append(slices.Clip(s), reading)
}

func (s series) latest() *clinical.Reading {
	if len(s) == 0 {
		return nil
	}
	return s[len(s)-1]
}

// held returns the readings that cover the last span, back to a verified one
// if that is nearer. It is nil when a monitor has not been reporting that long.
func (s series) held(span time.Duration) []*clinical.Reading {
	for i, reading := range slices.Backward(s) {
		if reading.Verified() || s.latest().At.Sub(reading.At) >= span {
			return s[i:]
		}
	}
	return nil
}

// sustained is the highest grade that the series has kept up for the span.
func (s series) sustained(span time.Duration, grade func(*clinical.Reading) int) int {
	least := 0
	for i, reading := range slices.Backward(s.held(span)) {
		if g := grade(reading); reading == s.latest() || g < least {
			least = g
		}
		if least == 0 || i == 0 {
			break
		}
	}
	return least
}

// seriesLookback is how far back readings can affect a series whose latest reading is still fresh.
func (p *Policy) seriesLookback() time.Duration { return 2*p.Freshness + p.Sustain }
