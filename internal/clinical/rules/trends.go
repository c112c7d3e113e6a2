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
	trends := policy.Trends
	reads := Lookback{}.
		including(vitalsLookback(policy), max(trends.DriftWindow, trends.PreviousSet)).
		including(lookback(trends.GCSFallWindow, gcsMeasures...), 0).
		including(Lookback{
			clinical.SystolicBP: day + policy.Freshness, clinical.Haemoglobin: day, clinical.Platelets: plateletWindow, clinical.Lactate: lactateLatest,
			clinical.Creatinine: kidneyWindow, clinical.Dialysis: kidneyWindow, clinical.UrineOutput: urineLookback, clinical.Weight: weightLasts,
		}, 0)
	return Scorer{Name: TrendScorer, Lookback: reads, Start: func() Tracker {
		return &trendTracker{
			policy: policy,
			drifts: [...]drift{
				{rule: clinical.RulePulseDrift, measure: clinical.HeartRate, side: clinical.High, by: trends.PulseRise},
				{rule: clinical.RuleRespirationDrift, measure: clinical.RespiratoryRate, side: clinical.High, by: trends.RespirationRise},
				{rule: clinical.RuleSpO2Drift, measure: clinical.SpO2, side: clinical.Low, by: trends.SpO2Fall},
				{rule: clinical.RuleTemperatureDrift, measure: clinical.Temperature, side: clinical.High, by: trends.TemperatureRise},
			},
			score: scoreDrift{primary: primaryTracker{policy: policy}},
		}
	}}
}

type trendTracker struct {
	policy      *Policy
	drifts      [4]drift
	score       scoreDrift
	oxygen      oxygenRise
	circulation circulationWatch
	falls       fallWatch
	kidneys     kidneyWatch
}

func (t *trendTracker) Clone() Tracker { return new(*t) }

func (t *trendTracker) Observe(m Moment) Assessment {
	found := findings{at: m.At}
	for i := range t.drifts {
		t.drifts[i].observe(m, t.policy, &found)
	}
	t.score.observe(m, t.policy, &found)
	t.oxygen.observe(m, t.policy, &found)
	recheck := t.circulation.observe(m, t.policy, &found)
	t.falls.observe(m, t.policy, &found)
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

// drift watches one vital sign move to its dangerous side.
type drift struct {
	rule    clinical.Rule
	measure clinical.Measure
	side    clinical.Side
	by      decimal.Decimal

	recent   series
	best     readings
	previous *clinical.Reading
}

func (d *drift) observe(m Moment, policy *Policy, found *findings) {
	reading := m.furthest(d.side, d.measure)
	if reading == nil {
		return
	}
	// A monitor's value must have lasted to count, as the baseline no less than as the change.
	d.recent = d.recent.with(reading, policy)
	current := d.recent.steady(d.side, m.At, policy)
	if current == nil {
		return
	}
	finding := found.add(d.rule, reading)
	for _, baseline := range []*clinical.Reading{d.best.furthest(policy.Trends.DriftWindow, m.At), fresh(d.previous, m.At, policy.Trends.PreviousSet)} {
		if baseline != nil && current.Amount().Sub(baseline.Amount()).Mul(whole(int(d.side))).GreaterThanOrEqual(d.by) {
			raise(finding, clinical.Warning, describeChange(baseline, current), driftResponse, baseline, current)
			break
		}
	}
	d.previous = d.recent.steady(-d.side, m.At, policy)
	d.best = d.best.adding(-d.side, policy.Trends.DriftWindow, m.At, d.previous)
}
