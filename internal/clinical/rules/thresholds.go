package rules

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
)

// resultLasts is how long a laboratory result is taken to describe the patient.
const resultLasts = day

// Thresholds judges each value alone against the hospital's limits, or the patient's own.
func Thresholds(policy *Policy) Scorer {
	reads := Lookback{clinical.ACVPU: 0}
	spans := policy.spans()
	for _, definition := range policy.Catalogue.Measures() {
		// Any quantity can be given limits for one patient.
		if definition.HasNumbers() {
			reads[definition.Measure] = max(spans.seriesLookback(), spans.lasts(definition))
		}
	}
	reads.including(lookback(spans.Freshness, gcsMeasures...), comaSpan)
	return Scorer{Name: ThresholdScorer, Policy: policy, Lookback: reads, Start: func() Tracker { return &thresholdTracker{} }}
}

func (p *Policy) lasts(definition *clinical.Definition) time.Duration {
	if definition.Lab {
		return resultLasts
	}
	return p.Freshness
}

// stillGood returns the reading if it still describes the patient at a time.
func (p *Policy) stillGood(reading *clinical.Reading, at time.Time) *clinical.Reading {
	if reading == nil || at.Sub(reading.At) <= p.Freshness {
		return reading
	}
	return fresh(reading, at, p.lasts(reading.Measure.Definition()))
}

// StillHolds reports whether a finding describes the patient at a later time, on this ward. A hospital's own rule needs every input.
func (p *Policy) StillHolds(finding clinical.Finding, at time.Time) bool {
	var needed []clinical.Measure
	if i := slices.IndexFunc(p.Custom, func(rule CustomRule) bool { return rule.Name == finding.Rule }); i >= 0 {
		needed = p.Custom[i].measures
	}
	isGood := func(r *clinical.Reading) bool { return p.stillGood(r, at) != nil }
	isLacked := func(r *clinical.Reading) bool { return slices.Contains(needed, r.Measure) && !isGood(r) }
	return p.Raises(finding.Rule) && slices.ContainsFunc(finding.Readings, isGood) && !slices.ContainsFunc(finding.Readings, isLacked)
}

// edge is one side of a measure's range.
type edge struct {
	*clinical.Definition
	side clinical.Side
}

func compareEdges(a, b edge) int {
	return cmp.Or(cmp.Compare(a.Measure, b.Measure), cmp.Compare(a.side, b.side))
}

// measureWatch follows one measure. Its sides differ only after a moment that had two values.
type measureWatch struct {
	definition *clinical.Definition
	low, high  series
}

func (w *measureWatch) on(side clinical.Side) series {
	if side == clinical.Low {
		return w.low
	}
	return w.high
}

// waitingEdge has a monitor's value that will count if it lasts.
type waitingEdge struct {
	edge    edge
	recheck Recheck
}

type thresholdTracker struct {
	watches []measureWatch
	waiting []waitingEdge
	// comaReadings are those behind the latest GCS total.
	comaReadings []*clinical.Reading
}

var gradeNames = map[int]string{clinical.WarningGrade: "warning", clinical.CriticalGrade: "critical", clinical.ExtremeGrade: "extreme"}

func (t *thresholdTracker) Clone() Tracker {
	clone := *t
	clone.watches = slices.Clone(t.watches)
	clone.waiting = slices.Clone(t.waiting)
	return &clone
}

func (t *thresholdTracker) Observe(moment Moment) Assessment {
	m := &moment
	edges := t.takeReadings(m)
	if m.Rechecks || m.changesLimits() {
		edges = append(edges, t.edgesToJudgeAgain(m)...)
		slices.SortFunc(edges, compareEdges)
		edges = slices.Compact(edges)
	}
	assessment := Assessment{At: m.At, Findings: make([]clinical.Finding, 0, len(edges)+1)}
	for _, e := range edges {
		if finding, hasValue := t.judge(m, e); hasValue {
			assessment.Findings = append(assessment.Findings, finding)
		}
	}
	if finding, wasAssessed := judgeConsciousness(m); wasAssessed {
		assessment.Findings = append(assessment.Findings, finding)
	}
	for _, waiting := range t.waiting {
		assessment.Recheck = sooner(assessment.Recheck, waiting.recheck)
	}
	return assessment
}

