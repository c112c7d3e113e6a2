package rules

import (
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
)

const (
	gcsFallCritical = 3
	plateletWindow  = 3 * day
	// A lactate is compared with the latest from this long before.
	lactateEarliest, lactateLatest = 2 * time.Hour, 4 * time.Hour
)

var (
	raisedLactate = clinical.Number("2")
	barelyCleared = clinical.Number("0.9")
)

// fallWatch looks for what has fallen too far, and for a lactate that has not fallen far enough.
type fallWatch struct {
	coma                   frontier[comaAssessment]
	platelets, haemoglobin readings
	// lactates is never changed in place.
	lactates []*clinical.Reading
}

func (w *fallWatch) observe(m *Moment, policy *Policy, found *findings) {
	if coma := assessGCS(m); coma.total != nil {
		w.watchComa(coma, policy.Trends, found)
	}
	if count := m.furthest(clinical.Low, clinical.Platelets); count != nil {
		finding := found.add(clinical.RulePlateletFall, count)
		if peak := w.platelets.furthest(
			plateletWindow,
			m.At,
		); peak != nil && peak.Amount().IsPositive() &&
			count.Amount().Mul(whole(2)).LessThanOrEqual(peak.Amount()) {
			raise(finding, clinical.Warning, describeChange(peak, count), "Consider sepsis, consumption and drugs such as heparin.", peak)
		}
		w.platelets = w.platelets.adding(clinical.High, plateletWindow, m.At, count)
	}
	if level := m.furthest(clinical.Low, clinical.Haemoglobin); level != nil {
		finding := found.add(clinical.RuleHaemoglobinFall, level)
		if peak := w.haemoglobin.furthest(day, m.At); peak != nil && peak.Amount().Sub(level.Amount()).GreaterThanOrEqual(policy.Trends.HaemoglobinFall.By) {
			raise(finding, clinical.Urgent, "Possible bleeding: "+describeChange(peak, level), bleedingResponse, peak)
		}
		w.haemoglobin = w.haemoglobin.adding(clinical.High, day, m.At, level)
	}
	if lactate := m.furthest(clinical.High, clinical.Lactate); lactate != nil {
		w.watchLactate(lactate, found)
	}
}

func (w *fallWatch) watchComa(coma comaAssessment, policy TrendPolicy, found *findings) {
	finding := found.add(clinical.RuleGCSFall, coma.readings...)
	if earlier := w.coma.within(policy.GCSFallWindow, found.at); len(earlier) > 0 {
		best := earlier[0].from
		finding.Level = best.points() - coma.points()
		finding.Step = gcsFallCritical
		if finding.Level >= gcsFallCritical {
			raise(finding, clinical.Critical, describeChange(best.total, coma.total), "Assess the patient now: airway, pupils and glucose.", best.readings...)
		} else if finding.Level >= policy.GCSFallWarning {
			raise(
				finding,
				clinical.Warning,
				describeChange(best.total, coma.total),
				"Repeat the neurological observations and review the patient.",
				best.readings...)
		}
	}
	w.coma = w.coma.with(clinical.High, policy.GCSFallWindow, mark[comaAssessment]{found.at, coma.total.Amount(), coma})
}

func (w *fallWatch) watchLactate(lactate *clinical.Reading, found *findings) {
	for len(w.lactates) > 0 && lactate.At.Sub(w.lactates[0].At) > lactateLatest {
		w.lactates = w.lactates[1:]
	}
	raised := lactate.Amount().GreaterThan(raisedLactate)
	finding := found.add(clinical.RuleLactateNotClearing, lactate)
	finding.Conclusive = !raised
	for _, earlier := range slices.Backward(w.lactates) {
		if lactate.At.Sub(earlier.At) < lactateEarliest {
			continue
		}
		before, now, _ := inCommonUnit(earlier, lactate)
		if raised && earlier.Amount().GreaterThan(raisedLactate) && now.GreaterThanOrEqual(before.Mul(barelyCleared)) {
			summary := "Lactate is not clearing: " + earlier.Display() + ", then " + lactate.Display() + " after " + DescribeSpan(lactate.At.Sub(earlier.At))
			raise(finding, clinical.Urgent, summary, "Reassess perfusion and the response to treatment.", earlier)
		}
		break
	}
	w.lactates = extended(w.lactates, lactate)
}
