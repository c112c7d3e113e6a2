package rules

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
)

// resultLasts is how long a laboratory result is taken to describe the patient.
const resultLasts = day

// Thresholds judges each value alone against the hospital's limits, or the patient's own.
func Thresholds(policy *Policy) Scorer {
	reads := Lookback{clinical.ACVPU: 0}
	for _, definition := range clinical.Catalogue() {
		// Any quantity can be given limits for one patient.
		if definition.Kind == clinical.Quantity || definition.Kind == clinical.GCSPart {
			reads[definition.Measure] = max(policy.seriesLookback(), policy.lasts(definition.Measure))
		}
	}
	return Scorer{Name: ThresholdScorer, Lookback: reads, Start: func() Tracker {
		return &thresholdTracker{policy: policy, watches: map[edge]edgeWatch{}}
	}}
}

func (p *Policy) lasts(measure clinical.Measure) time.Duration {
	if measure.Definition().Lab {
		return resultLasts
	}
	return p.Freshness
}

// edge is one side of a measure's range.
type edge struct {
	measure clinical.Measure
	side    clinical.Side
}

func compareEdges(a, b edge) int {
	return cmp.Or(cmp.Compare(a.measure, b.measure), cmp.Compare(a.side, b.side))
}

type edgeWatch struct {
	recent series
	// parts are the readings behind a GCS total that was summed.
	parts   []*clinical.Reading
	recheck Recheck
}

type thresholdTracker struct {
	policy  *Policy
	watches map[edge]edgeWatch
}

var gradeNames = map[int]string{clinical.WarningGrade: "warning", clinical.CriticalGrade: "critical", clinical.ExtremeGrade: "extreme"}

func (t *thresholdTracker) Clone() Tracker {
	return &thresholdTracker{policy: t.policy, watches: maps.Clone(t.watches)}
}

func (t *thresholdTracker) Observe(m Moment) Assessment {
	assessment := Assessment{At: m.At}
	edges := t.takeReadings(m)
	if m.Rechecks || m.changesLimits() {
		edges = append(edges, t.edgesToJudgeAgain(m)...)
		slices.SortFunc(edges, compareEdges)
		edges = slices.Compact(edges)
	}
	for _, e := range edges {
		if finding, hasValue := t.judge(m, e); hasValue {
			assessment.Findings = append(assessment.Findings, finding)
		}
	}
	if finding, wasAssessed := judgeConsciousness(m); wasAssessed {
		assessment.Findings = append(assessment.Findings, finding)
	}
	for _, watch := range t.watches {
		assessment.Recheck = sooner(assessment.Recheck, watch.recheck)
	}
	return assessment
}

// takeReadings returns the edges that the moment has an entry for.
func (t *thresholdTracker) takeReadings(m Moment) (edges []edge) {
	take := func(e edge, entry *clinical.Reading, parts []*clinical.Reading) {
		t.watches[e] = edgeWatch{recent: t.watches[e].recent.with(entry, t.policy), parts: parts}
		edges = append(edges, e)
	}
	for i, reading := range m.Readings {
		definition := reading.Measure.Definition()
		isRepeat := i > 0 && m.Readings[i-1].Measure == reading.Measure
		if isRepeat || definition.Kind != clinical.Quantity || definition.Unit == clinical.Points {
			continue
		}
		for _, side := range []clinical.Side{clinical.Low, clinical.High} {
			take(edge{reading.Measure, side}, m.furthestEntry(side, reading.Measure), nil)
		}
	}
	if coma := assessGCS(m); coma.total != nil {
		take(edge{clinical.GCSTotal, clinical.Low}, coma.total, coma.readings)
	}
	return edges
}

// edgesToJudgeAgain have a value that has now lasted, or limits that have just changed.
func (t *thresholdTracker) edgesToJudgeAgain(m Moment) (edges []edge) {
	justBefore := m.At.Add(-time.Nanosecond)
	for e, watch := range t.watches {
		before := t.policy.limitsAt(e.measure, m.Patient.SituationAt(justBefore), m.Before, justBefore)
		now := t.policy.limitsAt(e.measure, m.Situation, m.Settings, m.At)
		if watch.recheck.DueBy(m.At) || !before.SameOn(e.side, now) {
			edges = append(edges, e)
		}
	}
	return edges
}

func (t *thresholdTracker) judge(m Moment, e edge) (finding clinical.Finding, hasValue bool) {
	watch := t.watches[e]
	reading := fresh(watch.recent.latest(), m.At, t.policy.lasts(e.measure))
	if reading == nil {
		return finding, false
	}
	limits := t.policy.limitsAt(e.measure, m.Situation, m.Settings, m.At)
	bounds := limits.Outward(e.side)
	grade, recheck := t.sustainedGrade(watch.recent, m.At, func(r *clinical.Reading) int { return limits.Grade(e.side, r.Amount()) })
	watch.recheck = recheck
	t.watches[e] = watch

	finding = clinical.Finding{
		Rule: clinical.ThresholdRule(e.measure, e.side), At: m.At, Level: grade, Step: 1,
		Conclusive: reading.Verified(), Borderline: isInDeadband(reading, bounds), Readings: []*clinical.Reading{reading},
	}
	if watch.parts != nil {
		finding.Readings = watch.parts
	}
	if grade == 0 {
		return finding, true
	}
	definition := e.measure.Definition()
	finding.Summary = fmt.Sprintf("%s %s is %s (%s limit: %s)", definition.Label, reading.Display(), e.side, gradeNames[grade], bounds[grade-1])
	finding.Severity = clinical.Warning
	finding.Response = "Check the value and review the patient."
	if grade >= clinical.CriticalGrade {
		finding.Severity = clinical.Critical
		finding.Response = "Assess the patient now."
		finding.AlwaysNews = definition.Lab && reading.At.Equal(m.At)
	}
	return finding, true
}

// isInDeadband reports whether a vital sign is nearer its critical limit than its warning limit.
// It has not recovered there, and to ease its alert would only have the next wobble page again.
func isInDeadband(reading *clinical.Reading, bounds [3]*clinical.Bound) bool {
	warning, critical := bounds[clinical.WarningGrade-1], bounds[clinical.CriticalGrade-1]
	if reading.Measure.Definition().Lab || !warning.Active() || !critical.Active() {
		return false
	}
	value := reading.Amount()
	return value.Sub(critical.Edge).Abs().LessThan(value.Sub(warning.Edge).Abs())
}

// sustainedGrade lets an extreme value count sooner than the others.
func (t *thresholdTracker) sustainedGrade(recent series, at time.Time, gradeOf grader) (int, Recheck) {
	policy := t.policy
	if recent.sustained(policy.SustainExtreme, at, policy, gradeOf) == clinical.ExtremeGrade {
		return clinical.ExtremeGrade, Recheck{}
	}
	grade := recent.sustained(policy.Sustain, at, policy, gradeOf)
	usual := recent.recheck(policy.Sustain, grade, policy, gradeOf)
	extreme := recent.recheck(policy.SustainExtreme, clinical.ExtremeGrade-1, policy, gradeOf)
	return grade, sooner(usual, extreme)
}

func (p *Policy) limitsAt(measure clinical.Measure, situation clinical.Situation, settings clinical.Settings, at time.Time) clinical.Limits {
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
	switch clinical.PrimaryTable(situation).Name {
	case clinical.PEWS:
		if forChildren, differs := p.ChildThresholds[measure]; differs {
			return forChildren
		}
	case clinical.Maternity:
		return limits.With(p.MaternityThresholds[measure])
	}
	return limits
}
