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
	held := s.held(span)
	if held == nil {
		return 0
	}
	least := grade(s.latest())
	for i := 0; i < len(held)-1 && least > 0; i++ {
		least = min(least, grade(held[i]))
	}
	return least
}

// seriesLookback is how far back readings can affect a series whose latest reading is still fresh.
func (p *Policy) seriesLookback() time.Duration { return 2*p.Freshness + p.Sustain }

// steady is the furthest that the series has stayed to one side for the span:
// its least extreme reading in that time. It is nil until a monitor has reported that long.
func (s series) steady(side clinical.Side, span time.Duration) *clinical.Reading {
	var least *clinical.Reading
	for _, reading := range s.held(span) {
		if least == nil || reading.Amount().Cmp(least.Amount()) != int(side) {
			least = reading
		}
	}
	return least
}
