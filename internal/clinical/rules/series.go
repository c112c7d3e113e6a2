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
	values      trail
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
	if values.latest == nil && !slices.Contains(continuous, entry.Measure) {
		return series{entry: entry}
	}
	return series{entry: entry, run: &run{values: values.with(entry, policy.Sustain)}}
}

// valuesLeadingTo gives the values from which a monitor's next one carries on, if it does.
func (s series) valuesLeadingTo(entry *clinical.Reading, policy *Policy) trail {
	// A probe that drops out for a moment, as it does in shock, must not start the wait again.
	if s.absence() != nil && entry.At.Sub(s.run.absentSince) >= policy.Sustain {
		return trail{}
	}
	longestGap := policy.Freshness
	if !slices.Contains(continuous, entry.Measure) {
		longestGap = min(longestGap, clinical.LongestStreamGap)
	}
	values := s.values()
	if fresh(values.latest, entry.At, longestGap) == nil {
		return trail{}
	}
	return values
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

func (s series) values() trail {
	if s.run != nil {
		return s.run.values
	}
	return trail{first: s.entry, latest: s.entry}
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

// isStream need not look for gaps, since one starts the run again. It takes three values within the sustain time.
func (s series) isStream(policy *Policy) bool {
	values := &s.run.values
	from := values.latest.At.Add(-policy.Sustain)
	return values.previous != nil && values.previous.At.After(from) && !values.first.At.After(from)
}

// nextValueWithin is how long the monitor's next value may take, going by its last two.
// It is 0 for a monitor that reports too seldom to contradict a value in time.
func (s series) nextValueWithin(policy *Policy) time.Duration {
	previous := s.run.values.previous
	if previous == nil {
		return 0
	}
	gap := s.run.values.latest.At.Sub(previous.At)
	if previous.Verified() || gap > policy.Sustain {
		return 0
	}
	return min(gap*3/2, policy.Sustain)
}

// held returns the values before the latest that cover the span up to a time, back to a verified one if that
// is nearer. It is for a value that must last, and reports false while the values have not stood for that long.
func (s series) held(span time.Duration, at time.Time, policy *Policy) ([]formerValue, bool) {
	values := &s.run.values
	// Once the next value is overdue, the latest stands uncontradicted until now.
	end := values.latest.At
	if at.Sub(end) >= s.nextValueWithin(policy) {
		end = at
	}
	if !values.first.Verified() && end.Sub(values.first.At) < span {
		return nil, false
	}
	return values.since(end.Add(-span)), true
}

// isSettled reports whether the latest value counts at once, or has been watched for long enough to judge.
func (s series) isSettled(at time.Time, policy *Policy) bool {
	if !s.mustLast(policy) {
		return true
	}
	_, hasStood := s.held(policy.Sustain, at, policy)
	return hasStood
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
	held, hasStood := s.held(span, at, policy)
	if !hasStood {
		return 0
	}
	for i := 0; i < len(held) && least > 0; i++ {
		least = min(least, grade(held[i].Reading))
	}
	return least
}

// steady is the furthest that the series has stayed to one side for the sustain
// time: its least extreme value in that time. It is nil until a value counts.
func (s series) steady(side clinical.Side, at time.Time, policy *Policy) *clinical.Reading {
	least := s.latest()
	if !s.mustLast(policy) {
		return least
	}
	held, hasStood := s.held(policy.Sustain, at, policy)
	if !hasStood {
		return nil
	}
	for _, value := range slices.Backward(held) {
		if compareAmounts(least, value.Reading) == int(side) {
			least = value.Reading
		}
	}
	return least
}

// recheck is when a grade above the one that counts now will have lasted for the span, if no other value comes.
func (s series) recheck(span time.Duration, counts int, policy *Policy, grade grader) Recheck {
	if !s.mustLast(policy) || grade(s.latest()) <= counts {
		return Recheck{}
	}
	since := s.run.values.first.At
	for _, value := range slices.Backward(s.run.values.earlier) {
		if grade(value.Reading) <= counts {
			since = value.until
			break
		}
	}
	recheck := Recheck{At: since.Add(span), NextValueWithin: s.nextValueWithin(policy)}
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
