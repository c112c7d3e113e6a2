package rules

import (
	"fmt"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/vigil-health/vigil/internal/clinical"
)

// Trends watches rates of change.
func Trends(policy *Policy) Scorer {
	spans := policy.spans()
	trends := spans.Trends
	reads := Lookback{}.
		including(vitalsLookback(spans), max(trends.DriftWindow, trends.PreviousSet)).
		including(lookback(trends.GCSFallWindow, gcsMeasures...), comaSpan).
		including(Lookback{
			clinical.SystolicBP: day + spans.Freshness, clinical.Haemoglobin: day, clinical.Platelets: plateletWindow, clinical.Lactate: lactateLatest,
			clinical.Creatinine: kidneyWindow, clinical.Dialysis: kidneyWindow, clinical.UrineOutput: urineLookback, clinical.Weight: weightLasts,
		}, 0)
	return Scorer{Name: TrendScorer, Policy: policy, Lookback: reads, Start: func() Tracker { return &trendTracker{} }}
}

const driftCount = 4

func (t *TrendPolicy) driftRules() [driftCount]driftRule {
	return [driftCount]driftRule{
		{clinical.RulePulseDrift, clinical.HeartRate, clinical.High, t.PulseRise},
		{clinical.RuleRespirationDrift, clinical.RespiratoryRate, clinical.High, t.RespirationRise},
		{clinical.RuleSpO2Drift, clinical.SpO2, clinical.Low, t.SpO2Fall},
		{clinical.RuleTemperatureDrift, clinical.Temperature, clinical.High, t.TemperatureRise.By},
	}
}

type trendTracker struct {
	drifts      [driftCount]drift
	score       scoreDrift
	oxygen      oxygenRise
	circulation circulationWatch
	falls       fallWatch
	kidneys     kidneyWatch
}

func (t *trendTracker) Clone() Tracker {
	clone := *t
	clone.score.vitals = t.score.vitals.clone()
	clone.kidneys.urine = t.kidneys.urine.clone()
	return &clone
}

func (t *trendTracker) Observe(moment Moment) Assessment {
	m := &moment
	found := findings{at: m.At, all: make([]clinical.Finding, 0, len(m.Readings)+1)}
	driftRules := m.Policy.Trends.driftRules()
	for i := range t.drifts {
		t.drifts[i].observe(m, &driftRules[i], m.Policy, &found)
	}
	t.score.observe(m, m.Policy, &found)
	t.oxygen.observe(m, m.Policy, &found)
	recheck := t.circulation.observe(m, m.Policy, &found)
	t.falls.observe(m, m.Policy, &found)
	t.kidneys.observe(m, &found)
	return Assessment{At: m.At, Findings: found.all, Recheck: recheck}
}

// findings collects one moment's.
type findings struct {
	at  time.Time
	all []clinical.Finding
}

// add records a rule as normal, and returns it to be raised. The first reading is the moment's own.
func (f *findings) add(rule clinical.Rule, readings ...*clinical.Reading) *clinical.Finding {
	f.all = append(f.all, clinical.Finding{Rule: rule, At: f.at, Readings: readings, Conclusive: allVerified(readings)})
	return &f.all[len(f.all)-1]
}

// raise makes a finding abnormal, against the earlier readings that it was compared with.
func raise(finding *clinical.Finding, severity clinical.Severity, summary, response string, earlier ...*clinical.Reading) {
	finding.Severity = severity
	finding.Summary = summary
	finding.Response = response
	for _, reading := range earlier {
		if !slices.Contains(finding.Readings, reading) {
			finding.Readings = append(slices.Clip(finding.Readings), reading)
		}
	}
}

func describeChange(from, to *clinical.Reading) string {
	verb := "rose"
	if to.Amount().LessThan(from.Amount()) {
		verb = "fell"
	}
	return fmt.Sprintf("%s %s from %s to %s in %s", to.Measure.Definition().Label, verb, from.Display(), to.Display(), DescribeSpan(to.At.Sub(from.At)))
}

// DescribeSpan gives a length of time as a summary says it.
func DescribeSpan(span time.Duration) string {
	if span < time.Minute {
		return "under a minute"
	}
	if span < 2*time.Hour {
		return fmt.Sprintf("%.0f min", span.Minutes())
	}
	return fmt.Sprintf("%.0f h", span.Hours())
}

const driftResponse = "Review the patient: the direction matters even while the values are in range."

// driftRule is about one vital sign moving to its dangerous side.
type driftRule struct {
	name    clinical.Rule
	measure clinical.Measure
	side    clinical.Side
	by      decimal.Decimal
}

func (r *driftRule) isMet(baseline, current *clinical.Reading) bool {
	if r.side == clinical.Low {
		return clinical.CompareRise(current.Amount(), baseline.Amount(), r.by) >= 0
	}
	return clinical.CompareRise(baseline.Amount(), current.Amount(), r.by) >= 0
}

// drift is what a driftRule remembers.
type drift struct {
	recent   series
	best     readings
	previous *clinical.Reading
}

func (d *drift) observe(m *Moment, rule *driftRule, policy *Policy, found *findings) {
	reading := m.furthest(rule.side, rule.measure)
	if reading == nil {
		return
	}
	// A monitor's value must have lasted to count, as the baseline no less than as the change.
	d.recent = d.recent.with(reading, policy)
	current := d.recent.steady(rule.side, m.At, policy)
	if current == nil {
		return
	}
	finding := found.add(rule.name, reading)
	for _, baseline := range []*clinical.Reading{d.best.furthest(policy.Trends.DriftWindow, m.At), fresh(d.previous, m.At, policy.Trends.PreviousSet)} {
		if baseline != nil && rule.isMet(baseline, current) {
			raise(finding, clinical.Warning, describeChange(baseline, current), driftResponse, baseline, current)
			break
		}
	}
	d.previous = d.recent.steady(-rule.side, m.At, policy)
	d.best = d.best.adding(-rule.side, policy.Trends.DriftWindow, m.At, d.previous)
}
