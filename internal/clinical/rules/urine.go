package rules

import (
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/vigil-health/vigil/internal/clinical"
)

// urineLookback reaches the entry that opens the longest window.
const urineLookback = 2 * day

// urineChart is an unbroken run of entries, each the volume since the one
// before. It is never changed in place, so copies of a tracker may share one.
type urineChart []*clinical.Reading

// with adds the moment's entries, and reports whether there were any. Two at one time, say from two drains, add up.
func (u urineChart) with(m *Moment) (urineChart, bool) {
	var entries []*clinical.Reading
	for _, r := range m.Readings {
		if r.Measure == clinical.UrineOutput {
			entries = append(entries, r)
		}
	}
	if len(entries) == 0 {
		return u, false
	}
	// Urine that went unmeasured is not zero, so the record starts again.
	if slices.ContainsFunc(entries, func(r *clinical.Reading) bool { return !r.Value.IsNumber() }) {
		return nil, false
	}
	if len(u) > 0 && m.At.Sub(u[len(u)-1].At) > day {
		u = nil
	}
	for len(u) > 1 && m.At.Sub(u[1].At) >= day {
		u = u[1:]
	}
	return extended(u, entries...), true
}

// urineWindow is what was passed in a time of at least the length asked for.
type urineWindow struct {
	volume  decimal.Decimal
	length  time.Duration
	entries []*clinical.Reading
}

// last is false unless the record goes back at least that far from its newest entry.
func (u urineChart) last(length time.Duration) (urineWindow, bool) {
	var window urineWindow
	for i, entry := range slices.Backward(u) {
		window.length = u[len(u)-1].At.Sub(entry.At)
		if window.length >= length {
			window.entries = u[i+1:]
			return window, true
		}
		window.volume = window.volume.Add(entry.Amount())
	}
	return urineWindow{}, false
}

// per scales the volume to another length of time.
func (w urineWindow) per(length time.Duration) decimal.Decimal {
	const places = 8
	return w.volume.Mul(decimal.NewFromInt(length.Milliseconds())).DivRound(decimal.NewFromInt(w.length.Milliseconds()), places)
}
