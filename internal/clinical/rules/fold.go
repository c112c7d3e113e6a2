package rules

import (
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
)

// Recheck is when a monitor's value will start to count, unless another contradicts it first. The zero value is never.
type Recheck struct {
	At time.Time
	// NextValueWithin is how long the monitor usually takes to report again.
	NextValueWithin time.Duration
}

// Pending reports whether a value is waiting.
func (r Recheck) Pending() bool { return !r.At.IsZero() }

// DueBy reports whether the wait is over at a time.
func (r Recheck) DueBy(at time.Time) bool { return r.Pending() && !r.At.After(at) }

func sooner(a, b Recheck) Recheck {
	if !a.Pending() || b.DueBy(a.At) {
		return b
	}
	return a
}

// Fold takes a tracker through one stay: through its moments, and through the silences between them.
type Fold struct {
	policy  *Policy
	tracker Tracker
	through time.Time
	recheck Recheck
	// coma is kept here since every scorer reads the GCS, and must join a total to its parts alike.
	coma *comaEntries
}

// NewFold starts before the stay's first moment.
func (s Scorer) NewFold() *Fold { return &Fold{policy: s.Policy, tracker: s.Start()} }

// Clone returns a fold that later moments given to this one do not affect.
func (f *Fold) Clone() *Fold {
	return &Fold{policy: f.policy, tracker: f.tracker.Clone(), through: f.through, recheck: f.recheck, coma: f.coma}
}

// Through is the time of the last moment observed.
func (f *Fold) Through() time.Time { return f.through }

// Recheck is the next time at which silence alone can change a finding.
func (f *Fold) Recheck() Recheck { return f.recheck }

// Observe assesses any rechecks that fell due before a moment, and then the moment. Moments must come in time order.
func (f *Fold) Observe(m Moment) []Assessment {
	assessments := f.Wait(m.Patient, m.At.Add(-time.Nanosecond))
	m.Rechecks = f.recheck.DueBy(m.At)
	m.earlierComa = f.coma
	f.coma = latestComaEntries(f.coma, &m)
	assessment := f.tracker.Observe(m)
	f.through = m.At
	f.advanceRecheck(assessment)
	return append(assessments, assessment)
}

// Wait assesses the rechecks that fall due up to a time, when no reading has come. They have no scores.
func (f *Fold) Wait(patient *clinical.Patient, until time.Time) []Assessment {
	var assessments []Assessment
	for f.recheck.DueBy(until) {
		moment := newMoment(f.policy, patient, f.recheck.At, nil)
		moment.Rechecks = true
		assessment := f.tracker.Observe(moment)
		assessment.Findings = slices.DeleteFunc(assessment.Findings, func(found clinical.Finding) bool { return found.Severity == clinical.Normal })
		// A finding keeps the time of its readings, so that it belongs to their set.
		for i := range assessment.Findings {
			assessment.Findings[i].At = f.through
		}
		f.advanceRecheck(assessment)
		assessments = append(assessments, assessment)
	}
	return assessments
}

func (f *Fold) advanceRecheck(assessment Assessment) {
	f.recheck = Recheck{}
	if assessment.Recheck.At.After(assessment.At) {
		f.recheck = assessment.Recheck
	}
}

// Replay assesses a whole stay, up to its last reading.
func (s Scorer) Replay(patient *clinical.Patient, readings []*clinical.Reading) []Assessment {
	return s.ReplayUntil(patient, readings, time.Time{})
}

// ReplayUntil also assesses the silence from the last reading until a time.
func (s Scorer) ReplayUntil(patient *clinical.Patient, readings []*clinical.Reading, until time.Time) []Assessment {
	fold := s.NewFold()
	var assessments []Assessment
	for _, moment := range s.Moments(patient, readings, time.Time{}) {
		assessments = append(assessments, fold.Observe(moment)...)
	}
	return append(assessments, fold.Wait(patient, until)...)
}
