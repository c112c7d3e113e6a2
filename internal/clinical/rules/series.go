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
	// entry is the latest. One that was refused or not measurable ends the earlier value.
	entry *clinical.Reading
	// run is nil when the entry is a value that counts at once, and nothing before it can matter again.
	run *run
}

type run struct {
	// values end with the latest, even if an absence has followed it.
	values      []*clinical.Reading
	absentSince time.Time
}

// seriesLookback is how far back readings can affect a series whose latest entry is still fresh.
func (p *Policy) seriesLookback() time.Duration { return 2*p.Freshness + p.Sustain }

func (s series) with(entry *clinical.Reading, policy *Policy) series {
	switch {
	case entry == nil:
		return s
	case entry.Value.IsAbsent():
		return s.withAbsence(entry, policy)
	case entry.Verified():
		return series{entry: entry}
	}
	values := s.valuesLeadingTo(entry, policy)
	if len(values) == 0 && !slices.Contains(continuous, entry.Measure) {
		return series{entry: entry}
	}
	for len(values) > 1 && entry.At.Sub(values[1].At) >= policy.Sustain {
		values = values[1:]
	}
	return series{entry: entry, run: &run{values: extended(values, entry)}}
}

// valuesLeadingTo gives the values from which a monitor's next one carries on, if it does.
func (s series) valuesLeadingTo(entry *clinical.Reading, policy *Policy) []*clinical.Reading {
	// A probe that drops out for a moment, as it does in shock, must not start the wait again.
	if s.absence() != nil && entry.At.Sub(s.run.absentSince) >= policy.Sustain {
		return nil
	}
	longestGap := policy.Freshness
	if !slices.Contains(continuous, entry.Measure) {
		longestGap = min(longestGap, clinical.LongestStreamGap)
	}
	previous := s.entry
	if s.run != nil {
		previous = last(s.run.values)
	}
	if fresh(previous, entry.At, longestGap) == nil {
		return nil
	}
	return s.values()
}

func (s series) withAbsence(entry *clinical.Reading, policy *Policy) series {
	next := run{absentSince: entry.At}
	if !entry.Verified() {
		next.values = s.values()
	}
	if fresh(s.absence(), entry.At, policy.Freshness) != nil {
		next.absentSince = s.run.absentSince
	}
	return series{entry: entry, run: &next}
}

func (s series) values() []*clinical.Reading {
	switch {
	case s.run != nil:
		return s.run.values
	case s.entry != nil:
		return []*clinical.Reading{s.entry}
	default:
		return nil
	}
}

func last(readings []*clinical.Reading) *clinical.Reading {
	if len(readings) == 0 {
		return nil
	}
	return readings[len(readings)-1]
}

// absence is the latest entry, if that has no value.
func (s series) absence() *clinical.Reading {
	if s.entry == nil || !s.entry.Value.IsAbsent() {
		return nil
	}
	return s.entry
}

// latest is nil when there has been no value, or an absence has ended it.
func (s series) latest() *clinical.Reading {
	if s.absence() != nil {
		return nil
	}
	return s.entry
}

// mustLast reports whether the latest value counts only once it has been sustained.
func (s series) mustLast(policy *Policy) bool {
	if s.run == nil || s.absence() != nil {
		return false
	}
	return slices.Contains(continuous, s.entry.Measure) || s.isStream(policy)
}

// isStream need not look for gaps, since one starts the run again.
func (s series) isStream(policy *Policy) bool {
	const fewest = 3
	values := s.run.values
	return len(values) >= fewest && last(values).At.Sub(values[0].At) >= policy.Sustain
}

// nextValueWithin is how long the monitor's next value may take, going by its last two.
// It is 0 for a monitor that reports too seldom to contradict a value in time.
func (s series) nextValueWithin(policy *Policy) time.Duration {
	values := s.run.values
	if len(values) < 2 {
		return 0
	}
	previous := values[len(values)-2]
	gap := last(values).At.Sub(previous.At)
	if previous.Verified() || gap > policy.Sustain {
		return 0
	}
	return min(gap*3/2, policy.Sustain)
}

// held returns the values that cover the span up to a time, back to a verified one if that
// is nearer. It is for a value that must last, and is nil while the values have not stood for that long.
func (s series) held(span time.Duration, at time.Time, policy *Policy) []*clinical.Reading {
	latest := s.latest()
	// Once the next value is overdue, the latest stands uncontradicted until now.
	end := latest.At
	if at.Sub(latest.At) >= s.nextValueWithin(policy) {
		end = at
	}
	for i, value := range slices.Backward(s.run.values) {
		if value.Verified() || end.Sub(value.At) >= span {
			return s.run.values[i:]
		}
	}
	return nil
}

// isSettled reports whether the latest value counts at once, or has been watched for long enough to judge.
func (s series) isSettled(at time.Time, policy *Policy) bool {
	return !s.mustLast(policy) || s.held(policy.Sustain, at, policy) != nil
}

// sustained is the highest grade that the series has kept up for the span.
func (s series) sustained(span time.Duration, at time.Time, policy *Policy, grade grader) int {
	if s.latest() == nil {
		return 0
	}
	least := grade(s.latest())
	if least == 0 || !s.mustLast(policy) {
		return least
	}
	held := s.held(span, at, policy)
	if held == nil {
		return 0
	}
	for i := 0; i < len(held)-1 && least > 0; i++ {
		least = min(least, grade(held[i]))
	}
	return least
}

// steady is the furthest that the series has stayed to one side for the sustain
// time: its least extreme value in that time. It is nil until a value counts.
func (s series) steady(side clinical.Side, at time.Time, policy *Policy) *clinical.Reading {
	if !s.mustLast(policy) {
		return s.latest()
	}
	var least *clinical.Reading
	for _, value := range s.held(policy.Sustain, at, policy) {
		if least == nil || compareAmounts(value, least) != int(side) {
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
	for _, value := range slices.Backward(s.run.values) {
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
	absence := fresh(s.absence(), at, policy.Freshness)
	if absence == nil || absence.Value.Code != clinical.NotMeasurable {
		return nil, Recheck{}
	}
	countsAt := s.run.absentSince.Add(policy.Sustain)
	if !absence.Verified() && slices.Contains(continuous, absence.Measure) && at.Before(countsAt) {
		return nil, Recheck{At: countsAt}
	}
	return absence, Recheck{}
}
