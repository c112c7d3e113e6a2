// Package rules turns readings into scores and findings. Each scorer is a fold
// over a stay in clinical time that remembers only what can still matter, so a
// new set costs the same however long the stay has been.
package rules

import (
	"iter"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
)

// Scorer is one family of rules.
type Scorer struct {
	// Name is also the name of the consumer group that runs it.
	Name string
	// Policy is the hospital's. Each Moment has that of the ward where the patient then was.
	Policy *Policy
	// Scores are those that it keeps.
	Scores []clinical.ScoreName
	// Rules are those of its findings that clinical does not name, so that a policy can.
	Rules []clinical.Rule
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
	At    time.Time
	Score *clinical.Score
	// Beside are the hospital's own scores that are kept beside the primary one.
	Beside   []*clinical.Score
	Findings []clinical.Finding
	// Round is set when staff took a set of observations at this moment.
	Round *Round
	// Due is set when the moment has a say in when observations are next due.
	Due     *Due
	Recheck Recheck
}

// Scores gives all that the moment has.
func (a *Assessment) Scores() iter.Seq[*clinical.Score] {
	return func(yield func(*clinical.Score) bool) {
		if a.Score != nil && !yield(a.Score) {
			return
		}
		for _, score := range a.Beside {
			if !yield(score) {
				return
			}
		}
	}
}

func newScore(name clinical.ScoreName, m *Moment) *clinical.Score {
	return &clinical.Score{
		Name: name, At: m.At, RuleVersion: clinical.RuleVersion, PolicyVersion: m.Policy.Version,
		Missing: []clinical.PartName{}, Parts: []clinical.Part{},
	}
}
