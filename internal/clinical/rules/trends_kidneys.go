package rules

import (
	"fmt"
	"time"

	"github.com/shopspring/decimal"

	"github.com/vigil-health/vigil/internal/clinical"
)

const (
	kidneyWindow    = 7 * day
	acuteRiseWindow = 2 * day
	weightLasts     = 365 * day
	highestKDIGO    = 3
	kidneysResponse = "Review fluids, drugs and obstruction; at stage 2 or 3, within 6 hours."
)

// KDIGO's limits. 26.5 µmol/L is its own figure, and a hair under 0.3 mg/dL.
var (
	acuteRise, acuteRiseSI = clinical.Number("0.3"), clinical.Number("26.5")
	stageThreeCreatinine   = clinical.Number("4.0")
	stageMultiples         = [highestKDIGO]decimal.Decimal{clinical.Number("1.5"), clinical.Number("2"), clinical.Number("3")}

	// urineStages are from the most severe. A rate of 0 stands for anuria.
	urineStages = []struct {
		stage  int
		length time.Duration
		under  decimal.Decimal
	}{
		{3, day, clinical.Number("0.3")},
		{3, 12 * time.Hour, decimal.Zero},
		{2, 12 * time.Hour, clinical.Number("0.5")},
		{1, 6 * time.Hour, clinical.Number("0.5")},
	}
)

// kidneyWatch stages acute kidney injury. Creatinine and urine are separate
// rules, so that a normal result of one cannot resolve an alert about the other.
type kidneyWatch struct {
	creatinine       readings
	dialysis, weight *clinical.Reading
	urine            urineChart
}

func (w *kidneyWatch) observe(m *Moment, found *findings) {
	wasOnDialysis := isYes(w.dialysis, m.At, kidneyWindow)
	w.dialysis = m.flag(clinical.Dialysis, w.dialysis)
	if !wasOnDialysis && isYes(w.dialysis, m.At, 0) {
		stage(found.add(clinical.RuleAKI, w.dialysis), highestKDIGO, "dialysis started")
	}
	if creatinine := m.furthest(clinical.High, clinical.Creatinine); creatinine != nil {
		finding := found.add(clinical.RuleAKI, creatinine)
		// Dialysis lowers creatinine, whatever the kidneys are doing.
		finding.Conclusive = !isYes(w.dialysis, m.At, kidneyWindow)
		w.stageCreatinine(creatinine, finding)
		w.creatinine = w.creatinine.adding(clinical.Low, kidneyWindow, m.At, creatinine)
	}
	if weight := m.furthest(clinical.High, clinical.Weight); weight != nil && (m.isOfAChild() || weight.IsAdultWeight()) {
		w.weight = weight
	}
	var charted bool
	w.urine, charted = w.urine.with(m)
	if charted {
		w.stageUrine(found.add(clinical.RuleAKIUrine, w.urine.newest()))
	}
}

func stage(finding *clinical.Finding, number int, because string, earlier ...*clinical.Reading) {
	severity := clinical.Urgent
	if number == 1 {
		severity = clinical.Warning
	}
	finding.Level = number
	finding.Step = 1
	raise(finding, severity, fmt.Sprintf("Acute kidney injury, KDIGO stage %d: %s", number, because), kidneysResponse, earlier...)
}

// inCommonUnit avoids the rounding of a conversion when both were reported in one unit.
func inCommonUnit(earlier, later *clinical.Reading) (before, now decimal.Decimal, unit clinical.Unit) {
	before, unit = earlier.AsReported()
	now, laterUnit := later.AsReported()
	if unit == laterUnit {
		return before, now, unit
	}
	return earlier.Amount(), later.Amount(), later.Unit()
}

func (w *kidneyWatch) stageCreatinine(creatinine *clinical.Reading, finding *clinical.Finding) {
	number, baseline := 0, w.creatinine.furthest(kidneyWindow, creatinine.At)
	if baseline == nil {
		return
	}
	before, now, _ := inCommonUnit(baseline, creatinine)
	for i, multiple := range stageMultiples {
		if now.GreaterThanOrEqual(before.Mul(multiple)) {
			number = i + 1
		}
	}
	if recent := w.creatinine.furthest(acuteRiseWindow, creatinine.At); number == 0 && recent != nil {
		before, now, unit := inCommonUnit(recent, creatinine)
		if rise := now.Sub(before); unit == clinical.MicromolePerLitre && rise.GreaterThanOrEqual(acuteRiseSI) ||
			unit != clinical.MicromolePerLitre && rise.GreaterThanOrEqual(acuteRise) {
			number = 1
			baseline = recent
		}
	}
	if number > 0 && creatinine.Amount().GreaterThanOrEqual(stageThreeCreatinine) {
		number = highestKDIGO
	}
	if number > 0 {
		stage(finding, number, describeChange(baseline, creatinine), baseline)
	}
}

func (w *kidneyWatch) stageUrine(finding *clinical.Finding) {
	weight := fresh(w.weight, finding.At, weightLasts)
	_, covered := w.urine.last(urineStages[len(urineStages)-1].length)
	finding.Conclusive = finding.Conclusive && covered && weight != nil
	for _, rule := range urineStages {
		window, covered := w.urine.last(rule.length)
		switch {
		case !covered:
		case rule.under.IsZero() && window.volume.IsZero():
			stage(finding, rule.stage, "no urine for "+DescribeSpan(window.length))
			window.citeIn(finding)
			return
		case weight != nil && window.per(time.Hour).LessThan(rule.under.Mul(weight.Amount())):
			rate := window.per(time.Hour).Div(weight.Amount()).Truncate(2)
			because := fmt.Sprintf("urine %s mL/kg/h over %s", rate, DescribeSpan(window.length))
			stage(finding, rule.stage, because, weight)
			window.citeIn(finding)
			return
		}
	}
}
