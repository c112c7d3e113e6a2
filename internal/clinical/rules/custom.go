package rules

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/formula"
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
	var values formula.Values
	for i := range m.Policy.Custom {
		rule := &m.Policy.Custom[i]
		if rule.isTouchedBy(m) || t.custom.waiting[rule.Name].DueBy(m.At) {
			if values == nil {
				values = formula.Values{}
			}
			standing, recheck := t.judgeCustom(m, rule, values)
			t.custom.wait(rule.Name, recheck)
			if standing.State != RuleLacksInput && standing.State != RuleUndefined {
				assessment.Findings = append(assessment.Findings, standing.finding(m.At))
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

// judgeCustom finds a rule met if any of the values of one time meet it, and it stays met
// over all that a monitor has shown in the sustain time, and whatever an incomplete score lacks.
func (t *primaryTracker) judgeCustom(m *Moment, rule *CustomRule, values formula.Values) (RuleStanding, Recheck) {
	standing := RuleStanding{Rule: rule}
	inputs := make([]input, len(rule.condition.Inputs))
	for i, name := range rule.condition.Inputs {
		inputs[i] = t.input(m, name)
		inputs[i].name = name
		if inputs[i].now[0] == nil {
			standing.Missing = append(standing.Missing, name)
		}
		for _, reading := range inputs[i].readings {
			if !slices.Contains(standing.Readings, reading) {
				standing.Readings = append(standing.Readings, reading)
			}
		}
	}
	if len(standing.Missing) > 0 {
		standing.State = RuleLacksInput
		return standing, Recheck{}
	}

	isMet, err := findValues(rule.condition, values, inputs, true, func(in *input) [2]any { return in.now })
	var recheck Recheck
	var incomplete []string
	isSettled := true
	for i := range inputs {
		recheck = sooner(recheck, inputs[i].recheck)
		isSettled = isSettled && !inputs[i].isUnsettled
		if inputs[i].isLowerBound {
			incomplete = append(incomplete, inputs[i].name)
		}
	}
	mayFail := !isSettled
	if isMet && isSettled {
		mayFail, err = findValues(rule.condition, values, inputs, false, func(in *input) [2]any { return in.span })
	}
	switch {
	case err != nil:
		standing.State = RuleUndefined
	case isMet && !mayFail:
		standing.State = RuleMet
	case isMet && recheck.Pending():
		standing.State = RuleWaiting
		return standing, recheck
	case len(incomplete) > 0:
		standing.State = RuleLacksInput
		standing.Missing = incomplete
	default:
		standing.State = RuleNotMet
	}
	return standing, Recheck{}
}

// findValues tries each pair's values in turn until the condition gives the wanted answer, and leaves values at that.
// An input with no pair keeps the value that it has.
func findValues(condition *formula.Condition, values formula.Values, inputs []input, wanted bool, pairOf func(*input) [2]any) (bool, error) {
	if len(inputs) == 0 {
		holds, err := condition.Holds(values)
		return err == nil && holds == wanted, err
	}
	pair := pairOf(&inputs[0])
	for i, value := range pair {
		if i > 0 && value == pair[0] {
			break
		}
		if value != nil {
			values[inputs[0].name] = value
		}
		if found, err := findValues(condition, values, inputs[1:], wanted, pairOf); found || err != nil {
			return found, err
		}
	}
	return false, nil
}

func (s RuleStanding) finding(at time.Time) clinical.Finding {
	finding := clinical.Finding{
		Rule: s.Rule.Name, At: at, Readings: s.Readings, ScoreOmitted: len(s.Rule.scores) > 0,
		Conclusive: s.State != RuleWaiting && allVerified(s.Readings),
	}
	if s.State != RuleMet {
		return finding
	}
	var values []string
	for _, reading := range s.Readings {
		if len(s.Rule.scores) == 0 || slices.Contains(s.Rule.measures, reading.Measure) {
			values = append(values, reading.Measure.Definition().Label+" "+reading.Display())
		}
	}
	finding.Severity = s.Rule.Severity
	finding.Response = s.Rule.Response
	finding.Summary = s.Rule.Says
	if len(values) > 0 {
		finding.Summary = strings.TrimSuffix(s.Rule.Says, ".") + ": " + strings.Join(values, ", ")
	}
	return finding
}

// CustomRules says how a patient stands at a time under each of their ward's own rules. The fold must be the primary scorer's.
func (f *Fold) CustomRules(patient *clinical.Patient, at time.Time) []RuleStanding {
	tracker, isPrimary := f.tracker.Clone().(*primaryTracker)
	if !isPrimary {
		return nil
	}
	m := newMoment(f.policy, patient, at, nil)
	tracker.Observe(m)
	var all []RuleStanding
	for i := range m.Policy.Custom {
		standing, _ := tracker.judgeCustom(&m, &m.Policy.Custom[i], formula.Values{})
		all = append(all, standing)
	}
	return all
}