// watch starts to follow a measure if it is new. The result is good until the next call.
func (t *thresholdTracker) watch(definition *clinical.Definition) *measureWatch {
	for i := range t.watches {
		if t.watches[i].definition == definition {
			return &t.watches[i]
		}
	}
	t.watches = extended(t.watches, measureWatch{definition: definition})
	return &t.watches[len(t.watches)-1]
}

// wait replaces what an edge is waiting for.
func (t *thresholdTracker) wait(e edge, recheck Recheck) {
	t.waiting = slices.DeleteFunc(t.waiting, func(waiting waitingEdge) bool { return waiting.edge == e })
	if recheck.Pending() {
		t.waiting = append(t.waiting, waitingEdge{e, recheck})
		// A fixed order settles ties, however much history the tracker was given.
		slices.SortFunc(t.waiting, func(a, b waitingEdge) int { return compareEdges(a.edge, b.edge) })
	}
}

// takeReadings returns the edges that the moment has an entry for, which no longer wait on an earlier one.
func (t *thresholdTracker) takeReadings(m *Moment) []edge {
	edges := make([]edge, 0, 2*len(m.Readings))
	for i, reading := range m.Readings {
		definition := m.Policy.Catalogue.Definition(reading.Measure)
		isRepeat := i > 0 && m.Readings[i-1].Measure == reading.Measure
		if isRepeat || definition.Kind != clinical.Quantity || definition.IsOfGCS() {
			continue
		}
		t.watch(definition).take(m.furthestEntry(clinical.Low, reading.Measure), m.furthestEntry(clinical.High, reading.Measure), m.Policy)
		edges = append(edges, edge{definition, clinical.Low}, edge{definition, clinical.High})
	}
	if coma := assessGCS(m); coma.total != nil {
		definition := m.Policy.Catalogue.Definition(clinical.GCSTotal)
		t.watch(definition).take(coma.total, nil, m.Policy)
		t.comaReadings = coma.readings
		edges = append(edges, edge{definition, clinical.Low})
	}
	for _, e := range edges {
		t.wait(e, Recheck{})
	}
	return edges
}

func (w *measureWatch) take(lowest, highest *clinical.Reading, policy *Policy) {
	areAlike := w.low == w.high && lowest == highest
	w.low = w.low.with(lowest, policy)
	if areAlike {
		w.high = w.low
		return
	}
	w.high = w.high.with(highest, policy)
}

// edgesToJudgeAgain have a value that has now lasted, or limits that have just changed. A new ward judges them all, as it may page for others.
func (t *thresholdTracker) edgesToJudgeAgain(m *Moment) (edges []edge) {
	for _, waiting := range t.waiting {
		if waiting.recheck.DueBy(m.At) {
			edges = append(edges, waiting.edge)
		}
	}
	justBefore := m.At.Add(-time.Nanosecond)
	for _, watch := range t.watches {
		measure := watch.definition.Measure
		before := m.Policy.limitsAt(measure, m.Patient.SituationAt(justBefore), &m.Before, justBefore)
		now := m.Policy.limitsAt(measure, m.Situation, &m.Settings, m.At)
		for _, side := range []clinical.Side{clinical.Low, clinical.High} {
			if m.changesWard || !before.SameOn(side, now) {
				edges = append(edges, edge{watch.definition, side})
			}
		}
	}
	return edges
}

