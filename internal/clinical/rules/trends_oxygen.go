package rules

import (
	"fmt"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/vigil-health/vigil/internal/clinical"
)

// oxygenRise looks for a growing need for oxygen, which no score shows: 1 and 15 L/min have the same points.
type oxygenRise struct {
	flow, fio2 amountGiven
	// lastHigh is the latest entry that said that the patient needs much oxygen.
	lastHigh *clinical.Reading
}

var (
	highFlow = clinical.Number("10")
	highFiO2 = clinical.Number("60")
	// CPAP counts only after a flow of oxygen, since many patients bring their own for the night.
	highNeedDevices = []clinical.Code{clinical.NonRebreather, clinical.HighFlow, clinical.BiPAP}
)

func isHighNeed(r *clinical.Reading) bool {
	switch r.Measure {
	case clinical.OxygenFlow:
		return r.Amount().GreaterThanOrEqual(highFlow)
	case clinical.FiO2:
		return r.Amount().GreaterThanOrEqual(highFiO2)
	default:
		return r.Value.Code == clinical.CPAP || slices.Contains(highNeedDevices, r.Value.Code)
	}
}

// amountGiven follows a flow or a concentration. Air counts as the least of either.
type amountGiven struct {
	lowest   frontier[*clinical.Reading]
	previous mark[*clinical.Reading]
}

func (w *oxygenRise) observe(m *Moment, policy *Policy, found *findings) {
	flow := m.furthest(clinical.High, clinical.OxygenFlow)
	fio2 := m.furthest(clinical.High, clinical.FiO2)
	device := m.coded(clinical.OxygenDevice, highNeedDevices...)
	if cpap := m.coded(clinical.OxygenDevice, clinical.CPAP); cpap != nil && w.hadOxygenFlow(m.At, policy.Trends) {
		device = cpap
	}
	var air *clinical.Reading
	if therapy := m.worst(gradeOxygen, clinical.OxygenMeasures[:]...); therapy != nil && gradeOxygen(therapy) == 0 {
		air = therapy
	}
	var own []*clinical.Reading
	for _, reading := range []*clinical.Reading{flow, fio2, device, air} {
		if reading != nil && !slices.Contains(own, reading) {
			own = append(own, reading)
		}
	}
	if len(own) == 0 {
		return
	}

	finding := found.add(clinical.RuleOxygenRise, own...)
	trends := policy.Trends
	w.findHighNeed(own, m.At, trends, finding)
	for _, given := range []struct {
		watch   *amountGiven
		reading *clinical.Reading
		inAir   decimal.Decimal
		by      decimal.Decimal
	}{{&w.flow, flow, decimal.Zero, trends.OxygenFlowRise}, {&w.fio2, fio2, roomAir, trends.FiO2Rise}} {
		switch {
		case given.reading != nil:
			now := mark[*clinical.Reading]{m.At, given.reading.Amount(), given.reading}
			given.watch.compare(now, given.by, trends, finding)
			given.watch.add(now, trends)
		case air != nil:
			given.watch.add(mark[*clinical.Reading]{m.At, given.inAir, air}, trends)
		}
	}
}

// findHighNeed catches the rise that has nothing of its own kind to be measured from: to
// another device, from a flow to a concentration, or from before the chart knew of any oxygen.
func (w *oxygenRise) findHighNeed(readings []*clinical.Reading, at time.Time, trends TrendPolicy, finding *clinical.Finding) {
	wasHigh := fresh(w.lastHigh, at, trends.PreviousSet) != nil
	hadFlow := fresh(w.flow.previous.from, at, trends.PreviousSet) != nil
	hadFiO2 := fresh(w.fio2.previous.from, at, trends.PreviousSet) != nil
	for _, reading := range readings {
		if !isHighNeed(reading) {
			continue
		}
		w.lastHigh = reading
		switch {
		case wasHigh:
		case reading.Measure == clinical.OxygenFlow && hadFlow:
		case reading.Measure == clinical.FiO2 && (hadFiO2 || !hadFlow): // a first FiO2 alone is how ventilation starts
		default:
			raise(finding, clinical.Urgent, "Oxygen need is high: "+reading.Display(), oxygenResponse)
			finding.Level = 1
			finding.Step = 1
		}
	}
}

func (w *oxygenRise) hadOxygenFlow(at time.Time, trends TrendPolicy) bool {
	previous := fresh(w.flow.previous.from, at, trends.PreviousSet)
	return previous != nil && gradeOxygen(previous) > 0
}

const oxygenResponse = "Assess the patient's breathing now."

func (a *amountGiven) add(now mark[*clinical.Reading], trends TrendPolicy) {
	a.previous = now
	a.lowest = a.lowest.with(clinical.Low, trends.DriftWindow, now)
}

// compare raises the finding if the amount is up by enough on the lowest of the window, or on the previous set.
func (a *amountGiven) compare(now mark[*clinical.Reading], by decimal.Decimal, trends TrendPolicy, finding *clinical.Finding) {
	var baselines []mark[*clinical.Reading]
	if window := a.lowest.within(trends.DriftWindow, now.at); len(window) > 0 {
		baselines = append(baselines, window[0])
	}
	if fresh(a.previous.from, now.at, trends.PreviousSet) != nil {
		baselines = append(baselines, a.previous)
	}
	for _, baseline := range baselines {
		if now.value.Sub(baseline.value).LessThan(by) {
			continue
		}
		before := baseline.from.Display()
		if gradeOxygen(baseline.from) == 0 {
			before = "air"
		}
		// The level counts whole rises, so that another as large pages again.
		finding.Level = max(finding.Level, int(now.value.Sub(baseline.value).Div(by).IntPart()))
		finding.Step = 1
		summary := fmt.Sprintf("Oxygen need rose from %s to %s in %s", before, now.from.Display(), DescribeSpan(now.at.Sub(baseline.at)))
		raise(finding, clinical.Urgent, summary, oxygenResponse, baseline.from)
		return
	}
}
