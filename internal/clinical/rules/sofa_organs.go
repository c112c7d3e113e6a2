package rules

import (
	"cmp"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/vigil-health/vigil/internal/clinical"
)

// How long a charted state lasts if it is not charted again.
const (
	fio2Lasts     = 4 * time.Hour
	supportLasts  = day
	doseLasts     = 12 * time.Hour
	sedationLasts = 3 * day
	// awakeGCSLasts is how long the last GCS before sedation stands in.
	awakeGCSLasts = 3 * day
	// doseCountsAfter is how long a drug must have run at a rate.
	doseCountsAfter = time.Hour
)

var highestUsefulSpO2 = clinical.Number("97")

// organInputs says how far back a reading can affect the organ scores of one moment.
func organInputs(policy *Policy) Lookback {
	return lookback(0, clinical.PaO2, clinical.Platelets, clinical.Bilirubin, clinical.Creatinine, clinical.UrineOutput24h).
		including(lookback(policy.Freshness+policy.Sustain, clinical.MAP, clinical.SystolicBP, clinical.DiastolicBP, clinical.SpO2), 0).
		including(lookback(fio2Lasts, clinical.OxygenMeasures[:]...), 0).
		including(lookback(2*doseLasts+doseCountsAfter, drugs[:]...), 0).
		including(lookback(awakeGCSLasts, gcsMeasures...), comaSpan).
		including(Lookback{clinical.RespiratorySupport: supportLasts, clinical.Sedated: sedationLasts + awakeGCSLasts, clinical.UrineOutput: urineLookback}, 0)
}

// organWatch turns each moment's readings into organ scores, with the context that they need.
type organWatch struct {
	oxygen            *clinical.Reading
	support, sedation *clinical.Reading
	awake             comaWatch
	spo2, pressure    series
	urine             urineChart
	// infusions is nil until a drug has been charted. It is never changed in place.
	infusions *[len(drugs)]infusion
}

// organResults are the laboratory results that score an organ by themselves.
var organResults = []struct {
	organ   int
	measure clinical.Measure
}{{coagulation, clinical.Platelets}, {liver, clinical.Bilirubin}, {kidneys, clinical.Creatinine}}

func (w *organWatch) observe(m *Moment) []organScore {
	scored := slices.Concat(w.lungs(m), w.circulation(m), w.vasopressors(m), w.brain(m), w.urineOutput(m))
	for _, lab := range organResults {
		if result := m.worst(gradeLab, lab.measure); result != nil {
			scored = append(scored, organScore{organ: lab.organ, points: gradeLab(result), readings: []*clinical.Reading{result}})
		}
	}
	return scored
}

// flag prefers yes when a moment has both answers.
func (m *Moment) flag(measure clinical.Measure, previous *clinical.Reading) *clinical.Reading {
	return cmp.Or(m.coded(measure, clinical.Yes), m.coded(measure, clinical.No), previous)
}

func isYes(flag *clinical.Reading, at time.Time, lasts time.Duration) bool {
	return fresh(flag, at, lasts) != nil && flag.Value.Code == clinical.Yes
}

// trackOxygen keeps the latest FiO2, or the latest word that the patient is on air, which is 21%.
func (w *organWatch) trackOxygen(m *Moment) {
	therapy := m.worst(gradeOxygen, clinical.OnOxygen, clinical.OxygenDevice, clinical.OxygenFlow)
	switch fio2 := m.furthest(clinical.High, clinical.FiO2); {
	case fio2 != nil:
		w.oxygen = fio2
	case therapy == nil:
	case gradeOxygen(therapy) == 0:
		w.oxygen = therapy
	case w.oxygen != nil && gradeOxygen(w.oxygen) == 0:
		w.oxygen = nil // no longer on air, and the concentration is unknown
	}
}

func (w *organWatch) lungs(m *Moment) (scored []organScore) {
	w.trackOxygen(m)
	w.support = m.flag(clinical.RespiratorySupport, w.support)
	spo2 := m.furthest(clinical.Low, clinical.SpO2)
	w.spo2 = w.spo2.with(spo2, m.Policy)
	if fresh(w.oxygen, m.At, fio2Lasts) == nil {
		return nil
	}
	fio2, context := roomAir, []*clinical.Reading{w.oxygen}
	if w.oxygen.Measure == clinical.FiO2 {
		fio2 = w.oxygen.Amount()
	}
	supported := isYes(w.support, m.At, supportLasts)
	if supported {
		context = append(context, w.support)
	}
	add := func(organ int, note string, r *clinical.Reading) {
		scored = append(scored, organScore{organ, gradeLungs(r, fio2, supported), note, append([]*clinical.Reading{r}, context...)})
	}
	if pao2 := m.furthest(clinical.Low, clinical.PaO2); pao2 != nil {
		add(lungs, "", pao2)
	}
	if spo2 != nil && clinical.Compare(fio2, roomAir) > 0 {
		if steady := w.spo2.steady(clinical.Low, m.At, m.Policy); steady != nil && steady.Amount().LessThanOrEqual(highestUsefulSpO2) {
			add(lungsEstimated, "estimated from SpO2/FiO2", steady)
		}
	}
	return scored
}

