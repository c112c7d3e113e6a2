package rules

import (
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
)

// continuous measures come from a probe or leads that can slip, so one value from a monitor proves little.
var continuous = []clinical.Measure{clinical.HeartRate, clinical.SpO2, clinical.RespiratoryRate}

// grader says how abnormal a reading is; 0 is normal.
type grader func(*clinical.Reading) int

// series is a measure's latest value and, when that came from a monitor, enough
// of those before it to tell whether it has been sustained. It is never changed
// in place, so copies of a tracker may share one.
type series struct {
	values []*clinical.Reading
	// absence is the latest entry, if that was refused or not measurable. It ends the earlier value.
	absence     *clinical.Reading
	absentSince time.Time
}

// seriesLookback is how far back readings can affect a series whose latest entry is still fresh.
func (p *Policy) seriesLookback() time.Duration { return 2*p.Freshness + p.Sustain }

func (s series) with(entry *clinical.Reading, policy *Policy) series {
	if entry == nil {
		return s
	}
	if entry.Value.IsAbsent() {
		return s.withAbsence(entry, policy)
	}
	// A probe that drops out for a moment, as it does in shock, must not start the wait again.
	wasLongAbsent := s.absence != nil && entry.At.Sub(s.absentSince) >= policy.Sustain
	if entry.Verified() || wasLongAbsent || fresh(last(s.values), entry.At, policy.Freshness) == nil {
		return series{values: []*clinical.Reading{entry}}
	}
	values := s.values
	for len(values) > 1 && entry.At.Sub(values[1].At) >= policy.Sustain {
		values = values[1:]
	}
	return series{values: append(slices.Clip(values), entry)}
}

func (s series) withAbsence(entry *clinical.Reading, policy *Policy) series {
	if entry.Verified() {
		s.values = nil
	}
	if fresh(s.absence, entry.At, policy.Freshness) == nil {
		s.absentSince = entry.At
	}
	s.absence = entry
	return s
}

func last(readings []*clinical.Reading) *clinical.Reading {
	if len(readings) == 0 {
		return nil
	}
	return readings[len(readings)-1]
}

// latest is nil when there has been no value, or an absence has ended it.
func (s series) latest() *clinical.Reading {
	if s.absence != nil {
		return nil
	}
	return last(s.values)
}

// mustLast reports whether the latest value counts only once it has been sustained.
func (s series) mustLast(policy *Policy) bool {
	latest := s.latest()
	if latest == nil || latest.Verified() {
		return false
	}
	return slices.Contains(continuous, latest.Measure) || s.isStream(policy)
}

func (s series) isStream(policy *Policy) bool {
	const fewest = 3
	if len(s.values) < fewest || last(s.values).At.Sub(s.values[0].At) < policy.Sustain {
		return false
	}
	for i := 1; i < len(s.values); i++ {
		if s.values[i].At.Sub(s.values[i-1].At) > clinical.LongestStreamGap {
			return false
		}
	}
	return true
}

// nextValueWithin is how long the monitor's next value may take, going by its last two.
// It is 0 for a monitor that reports too seldom to contradict a value in time.
func (s series) nextValueWithin(policy *Policy) time.Duration {
	if len(s.values) < 2 {
		return 0
	}
	previous := s.values[len(s.values)-2]
	gap := last(s.values).At.Sub(previous.At)
	if previous.Verified() || gap > policy.Sustain {
		return 0
	}
	return min(gap*3/2, policy.Sustain)
}

// held returns the values that cover the span up to a time, back to a verified one if
// that is nearer. It is nil while a monitor's values have not stood for that long.
func (s series) held(span time.Duration, at time.Time, policy *Policy) []*clinical.Reading {
	latest := s.latest()
	if latest == nil {
		return nil
	}
	if !s.mustLast(policy) {
		return s.values[len(s.values)-1:]
	}
	// Once the next value is overdue, the latest stands uncontradicted until now.
	end := latest.At
	if at.Sub(latest.At) >= s.nextValueWithin(policy) {
		end = at
	}
	for i, value := range slices.Backward(s.values) {
		if value.Verified() || end.Sub(value.At) >= span {
			return s.values[i:]
		}
	}
	return nil
}

// sustained is the highest grade that the series has kept up for the span.
func (s series) sustained(span time.Duration, at time.Time, policy *Policy, grade grader) int {
	held := s.held(span, at, policy)
	if held == nil {
		return 0
	}
	least := grade(last(held))
	for i := 0; i < len(held)-1 && least > 0; i++ {
		least = min(least, grade(held[i]))
	}
	return least
}

// steady is the furthest that the series has stayed to one side for the sustain
// time: its least extreme value in that time. It is nil until a value counts.
func (s series) steady(side clinical.Side, at time.Time, policy *Policy) *clinical.Reading {
	var least *clinical.Reading
	for _, value := range s.held(policy.Sustain, at, policy) {
		if least == nil || value.Amount().Cmp(least.Amount()) != int(side) {
			least = value
		}
	}
	return least
}

// recheck is when a grade above the one that counts now will have lasted for the span, if no other value comes.
func (s series) recheck(span time.Duration, counts int, policy *Policy, grade grader) Recheck {
	if !s.mustLast(policy) {
		return Recheck{}
	}
	var first *clinical.Reading
	for _, value := range slices.Backward(s.values) {
		if grade(value) <= counts {
			break
		}
		first = value
	}
	if first == nil {
		return Recheck{}
	}
	recheck := Recheck{At: first.At.Add(span), NextValueWithin: s.nextValueWithin(policy)}
	if overdue := s.latest().At.Add(recheck.NextValueWithin); overdue.After(recheck.At) {
		recheck.At = overdue
	}
	return recheck
}

// unmeasurable gives the entry that says that the measure cannot be taken. A monitor
// says so whenever a probe is off, so its word counts only after the sustain time.
func (s series) unmeasurable(at time.Time, policy *Policy) (*clinical.Reading, Recheck) {
	absence := fresh(s.absence, at, policy.Freshness)
	if absence == nil || absence.Value.Code != clinical.NotMeasurable {
		return nil, Recheck{}
	}
	countsAt := s.absentSince.Add(policy.Sustain)
	if !absence.Verified() && slices.Contains(continuous, absence.Measure) && at.Before(countsAt) {
		return nil, Recheck{At: countsAt}
	}
	return absence, Recheck{}
}
