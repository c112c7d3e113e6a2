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
	news2, trends := NEWS2(policy), policy.Trends
	reads := Lookback{}.
		including(news2.Lookback, max(trends.DriftWindow, trends.PreviousSet)).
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
			news2: news2Drift{news2: news2Tracker{policy: policy, reads: news2.Lookback}},
		}
	}}
}

type trendTracker struct {
	policy      *Policy
	drifts      [4]drift
	news2       news2Drift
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
	t.news2.observe(m, t.policy, &found)
	t.circulation.observe(m, t.policy, &found)
	t.falls.observe(m, t.policy, &found)
	t.kidneys.observe(m, &found)
	return Assessment{At: m.At, Findings: found.all}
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
	finding.Severity, finding.Summary, finding.Response = severity, summary, response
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
	return fmt.Sprintf("%s %s from %s to %s in %s", to.Measure.Definition().Label, verb, from.Display(), to.Display(), describeSpan(to.At.Sub(from.At)))
}

func describeSpan(span time.Duration) string {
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
	current := d.recent.steady(d.side, policy.Sustain)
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
	d.previous = d.recent.steady(-d.side, policy.Sustain)
	d.best = d.best.adding(-d.side, policy.Trends.DriftWindow, m.At, d.previous)
}

// news2Drift compares scores only on the parameters that both have, or completing a set would look like a rise.
type news2Drift struct {
	news2    news2Tracker
	previous *news2Result
	// lowest has a frontier for each combination of parameters seen.
	lowest []frontier[*news2Result]
}

func (d *news2Drift) observe(m Moment, policy *Policy, found *findings) {
	result, changed := d.news2.advance(m)
	if !changed || result.score == nil || result.score.Total == nil {
		return
	}
	finding := found.add(clinical.RuleNEWS2Drift, result.readings...)
	finding.Score, finding.Conclusive = result.score, finding.Conclusive && result.score.Complete
	compare := func(earlier *news2Result) {
		if rise := result.riseFrom(earlier); rise >= policy.Trends.NEWS2Rise && finding.Severity == clinical.Normal {
			summary := fmt.Sprintf("NEWS2 rose by %d to %d in %s", rise, result.sustainedTotal, describeSpan(m.At.Sub(earlier.score.At)))
			raise(finding, clinical.Warning, summary, driftResponse, earlier.readings...)
		}
	}
	var lowest []frontier[*news2Result]
	var own frontier[*news2Result]
	for _, f := range d.lowest {
		if f = f.within(policy.Trends.DriftWindow, m.At); len(f) == 0 {
			continue
		}
		if compare(f[0].from); f[0].from.settled == result.settled {
			own = f
		} else {
			lowest = append(lowest, f)
		}
	}
	if d.previous != nil && m.At.Sub(d.previous.score.At) <= policy.Trends.PreviousSet {
		compare(d.previous)
	}
	own = own.with(clinical.Low, policy.Trends.DriftWindow, mark[*news2Result]{m.At, whole(result.sustainedTotal), &result})
	lowest = append(lowest, own)
	d.previous, d.lowest = &result, lowest
}

func (r *news2Result) riseFrom(earlier *news2Result) (rise int) {
	for parameter := range parameterCount {
		if r.settled[parameter] && earlier.settled[parameter] {
			rise += r.sustained[parameter] - earlier.sustained[parameter]
		}
	}
	return rise
}
