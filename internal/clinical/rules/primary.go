package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vigil-health/vigil/internal/clinical"
)

// Primary keeps each patient's primary score: NEWS2, PEWS or the maternity score.
func Primary(policy *Policy) Scorer {
	scorer := Scorer{Name: PrimaryScorer, Lookback: vitalsLookback(policy)}
	for _, table := range slices.Backward(clinical.ScoreTables) {
		scorer.Scores = append(scorer.Scores, table.Name)
	}
	scorer.Start = func() Tracker { return &primaryTracker{policy: policy} }
	return scorer
}

type primaryTracker struct {
	policy *Policy
	vitals vitals
}

func (t *primaryTracker) Clone() Tracker {
	return &primaryTracker{policy: t.policy, vitals: t.vitals.clone()}
}

func (t *primaryTracker) Observe(moment Moment) Assessment {
	m := &moment
	changed := t.vitals.observe(m, t.policy)
	sums := t.vitals.tally(m, t.policy)
	unmeasurable, recheck := t.findUnmeasurable(m)
	assessment := Assessment{At: m.At, Recheck: sooner(sums.recheck, recheck)}
	if !changed && !m.Rechecks {
		return assessment
	}
	result := t.vitals.writeOut(m, sums.tally, t.policy)
	if result.score != nil {
		assessment.Findings = append(t.findings(result), unmeasurable)
	}
	if changed {
		assessment.Score = result.score
		assessment.Round = t.round(m, result.table)
	}
	assessment.Due = due(m, result, assessment)
	return assessment
}

// findings has the score's own, and finds nothing under the others, so that an alert from before a change of score can end.
func (t *primaryTracker) findings(result tableScore) []clinical.Finding {
	score, verdict := result.score, result.sustained
	normal := clinical.Finding{At: score.At, Conclusive: score.Complete && allVerified(result.readings), Readings: result.readings, Score: score}

	own := normal
	own.Rule = result.table.Rule()
	own.Severity = verdict.Severity
	own.Level = result.sustainedTotal
	own.Step = t.policy.ScoreWorseBy
	// A lower bound that is one point short may well be no better.
	own.Borderline = !score.Complete && result.sustainedTotal+1 == result.table.PagingLevels()[0].From
	if own.Severity != clinical.Normal {
		own.Summary = summarise(result)
		own.Response = verdict.Response
	}

	findings := make([]clinical.Finding, 0, len(clinical.ScoreTables)+1)
	findings = append(findings, own)
	for _, other := range clinical.ScoreTables {
		if other != result.table {
			normal.Rule = other.Rule()
			findings = append(findings, normal)
		}
	}
	return findings
}

func summarise(result tableScore) string {
	bound := ""
	if !result.score.Complete || result.sustainedTotal < *result.score.Total {
		bound = "at least "
	}
	summary := fmt.Sprintf("%s %s%d", result.table.Label, bound, result.sustainedTotal)
	// "Low risk" beside a reason for a page would mislead.
	if because := result.sustained.Because; because != "" {
		return summary + ": " + because + nameRed(result)
	}
	return summary + ", " + result.sustained.Risk.Words()
}

// nameRed gives the values that are red, since no other alert may speak of them.
func nameRed(result tableScore) string {
	var values []string
	for _, reading := range result.redValues {
		values = append(values, reading.Measure.Definition().Label+" "+reading.Display())
	}
	if len(values) == 0 {
		return ""
	}
	return " (" + strings.Join(values, ", ") + ")"
}

// signsOfLife are the parameters that a collapse can make impossible to measure.
var signsOfLife = []clinical.Measure{clinical.HeartRate, clinical.SystolicBP, clinical.SpO2, clinical.RespiratoryRate}

const unmeasurableIsUrgentAt = 2

func (t *primaryTracker) findUnmeasurable(m *Moment) (clinical.Finding, Recheck) {
	var absences []*clinical.Reading
	values := make([]*clinical.Reading, 0, len(signsOfLife))
	var recheck Recheck
	for _, measure := range signsOfLife {
		recent := t.vitals.of(measure).recent
		absence, waiting := recent.unmeasurable(m.At, t.policy)
		recheck = sooner(recheck, waiting)
		if absence != nil {
			absences = append(absences, absence)
		}
		if value := fresh(recent.latest(), m.At, t.policy.Freshness); value != nil {
			values = append(values, value)
		}
	}
	finding := clinical.Finding{Rule: clinical.RuleNotMeasurable, At: m.At, Level: len(absences), Step: 1}
	if len(absences) < unmeasurableIsUrgentAt {
		finding.Readings = values
		finding.Conclusive = len(signsOfLife)-len(values) < unmeasurableIsUrgentAt && allVerified(values)
		return finding, recheck
	}
	var labels []string
	for _, absence := range absences {
		labels = append(labels, absence.Measure.Definition().Label)
	}
	finding.Severity = clinical.Urgent
	finding.Readings = absences
	finding.Summary = "Not measurable: " + strings.Join(labels, ", ")
	finding.Response = "Assess the patient now: a collapse can make these impossible to measure."
	return finding, recheck
}
