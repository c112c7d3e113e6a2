package backtest

import (
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/clinical/triage"
)

// Findings are those of every scorer, in the order in which they are triaged.
func (s Stay) Findings(policy *rules.Policy) (all []clinical.Finding) {
	s.find(rules.Scorers(policy), policy, func(findings []clinical.Finding) { all = append(all, findings...) })
	return all
}

// find gives take the Findings a stretch at a time, and returns the length of the stay.
func (s Stay) find(scorers []rules.Scorer, policy *rules.Policy, take func([]clinical.Finding)) time.Duration {
	stay := s.replay(scorers)
	byScorer := make([][]clinical.Finding, len(scorers))
	keep := func(scorer int, assessment rules.Assessment) {
		byScorer[scorer] = append(byScorer[scorer], assessment.Findings...)
	}
	var ready []clinical.Finding
	release := func(before time.Time) {
		ready = ready[:0]
		for i, findings := range byScorer {
			count, _ := slices.BinarySearchFunc(findings, before, func(f clinical.Finding, at time.Time) int { return f.At.Compare(at) })
			ready = append(ready, findings[:count]...)
			byScorer[i] = slices.Delete(findings, 0, count)
		}
		slices.SortStableFunc(ready, triage.InOrder)
		take(ready)
	}
	for stretch := range s.stretches() {
		stay.advance(stretch, keep)
		stay.wait(stay.through, keep)
		release(stay.settledBefore())
	}
	stay.wait(stay.through.Add(policy.Freshness), keep)
	release(stay.through.Add(time.Nanosecond))
	return stay.through.Sub(stay.patient.AdmittedAt)
}

// wait gives take the assessments that silence brings up to a time.
func (r *replay) wait(until time.Time, take func(scorer int, assessment rules.Assessment)) {
	for i, fold := range r.folds {
		for _, assessment := range fold.Wait(r.patient, until) {
			take(i, assessment)
		}
	}
}

// settledBefore is the earliest time that a finding yet to come can bear: one that has waited bears the time of its readings.
func (r *replay) settledBefore() time.Time {
	earliest := r.through.Add(time.Nanosecond)
	for _, fold := range r.folds {
		if fold.Recheck().Pending() && fold.Through().Before(earliest) {
			earliest = fold.Through()
		}
	}
	return earliest
}
