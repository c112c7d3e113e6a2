package rules

import (
	"maps"
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
)

// RuleState is what one of a hospital's own rules makes of a patient.
type RuleState string

// The states.
const (
	RuleMet    RuleState = "met"
	RuleNotMet RuleState = "not_met"
	// RuleWaiting is met by a monitor's values, which have yet to last.
	RuleWaiting RuleState = "waiting"
	// RuleLacksInput does not fire, and does not end its alert either.
	RuleLacksInput RuleState = "missing_input"
	RuleUndefined  RuleState = "undefined"
)

// RuleStanding is a rule's state at one time.
type RuleStanding struct {
	Rule  *CustomRule
	State RuleState
	// Missing are the inputs that have no value, or none that is recent enough.
	Missing  []string
	Readings []*clinical.Reading
}

// customWatch follows the inputs of the hospital's own rules.
type customWatch struct {
	// watches are in the order of the hospital's inputs.
	watches []measureWatch
	// waiting is never changed in place.
	waiting map[clinical.Rule]Recheck
}

func (w *customWatch) clone() customWatch {
	return customWatch{watches: slices.Clone(w.watches), waiting: w.waiting}
}

func (w *customWatch) observe(m *Moment) {
	if w.watches == nil {
		for _, measure := range m.Policy.inputs {
			w.watches = append(w.watches, measureWatch{definition: m.Policy.Catalogue.Definition(measure)})
		}
	}
	for i, measure := range m.Policy.inputs {
		if !m.hasMeasure(measure) {
			continue
		}
		definition := w.watches[i].definition
		if definition.HasNumbers() {
			w.watches[i].take(m.furthestEntry(clinical.Low, measure), m.furthestEntry(clinical.High, measure), m.Policy)
			continue
		}
		codes := definition.Codes()
		worst := m.worstEntry(func(r *clinical.Reading) int { return slices.Index(codes, r.Value.Code) }, measure)
		w.watches[i].take(worst, worst, m.Policy)
	}
}

func (m *Moment) hasMeasure(measure clinical.Measure) bool {
	return slices.ContainsFunc(m.Readings, func(r *clinical.Reading) bool { return r.Measure == measure })
}

// wait replaces what a rule is waiting for.
func (w *customWatch) wait(rule clinical.Rule, recheck Recheck) {
	if w.waiting[rule] == recheck {
		return
	}
	waiting := map[clinical.Rule]Recheck{}
	maps.Copy(waiting, w.waiting)
	waiting[rule] = recheck
	w.waiting = waiting
}

func (t *primaryTracker) observeCustom(m *Moment, assessment *Assessment) {
	t.custom.observe(m)
	if m.changesWard {
		t.custom.waiting = nil
	}
	var judge *customJudge
	for i := range m.Policy.Custom {
		rule := &m.Policy.Custom[i]
		if rule.isTouchedBy(m) || t.custom.waiting[rule.Name].DueBy(m.At) {
			if judge == nil {
				judge = t.newJudge(m)
			}
			standing, recheck := judge.standing(rule)
			t.custom.wait(rule.Name, recheck)
			if standing.State != RuleLacksInput && standing.State != RuleUndefined {
				assessment.Findings = append(assessment.Findings, judge.finding(standing))
			}
		}
		assessment.Recheck = sooner(assessment.Recheck, t.custom.waiting[rule.Name])
	}
}

// isTouchedBy keeps a rule from speaking of old values when something else is charted.
func (r *CustomRule) isTouchedBy(m *Moment) bool {
	if m.changesScoring() {
		return true
	}
	for _, name := range r.scores {
		if m.Rechecks || m.changesScore(m.Policy.Catalogue.Table(name)) {
			return true
		}
	}
	return slices.ContainsFunc(m.Readings, func(reading *clinical.Reading) bool {
		standsFor := parameterOf(reading.Measure)
		isOfComa := standsFor == clinical.ACVPU && reading.Measure != clinical.ACVPU
		return slices.Contains(r.measures, reading.Measure) || slices.Contains(r.measures, standsFor) || isOfComa && slices.Contains(r.measures, clinical.GCSTotal)
	})
}

// CustomRules says how a patient stands at a time under each of their ward's own rules. The fold must be the primary scorer's.
func (f *Fold) CustomRules(patient *clinical.Patient, at time.Time) []RuleStanding {
	tracker, isPrimary := f.tracker.Clone().(*primaryTracker)
	if !isPrimary {
		return nil
	}
	m := newMoment(f.policy, patient, at, nil)
	tracker.Observe(m)
	judge := tracker.newJudge(&m)
	var all []RuleStanding
	for i := range m.Policy.Custom {
		standing, _ := judge.standing(&m.Policy.Custom[i])
		all = append(all, standing)
	}
	return all
}
