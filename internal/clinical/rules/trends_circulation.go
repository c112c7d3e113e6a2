package rules

import (
	"fmt"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/vigil-health/vigil/internal/clinical"
)

// baselineSlot is how often a systolic pressure enters the baseline, so that an hour on a monitor cannot outvote a day.
const baselineSlot = 15 * time.Minute

var (
	systolicFallOver = clinical.Number("40")
	// Above shockIndexUpTo, a fast pulse overtakes the pressure in any fever.
	shockIndexUpTo = clinical.Number("110")
	// A healthy index is 0.5 to 0.7, so one just under 1 is no recovery.
	settledShockIndex = clinical.Number("0.9")
)

const bleedingResponse = "Look for bleeding, sepsis or another cause of shock."

// circulationWatch looks for a falling pressure, and for a pulse that has overtaken it.
type circulationWatch struct {
	pulse, systolic series
	// baseline is the last systolic pressure of each slot of the past day. It is never changed in place.
	baseline []*clinical.Reading
}

func (w *circulationWatch) observe(m *Moment, policy *Policy, found *findings) Recheck {
	pulse := m.furthestEntry(clinical.High, clinical.HeartRate)
	systolic := m.furthestEntry(clinical.Low, clinical.SystolicBP)
	w.pulse = w.pulse.with(pulse, policy)
	w.systolic = w.systolic.with(systolic, policy)

	steadySystolic := w.systolic.steady(clinical.Low, m.At, policy)
	if systolic != nil && systolic.Value.IsNumber() {
		w.watchFall(systolic, steadySystolic, found)
	}
	latestPulse := fresh(w.pulse.latest(), m.At, RoundSpan)
	if latestPulse == nil || fresh(w.systolic.latest(), m.At, RoundSpan) == nil || steadySystolic == nil {
		return Recheck{}
	}

	isAbove := func(pulse *clinical.Reading) int { return pointIf(suggestsShock(m, pulse, steadySystolic)) }
	steadyPulse := w.pulse.steady(clinical.High, m.At, policy)
	isShocked := steadyPulse != nil && isAbove(steadyPulse) > 0
	if steadyPulse != nil && (pulse != nil || systolic != nil || m.Rechecks) {
		finding := found.add(clinical.RulePulseAboveSystolic, latestPulse, w.systolic.latest())
		hasSettled := m.isOfAChild() || clinical.Compare(steadyPulse.Amount(), steadySystolic.Amount().Mul(settledShockIndex)) <= 0
		finding.Borderline = !hasSettled
		if isShocked {
			summary := fmt.Sprintf("Shock index above 1: pulse %s is above systolic pressure %s", steadyPulse.Display(), steadySystolic.Display())
			raise(finding, clinical.Urgent, summary, bleedingResponse, steadyPulse, steadySystolic)
			finding.Level = int(steadyPulse.Amount().Div(steadySystolic.Amount()).Shift(1).IntPart())
			finding.Step = worseShockIndexTenths
		}
	}
	return w.pulse.recheck(policy.Sustain, pointIf(isShocked), policy, isAbove)
}

func suggestsShock(m *Moment, pulse, systolic *clinical.Reading) bool {
	switch {
	case m.isOfAChild(): // a child's pulse is usually above their pressure
		return false
	case compareAmounts(pulse, systolic) <= 0 || systolic.Amount().GreaterThan(shockIndexUpTo):
		return false
	default: // in a healthy pregnancy it can be above, with neither scoring
		return pointsIn(m.table, pulse, m.Situation)+pointsIn(m.table, systolic, m.Situation) > 0
	}
}

const worseShockIndexTenths = 3

func (w *circulationWatch) watchFall(systolic, steady *clinical.Reading, found *findings) {
	for len(w.baseline) > 0 && systolic.At.Sub(w.baseline[0].At) > day {
		w.baseline = w.baseline[1:]
	}
	if steady != nil {
		finding := found.add(clinical.RuleSystolicFall, systolic)
		isFarAbove := func(earlier decimal.Decimal) bool {
			return clinical.CompareRise(steady.Amount(), earlier, systolicFallOver) > 0
		}
		// The median is not worth finding unless something is that high.
		if len(w.baseline) > 0 && isFarAbove(slices.MaxFunc(w.baseline, compareAmounts).Amount()) {
			if usual, middle := median(w.baseline); isFarAbove(usual) {
				summary := fmt.Sprintf("Systolic pressure fell to %s from a 24 h median of %s", steady.Display(), clinical.SystolicBP.Definition().Figure(usual.Round(0)))
				raise(finding, clinical.Urgent, summary, "Assess for shock.", append(middle, steady)...)
			}
		}
	}
	kept := w.baseline
	if last := len(kept) - 1; last >= 0 && kept[last].At.Truncate(baselineSlot).Equal(systolic.At.Truncate(baselineSlot)) {
		kept = kept[:last]
	}
	w.baseline = extended(kept, systolic)
}

func median(all []*clinical.Reading) (decimal.Decimal, []*clinical.Reading) {
	sorted := slices.SortedStableFunc(slices.Values(all), compareAmounts)
	lower, upper := sorted[(len(sorted)-1)/2], sorted[len(sorted)/2]
	return decimal.Avg(lower.Amount(), upper.Amount()), []*clinical.Reading{lower, upper}
}
