// Package rules turns readings into scores and findings. Each scorer is a fold
// over a stay in clinical time that remembers only what can still matter, so a
// new set costs the same however long the stay has been.
package rules

import (
	"cmp"
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
)

// Scorer is one family of rules.
type Scorer struct {
	// Name is also the name of the consumer group that runs it.
	Name string
	// Score is the score that it keeps, if any.
	Score clinical.ScoreName
	// Lookback names the measures that it reads and, for each, how far back a
	// reading can affect a result. A new Tracker that is fed that much history
	// gives the same results as one that has seen the whole stay.
	Lookback Lookback
	Start    func() Tracker
}

// Lookback is a span of history for each measure.
type Lookback map[clinical.Measure]time.Duration

// including widens the lookback to cover other, seen from further back by extra.
func (l Lookback) including(other Lookback, extra time.Duration) Lookback {
	for measure, span := range other {
		l[measure] = max(l[measure], span+extra)
	}
	return l
}

func lookback(span time.Duration, measures ...clinical.Measure) Lookback {
	spans := Lookback{}
	for _, measure := range measures {
		spans[measure] = span
	}
	return spans
}

// Tracker follows one stay. Moments must come in time order.
type Tracker interface {
	Observe(Moment) Assessment
	// Clone returns a tracker that later moments given to this one do not affect.
	Clone() Tracker
}

// Assessment is a scorer's result at one moment.
type Assessment struct {
	At       time.Time
	Score    *clinical.Score
	Findings []clinical.Finding
	// Round is set when staff took a set of observations at this moment.
	Round *Round
}

// Moment is one clinical time at which a reading was taken or settings changed.
type Moment struct {
	At       time.Time
	Readings []*clinical.Reading
	Patient  *clinical.Patient
	Settings clinical.Settings
	// Before are the settings that were in force just before At.
	Before clinical.Settings
}

// Moments groups the readings that the scorer can use by time, and adds the
// changes of settings later than after. The order of readings does not matter.
func (s Scorer) Moments(patient *clinical.Patient, readings []*clinical.Reading, after time.Time) []Moment {
	byTime := map[time.Time][]*clinical.Reading{}
	for _, reading := range readings {
		if _, reads := s.Lookback[reading.Measure]; reads && reading.Scorable() {
			byTime[reading.At.UTC()] = append(byTime[reading.At.UTC()], reading)
		}
	}
	for i, dated := range patient.Settings {
		if at := dated.From.UTC(); i > 0 && at.After(after) && byTime[at] == nil {
			byTime[at] = nil
		}
	}
	moments := make([]Moment, 0, len(byTime))
	for at, taken := range byTime {
		slices.SortFunc(taken, compareReadings)
		moments = append(moments, Moment{
			At: at, Readings: taken, Patient: patient,
			Settings: patient.SettingsAt(at), Before: patient.SettingsAt(at.Add(-time.Nanosecond)),
		})
	}
	slices.SortFunc(moments, func(a, b Moment) int { return a.At.Compare(b.At) })
	return moments
}

// compareReadings settles ties by content, so that arrival order cannot.
func compareReadings(a, b *clinical.Reading) int {
	if a.Measure != b.Measure {
		return cmp.Compare(a.Measure, b.Measure)
	}
	return cmp.Or(
		cmp.Compare(a.Source, b.Source), cmp.Compare(a.Value.Code, b.Value.Code),
		a.Value.Number.Cmp(b.Value.Number), cmp.Compare(a.Comparator, b.Comparator), cmp.Compare(a.ReportedUnit, b.ReportedUnit),
	)
}

// Replay assesses a whole stay.
func (s Scorer) Replay(patient *clinical.Patient, readings []*clinical.Reading) []Assessment {
	tracker := s.Start()
	moments := s.Moments(patient, readings, time.Time{})
	assessments := make([]Assessment, len(moments))
	for i, moment := range moments {
		assessments[i] = tracker.Observe(moment)
	}
	return assessments
}

// worst picks the moment's reading of the measures with the highest grade,
// among the verified ones if there are any. It is nil when none has a value.
func (m Moment) worst(grade func(*clinical.Reading) int, measures ...clinical.Measure) *clinical.Reading {
	var chosen *clinical.Reading
	for _, r := range m.Readings {
		switch {
		case !slices.Contains(measures, r.Measure) || r.Value.IsAbsent():
		case chosen == nil,
			r.Verified() && !chosen.Verified(),
			r.Verified() == chosen.Verified() && grade(r) > grade(chosen):
			chosen = r
		}
	}
	return chosen
}

// furthest picks the moment's lowest or highest number for a measure, as worst does.
func (m Moment) furthest(side clinical.Side, measure clinical.Measure) *clinical.Reading {
	var chosen *clinical.Reading
	for _, r := range m.Readings {
		switch {
		case r.Measure != measure || !r.Value.IsNumber():
		case chosen == nil,
			r.Verified() && !chosen.Verified(),
			r.Verified() == chosen.Verified() && r.Amount().Cmp(chosen.Amount()) == int(side):
			chosen = r
		}
	}
	return chosen
}

// coded finds the moment's reading of a measure that has one of the codes.
func (m Moment) coded(measure clinical.Measure, codes ...clinical.Code) *clinical.Reading {
	for _, r := range m.Readings {
		if r.Measure == measure && slices.Contains(codes, r.Value.Code) {
			return r
		}
	}
	return nil
}

func (m Moment) has(measures Lookback) bool {
	return slices.ContainsFunc(m.Readings, func(r *clinical.Reading) bool {
		_, reads := measures[r.Measure]
		return reads
	})
}

// fresh returns the reading if it is at most maxAge old at a time.
func fresh(reading *clinical.Reading, at time.Time, maxAge time.Duration) *clinical.Reading {
	if reading == nil || at.Sub(reading.At) > maxAge {
		return nil
	}
	return reading
}

func allVerified(readings []*clinical.Reading) bool {
	return !slices.ContainsFunc(readings, func(r *clinical.Reading) bool { return !r.Verified() })
}

func newScore(name clinical.ScoreName, at time.Time) *clinical.Score {
	return &clinical.Score{
		Name: name, At: at, RuleVersion: clinical.RuleVersion,
		Missing: []clinical.PartName{}, Parts: []clinical.Part{},
	}
}