// meanPressure is the moment's lowest MAP or, without one, (systolic + 2 × diastolic) ÷ 3.
func meanPressure(m *Moment) (mean *clinical.Reading, sources []*clinical.Reading) {
	mean = m.furthest(clinical.Low, clinical.MAP)
	if mean != nil {
		return mean, []*clinical.Reading{mean}
	}
	systolic := m.furthest(clinical.Low, clinical.SystolicBP)
	diastolic := m.furthest(clinical.Low, clinical.DiastolicBP)
	if systolic == nil || diastolic == nil || !diastolic.Amount().LessThan(systolic.Amount()) {
		return nil, nil
	}
	const places = 8
	value := decimal.Sum(systolic.Amount(), diastolic.Amount(), diastolic.Amount()).DivRound(whole(3), places)
	mean = &clinical.Reading{Measure: clinical.MAP, At: m.At, Value: clinical.Value{Number: value}, Source: systolic.Source}
	return mean, []*clinical.Reading{systolic, diastolic}
}

func (w *organWatch) circulation(m *Moment) []organScore {
	mean, sources := meanPressure(m)
	if mean == nil {
		return nil
	}
	w.pressure = w.pressure.with(mean, m.Policy)
	steady := w.pressure.steady(clinical.Low, m.At, m.Policy)
	if steady == nil {
		return nil
	}
	s := organScore{organ: circulation, points: pressureScale.points(steady.Amount()), readings: sources}
	if len(sources) > 1 {
		s.note = "MAP calculated from systolic and diastolic"
	}
	if s.points < pressureScale.points(mean.Amount()) {
		s.note = "the low pressure is unverified and not yet sustained"
	}
	return []organScore{s}
}

func isDose(r *clinical.Reading) bool { return slices.Contains(drugs[:], r.Measure) }

func (w *organWatch) vasopressors(m *Moment) (scored []organScore) {
	if slices.ContainsFunc(m.Readings, isDose) {
		w.infusions = copyOf(w.infusions)
	}
	if w.infusions == nil {
		return nil
	}
	for i, drug := range drugs {
		// The hour that has just ended was at the old rate, whatever this moment charts.
		if dose := w.infusions[i].sustainedDose(m.At); dose != nil && dose.Amount().IsPositive() {
			scored = append(scored, organScore{circulation, drugScales[i].points(dose.Amount()), "for at least an hour", []*clinical.Reading{dose}})
		}
		if dose := m.furthest(clinical.High, drug); dose != nil {
			w.infusions[i] = w.infusions[i].with(dose)
		}
	}
	return scored
}

// infusion is a drug's rates over the last hour; each runs until the next. It is never changed in place.
type infusion []*clinical.Reading

func (f infusion) with(dose *clinical.Reading) infusion {
	if len(f) > 0 && dose.At.Sub(f[len(f)-1].At) > doseLasts {
		f = nil
	}
	for len(f) > 1 && dose.At.Sub(f[1].At) >= doseCountsAfter {
		f = f[1:]
	}
	return extended(f, dose)
}

// sustainedDose is the lowest rate of the last hour, or nil if the record does not cover it.
func (f infusion) sustainedDose(at time.Time) *clinical.Reading {
	if len(f) == 0 || at.Sub(f[len(f)-1].At) > doseLasts {
		return nil
	}
	var lowest *clinical.Reading
	for _, dose := range slices.Backward(f) {
		if lowest == nil || compareAmounts(dose, lowest) < 0 {
			lowest = dose
		}
		if at.Sub(dose.At) >= doseCountsAfter {
			return lowest
		}
	}
	return nil
}

func (w *organWatch) brain(m *Moment) []organScore {
	w.sedation = m.flag(clinical.Sedated, w.sedation)
	coma := assessGCS(m)
	if coma.isDisputed {
		coma = coma.atMost()
	}
	sedated := isYes(w.sedation, m.At, sedationLasts)
	note := ""
	switch {
	case coma.total != nil && !sedated:
		w.awake.latest = new(coma)
	case coma.notTestable, sedated && (coma.total != nil || w.sedation.At.Equal(m.At)):
		note = "the last GCS before sedation or an untestable assessment"
	default:
		return nil
	}
	awake := w.awake.total(m.At, awakeGCSLasts)
	if awake == nil {
		return nil
	}
	return []organScore{{brain, comaScale.points(awake.Amount()), note, w.awake.latest.readings}}
}

func (w *organWatch) urineOutput(m *Moment) (scored []organScore) {
	if total := m.furthest(clinical.Low, clinical.UrineOutput24h); total != nil {
		scored = append(scored, organScore{kidneys, urineScale.points(total.Amount()), "", []*clinical.Reading{total}})
	}
	var charted bool
	w.urine, charted = w.urine.with(m)
	if charted {
		if window, covered := w.urine.last(day); covered {
			volume := window.per(day)
			scored = append(scored, organScore{kidneys, urineScale.points(volume), volume.Round(0).String() + " mL of urine in 24 h", window.entries})
		}
	}
	return scored
}
