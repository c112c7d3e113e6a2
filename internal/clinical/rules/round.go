package rules

import (
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
)

// RoundMeasures are those that can make up a round, by any table of the catalogue in use.
func RoundMeasures() []clinical.Measure {
	measures := slices.Clone(clinical.OxygenMeasures[:])
	for _, table := range clinical.InUse().Tables() {
		for _, parameter := range table.Parameters {
			if !table.Retired && !parameter.Measure.Definition().Lab && !slices.Contains(measures, parameter.Measure) {
				measures = append(measures, parameter.Measure)
			}
		}
	}
	return measures
}

// A round of observations is at least roundParameters of the primary score's parameters
// that a person took, or tried to take, within RoundSpan. One temperature is not a round.
const (
	roundParameters = 3
	RoundSpan       = 15 * time.Minute
)

// Round says that staff reassessed the patient.
type Round struct {
	// Reading is a verified reading of the moment, which tells whether the round was live.
	Reading *clinical.Reading
}

func (t *primaryTracker) round(m *Moment, table *clinical.ScoreTable) *Round {
	var takenNow *clinical.Reading
	count, possible := 0, 0
	for _, parameter := range table.Parameters {
		// The two pressures are one act.
		if parameter.Measure == clinical.DiastolicBP || table.Own && parameter.Measure.Definition().Lab {
			continue
		}
		possible++
		attempt := fresh(t.vitals.of(parameterOf(parameter.Measure)).attempt, m.At, RoundSpan)
		if attempt == nil {
			continue
		}
		count++
		if attempt.At.Equal(m.At) && (takenNow == nil || !takenNow.Live) {
			takenNow = attempt
		}
	}
	if takenNow == nil || count < min(roundParameters, possible) {
		return nil
	}
	return &Round{Reading: takenNow}
}

// Due is what an assessment says about the next set of observations.
type Due struct {
	// Intervals all apply, so the shortest decides.
	Intervals []clinical.Interval
	// MayLengthen is true only of a whole new set: a lower bound, or an old value, must not reassure.
	MayLengthen bool
	// Order is the physician's that was in force, and Reordered says that the moment changed it.
	Order     clinical.Frequency
	Reordered bool
}

// noteOrder gives a change of the ordered frequency a say in the due time, though it changes no score.
func noteOrder(m *Moment, assessment *Assessment) {
	isReordered := !m.Settings.ObserveEvery.Equal(m.Before.ObserveEvery)
	if isReordered && assessment.Due == nil {
		assessment.Due = &Due{}
	}
	if assessment.Due != nil {
		assessment.Due.Order = m.Settings.ObserveEvery
		assessment.Due.Reordered = isReordered
	}
}

// due is nil when the moment has no say in the due time: it is history, or a monitor's value that raises nothing.
func due(m *Moment, result tableScore, assessment Assessment) *Due {
	if !hasSayInDueTime(m, assessment) {
		return nil
	}
	score := result.score
	if score == nil {
		return &Due{Intervals: []clinical.Interval{clinical.WhenUnscored}}
	}
	intervals := result.shown.Intervals
	if len(intervals) == 0 {
		intervals = append(intervals, clinical.WhenUnscored) // the level of a hospital's own score names none
	}
	hasAbsence := slices.ContainsFunc(result.readings, func(r *clinical.Reading) bool { return r.Value.IsAbsent() })
	if !score.Complete && (assessment.Round != nil || hasAbsence) {
		intervals = append(intervals, clinical.WhenUnscored)
	}
	if slices.ContainsFunc(assessment.Findings, func(f clinical.Finding) bool { return f.Severity == clinical.Urgent }) {
		intervals = append(intervals, clinical.WhenUrgent)
	}
	return &Due{Intervals: intervals, MayLengthen: score.Complete && len(score.Carried) == 0}
}

func hasSayInDueTime(m *Moment, assessment Assessment) bool {
	if assessment.Round != nil {
		return assessment.Round.Reading.Live
	}
	if m.changesScoring() {
		return true
	}
	isLiveEntry := func(r *clinical.Reading) bool { return r.Live && r.Verified() }
	if assessment.Score != nil && slices.ContainsFunc(m.Readings, isLiveEntry) {
		return true
	}
	return slices.ContainsFunc(assessment.Findings, func(finding clinical.Finding) bool {
		return finding.Severity != clinical.Normal && slices.ContainsFunc(finding.Readings, func(r *clinical.Reading) bool { return r.Live })
	})
}

// Intervals say how long after a round the next is due.
type Intervals map[clinical.Interval]time.Duration

// Next gives the interval that follows an assessment, in place of the current one.
func (i Intervals) Next(due *Due, current time.Duration) time.Duration {
	if len(due.Intervals) == 0 {
		return current
	}
	next := i[due.Intervals[0]]
	for _, interval := range due.Intervals {
		next = min(next, i[interval])
	}
	if !due.MayLengthen {
		return min(next, current)
	}
	return next
}

// Longest is the most time that can pass between two rounds that are on time.
func (i Intervals) Longest() (longest time.Duration) {
	for _, span := range i {
		longest = max(longest, span)
	}
	return longest
}

// Shortest is the least.
func (i Intervals) Shortest() time.Duration {
	shortest := i.Longest()
	for _, span := range i {
		shortest = min(shortest, span)
	}
	return shortest
}
