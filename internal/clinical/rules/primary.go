package rules

import (
	"fmt"
	"strings"

	"github.com/vigil-health/vigil/internal/clinical"
)

// Primary keeps each patient's primary score, and runs the hospital's own scores and rules, which may rest on it.
func Primary(policy *Policy) Scorer {
	spans := policy.spans()
	reads := vitalsLookback(spans)
	for _, measure := range policy.inputs {
		reads[measure] = max(reads[measure], spans.seriesLookback(), spans.lasts(policy.Catalogue.Definition(measure)))
	}
	start := func() Tracker { return &primaryTracker{} }
	return Scorer{Name: PrimaryScorer, Policy: policy, Scores: tableNames(policy.Catalogue), Lookback: reads, Start: start}
}

type primaryTracker struct {
	vitals vitals
	// beside has the vitals of each of the policy's Beside, since two tables may differ on which of two values is the worse.
	beside []vitals
	custom customWatch
}

func (t *primaryTracker) Clone() Tracker {
	clone := &primaryTracker{vitals: t.vitals.clone(), custom: t.custom.clone()}
	for i := range t.beside {
		clone.beside = append(clone.beside, t.beside[i].clone())
	}
	return clone
}

func (t *primaryTracker) Observe(moment Moment) Assessment {
	m := &moment
	assessment := t.observePrimary(m)
	t.observeBeside(m, &assessment)
	t.observeCustom(m, &assessment)
	noteOrder(m, &assessment)
	return assessment
}

func (t *primaryTracker) observePrimary(m *Moment) Assessment {
	changed := t.vitals.observe(m, m.Policy)
	sums := t.vitals.tally(m, m.Policy)
	unmeasurable, recheck := t.findUnmeasurable(m)
	assessment := Assessment{At: m.At, Recheck: sooner(sums.recheck, recheck)}
	// A hospital's own table may lack the signs of life.
	if m.table.Own && !changed && !m.Rechecks && m.has(signsOfLifeReads) {
		assessment.Findings = append(assessment.Findings, unmeasurable)
	}
	if !changed && !m.Rechecks {
		return assessment
	}
	result := t.vitals.writeOut(m, sums.tally, m.Policy)
	if result.score != nil {
		assessment.Findings = primaryFindings(m, result)
	}
	if result.score != nil || len(unmeasurable.Readings) > 0 {
		assessment.Findings = append(assessment.Findings, unmeasurable)
	}
	if changed {
		assessment.Score = result.score
		assessment.Round = t.round(m, result.table)
	}
	assessment.Due = due(m, result, assessment)
	return assessment
}

// observeBeside lets a score that is not the primary one raise its alert, and bring observations forward.
func (t *primaryTracker) observeBeside(moment *Moment, assessment *Assessment) {
	if t.beside == nil && len(moment.Policy.Beside) > 0 {
		t.beside = make([]vitals, len(moment.Policy.Beside))
	}
	for i, table := range moment.Policy.Beside {
		m := moment.under(table)
		changed := t.beside[i].observe(m, m.Policy)
		if table.For != m.Situation.Population() {
			continue
		}
		sums := t.beside[i].tally(m, m.Policy)
		assessment.Recheck = sooner(assessment.Recheck, sums.recheck)
		if !changed && !m.Rechecks || len(sums.readings) == 0 {
			continue
		}
		result := t.beside[i].writeOut(m, sums.tally, m.Policy)
		if changed {
			assessment.Beside = append(assessment.Beside, result.score)
		}
		finding := findingOf(result, m.Policy)
		assessment.Findings = append(assessment.Findings, finding)
		switch intervals := result.sustained.Intervals; {
		case len(intervals) == 0:
		case assessment.Due != nil:
			assessment.Due.Intervals = append(assessment.Due.Intervals, intervals...)
		case hasSayInDueTime(m, Assessment{Score: result.score, Findings: []clinical.Finding{finding}}):
			assessment.Due = &Due{Intervals: intervals}
		}
	}
}

// under is the moment as another table sees it.
func (m *Moment) under(table *clinical.ScoreTable) *Moment {
	other := *m
	other.table = table
	return &other
}

// primaryFindings has the score's own, and finds nothing under the others, so that an alert from before a change of score can end.
func primaryFindings(m *Moment, result tableScore) []clinical.Finding {
	own := findingOf(result, m.Policy)
	findings := make([]clinical.Finding, 0, len(m.Policy.primaries)+1)
	findings = append(findings, own)
	findNothing := func(rule clinical.Rule) {
		findings = append(findings, clinical.Finding{Rule: rule, At: own.At, Conclusive: own.Conclusive, Readings: own.Readings, Score: own.Score})
	}
	for _, rule := range m.Policy.primaries {
		if rule != own.Rule {
			findNothing(rule)
		}
	}
	for _, table := range m.Policy.Beside {
		if table.For != m.Situation.Population() {
			findNothing(table.Rule())
		}
	}
	return findings
}

func findingOf(result tableScore, policy *Policy) clinical.Finding {
	score, verdict := result.score, result.sustained
	finding := clinical.Finding{
		Rule: result.table.Rule(), At: score.At, Severity: verdict.Severity, Level: result.sustainedTotal, Step: policy.ScoreWorseBy,
		Conclusive: score.Complete && allVerified(result.readings), Readings: result.readings, Score: score,
	}
	if !score.Complete {
		// A lower bound that is one point short may well be no better.
		levels := result.table.PagingLevels()
		finding.Borderline = len(levels) > 0 && result.sustainedTotal+1 == levels[0].From
	}
	if finding.Severity != clinical.Normal {
		finding.Summary = summarise(result)
		finding.Response = verdict.Response
	}
	return finding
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

var signsOfLifeReads = lookback(0, signsOfLife...)

const unmeasurableIsUrgentAt = 2

func (t *primaryTracker) findUnmeasurable(m *Moment) (clinical.Finding, Recheck) {
	var absences []*clinical.Reading
	values := make([]*clinical.Reading, 0, len(signsOfLife))
	var recheck Recheck
	for _, measure := range signsOfLife {
		recent := t.vitals.of(measure).recent
		absence, waiting := recent.unmeasurable(m.At, m.Policy)
		recheck = sooner(recheck, waiting)
		if absence != nil {
			absences = append(absences, absence)
		}
		if value := fresh(recent.latest(), m.At, m.Policy.Freshness); value != nil {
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
