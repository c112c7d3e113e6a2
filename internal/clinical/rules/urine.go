package rules

import (
	"slices"
	"sort"
	"time"

	"github.com/shopspring/decimal"

	"github.com/vigil-health/vigil/internal/clinical"
)

// urineLookback reaches the entry that opens the longest window.
const urineLookback = 2 * day

// urineChart is an unbroken run of entries, each the volume since the one before.
// It grows in place, so a copy of a tracker must take its clone.
type urineChart struct {
	entries []*clinical.Reading
	// passed is the running total, through each entry.
	passed []decimal.Decimal
}

// clone shares the entries so far, and leaves the room after them to the original.
func (u urineChart) clone() urineChart {
	return urineChart{entries: slices.Clip(u.entries), passed: slices.Clip(u.passed)}
}

func (u urineChart) newest() *clinical.Reading { return u.entries[len(u.entries)-1] }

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
		return urineChart{}, false
	}
	if len(u.entries) > 0 && m.At.Sub(u.newest().At) > day {
		u = urineChart{}
	}
	for len(u.entries) > 1 && m.At.Sub(u.entries[1].At) >= day {
		u = urineChart{entries: u.entries[1:], passed: u.passed[1:]}
	}
	for _, entry := range entries {
		passed := entry.Amount()
		if len(u.passed) > 0 {
			passed = passed.Add(u.passed[len(u.passed)-1])
		}
		u = urineChart{entries: append(u.entries, entry), passed: append(u.passed, passed)}
	}
	return u, true
}

// urineWindow is what was passed in a time of at least the length asked for.
type urineWindow struct {
	volume  decimal.Decimal
	length  time.Duration
	entries []*clinical.Reading
}

// last is false unless the record goes back at least that far from its newest entry.
func (u urineChart) last(length time.Duration) (urineWindow, bool) {
	end := u.newest().At
	start := sort.Search(len(u.entries), func(i int) bool { return end.Sub(u.entries[i].At) < length })
	if start == 0 {
		return urineWindow{}, false
	}
	return urineWindow{
		volume:  u.passed[len(u.passed)-1].Sub(u.passed[start-1]),
		length:  end.Sub(u.entries[start-1].At),
		entries: slices.Clip(u.entries[start:]),
	}, true
}

// citeIn adds the entries to a finding that has the newest.
func (w urineWindow) citeIn(finding *clinical.Finding) {
	finding.Readings = slices.Concat(finding.Readings, w.entries[:len(w.entries)-1])
}

// per scales the volume to another length of time.
func (w urineWindow) per(length time.Duration) decimal.Decimal {
	const places = 8
	return w.volume.Mul(decimal.NewFromInt(length.Milliseconds())).DivRound(decimal.NewFromInt(w.length.Milliseconds()), places)
}
