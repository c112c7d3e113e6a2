package rules

import (
	"fmt"
	"maps"

	"github.com/vigil-health/vigil/internal/clinical"
)

// Thresholds judges each value alone against the hospital's limits, or the patient's own.
func Thresholds(policy *Policy) Scorer {
	reads := Lookback{}
	for _, definition := range clinical.Catalogue() {
		// Any quantity can be given limits for one patient.
		if definition.Kind == clinical.Quantity || definition.Kind == clinical.GCSPart {
			reads[definition.Measure] = policy.Freshness + policy.Sustain
		}
	}
	return Scorer{Name: ThresholdScorer, Lookback: reads, Start: func() Tracker {
		return &thresholdTracker{policy: policy, recent: map[edge]series{}}
	}}
}

type edge struct {
	measure clinical.Measure
	side    clinical.Side
}

type thresholdTracker struct {
	policy *Policy
	recent map[edge]series
}

// The grades of a value, outward from the normal range.
const (
	warningGrade = iota + 1
	criticalGrade
	extremeGrade
)

func (t *thresholdTracker) Clone() Tracker {
	return &thresholdTracker{policy: t.policy, recent: maps.Clone(t.recent)}
}

func (t *thresholdTracker) Observe(m Moment) Assessment {
	assessment := Assessment{At: m.At}
	for i, reading := range m.Readings {
		measure := reading.Measure
		if i > 0 && m.Readings[i-1].Measure == measure || measure.Definition().Unit == clinical.Points {
			continue
		}
		for _, side := range []clinical.Side{clinical.Low, clinical.High} {
			if furthest := m.furthest(side, measure); furthest != nil {
				assessment.Findings = append(assessment.Findings, t.judge(m, edge{measure, side}, furthest))
			}
		}
	}
	if coma := assessGCS(m); coma.total != nil {
		finding := t.judge(m, edge{clinical.GCSTotal, clinical.Low}, coma.total)
		finding.Readings = coma.readings
		assessment.Findings = append(assessment.Findings, finding)
	}
	return assessment
}

func (t *thresholdTracker) judge(m Moment, e edge, reading *clinical.Reading) clinical.Finding {
	bounds := t.policy.limitsFor(e.measure, m).Outward(e.side)
	gradeOf := func(r *clinical.Reading) (grade int) {
		for i, bound := range bounds {
			if bound.Crossed(e.side, r.Amount()) {
				grade = i + 1
			}
		}
		return grade
	}
	recent := t.recent[e].with(reading, t.policy)
	t.recent[e] = recent
	grade := recent.sustained(t.policy.Sustain, gradeOf)
	if recent.sustained(t.policy.SustainExtreme, gradeOf) == extremeGrade {
		grade = extremeGrade
	}

	finding := clinical.Finding{
		Rule: clinical.ThresholdRule(e.measure, e.side), At: m.At, Level: grade, Step: 1,
		Conclusive: reading.Verified(), Readings: []*clinical.Reading{reading},
	}
	if grade == 0 {
		return finding
	}
	finding.Severity, finding.Response = clinical.Warning, "Check the value and review the patient."
	if grade >= criticalGrade {
		finding.Severity, finding.Response = clinical.Critical, "Assess the patient now."
	}
	limit, _ := bounds[grade-1].MarshalText()
	finding.Summary = fmt.Sprintf("%s %s is %s (%s limit: %s)",
		e.measure.Definition().Label, reading.Display(), e.side, [...]string{"warning", "critical", "extreme"}[grade-1], limit)
	return finding
}

func (p *Policy) limitsFor(measure clinical.Measure, m Moment) clinical.Limits {
	limits := p.HospitalLimits(measure, m.Settings.SpO2Scale)
	if own, set := m.Settings.Thresholds[measure]; set && m.At.Before(own.Until) {
		return limits.With(own.Limits)
	}
	return limits
}

// HospitalLimits are the thresholds of a patient who has none of their own.
func (p *Policy) HospitalLimits(measure clinical.Measure, scale clinical.SpO2Scale) clinical.Limits {
	if measure == clinical.SpO2 && scale == clinical.Scale2 {
		return p.SpO2Scale2Limits
	}
	return p.Thresholds[measure]
}