func (t *thresholdTracker) judge(m *Moment, e edge) (finding clinical.Finding, hasValue bool) {
	recent := t.watch(e.Definition).on(e.side)
	reading := fresh(recent.latest(), m.At, m.Policy.lasts(e.Definition))
	if reading == nil {
		return finding, false
	}
	limits := m.Policy.limitsAt(e.Measure, m.Situation, &m.Settings, m.At)
	bounds := limits.Outward(e.side)
	grade, recheck := sustainedGrade(recent, m.At, m.Policy, func(r *clinical.Reading) int { return limits.Grade(e.side, r.Amount()) })
	t.wait(e, recheck)

	finding = clinical.Finding{
		Rule: e.ThresholdRule(e.side), At: m.At, Level: grade, Step: 1,
		Conclusive: reading.Verified(), Borderline: !e.Lab && isInDeadband(reading, bounds), Readings: []*clinical.Reading{reading},
	}
	if e.Measure == clinical.GCSTotal {
		finding.Readings = t.comaReadings
	}
	if grade == 0 {
		return finding, true
	}
	value, limit := reading.DisplayPast(*bounds[grade-1], e.side)
	finding.Summary = fmt.Sprintf("%s %s is %s (%s limit: %s)", e.Label, value, e.side, gradeNames[grade], limit)
	finding.Severity = clinical.Warning
	finding.Response = "Check the value and review the patient."
	if grade >= clinical.CriticalGrade {
		finding.Severity = clinical.Critical
		finding.Response = "Assess the patient now."
		finding.AlwaysNews = e.Lab && reading.At.Equal(m.At)
	}
	return finding, true
}

// isInDeadband reports whether a vital sign is nearer its critical limit than its warning limit.
// It has not recovered there, and to ease its alert would only have the next wobble page again.
func isInDeadband(reading *clinical.Reading, bounds [3]*clinical.Bound) bool {
	warning, critical := bounds[clinical.WarningGrade-1], bounds[clinical.CriticalGrade-1]
	if !warning.Active() || !critical.Active() {
		return false
	}
	value := reading.Amount()
	isPastWarning := clinical.Compare(value, warning.Edge) == clinical.Compare(critical.Edge, warning.Edge)
	return isPastWarning && value.Sub(critical.Edge).Abs().LessThan(value.Sub(warning.Edge).Abs())
}

// sustainedGrade lets an extreme value count sooner than the others.
func sustainedGrade(recent series, at time.Time, policy *Policy, gradeOf grader) (int, Recheck) {
	if gradeOf(recent.latest()) == 0 {
		return 0, Recheck{}
	}
	if recent.sustained(policy.SustainExtreme, at, policy, gradeOf) == clinical.ExtremeGrade {
		return clinical.ExtremeGrade, Recheck{}
	}
	grade := recent.sustained(policy.Sustain, at, policy, gradeOf)
	usual := recent.recheck(policy.Sustain, grade, policy, gradeOf)
	extreme := recent.recheck(policy.SustainExtreme, clinical.ExtremeGrade-1, policy, gradeOf)
	return grade, sooner(usual, extreme)
}

func (p *Policy) limitsAt(measure clinical.Measure, situation clinical.Situation, settings *clinical.Settings, at time.Time) clinical.Limits {
	limits := p.LimitsFor(measure, situation)
	if own, set := settings.Thresholds[measure]; set && at.Before(own.Until) {
		return limits.With(own.Limits)
	}
	return limits
}

// LimitsFor gives the hospital's thresholds, which hold for a patient who has none of their own.
func (p *Policy) LimitsFor(measure clinical.Measure, situation clinical.Situation) clinical.Limits {
	limits := p.Thresholds[measure]
	if measure == clinical.SpO2 && situation.SpO2Scale == clinical.Scale2 {
		limits = p.SpO2Scale2Limits
	}
	switch situation.Population() {
	case clinical.Children:
		if forChildren, differs := p.ChildThresholds[measure]; differs {
			return forChildren
		}
	case clinical.MaternityPatients:
		return limits.With(p.MaternityThresholds[measure])
	}
	return limits
}
