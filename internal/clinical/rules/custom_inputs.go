package rules

import (
	"slices"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/formula"
)

// input is what a custom rule knows of one name at one moment. Numbers are in the hospital's units.
type input struct {
	// now has the latest value, twice unless there were two of one time. It is empty if there is none.
	now formula.Pair
	// span has the least and the most that the value has been in the sustain time, or could be. It is empty if the value counts as it is.
	span     formula.Pair
	readings []*clinical.Reading
	// isUnsettled is true of a monitor's value that has not been watched for long enough. By its recheck it will have been.
	isUnsettled bool
	recheck     Recheck
	// isLowerBound is true of an incomplete score.
	isLowerBound bool
}

func exactly(value any, readings ...*clinical.Reading) input {
	return input{now: formula.Pair{value, value}, readings: readings}
}

func (t *primaryTracker) input(m *Moment, name string) input {
	if i := slices.Index(m.Policy.inputs, clinical.Measure(name)); i >= 0 {
		return t.measureInput(m, clinical.Measure(name), &t.custom.watches[i])
	}
	switch name {
	case adultInput:
		return exactly(m.Situation.Age >= clinical.AdultAge)
	case pregnantInput:
		return exactly(m.Situation.Pregnant)
	case ageInput:
		if m.Patient.BirthDate == nil {
			return input{}
		}
		return exactly(float64(m.Situation.Age))
	default:
		return t.scoreInput(m, clinical.ScoreName(name))
	}
}

// measureInput reads oxygen and consciousness as the scores do, however they were charted.
func (t *primaryTracker) measureInput(m *Moment, measure clinical.Measure, watch *measureWatch) input {
	v := &t.vitals
	switch {
	case measure == clinical.OnOxygen:
		if entries := slices.Collect(v.oxygen.values(m.At, m.Policy)); len(entries) > 0 {
			return exactly(v.oxygen.isOn(m.At, m.Policy), entries...)
		}
		return input{}
	case measure == clinical.ACVPU && v.comaStandsIn(m.At, m.Policy):
		return exactly(string(v.coma.latest.asACVPU()), v.coma.latest.readings...)
	case measure == clinical.GCSTotal:
		if v.coma.total(m.At, m.Policy.Freshness) != nil {
			return exactly(float64(v.coma.latest.points()), v.coma.latest.readings...)
		}
		return input{}
	case slices.Contains(clinical.OxygenMeasures[:], measure):
		return v.oxygenInput(m, watch)
	}
	return watch.input(m)
}

// oxygenInput knows that a patient who has gone back to air has no flow.
func (v *vitals) oxygenInput(m *Moment, watch *measureWatch) input {
	entries := slices.Collect(v.oxygen.values(m.At, m.Policy))
	if latest := watch.high.latest(); latest != nil && slices.Contains(entries, latest) {
		return exactly(valueOf(latest, watch.definition), latest)
	}
	if len(entries) == 0 || v.oxygen.isOn(m.At, m.Policy) {
		return input{}
	}
	onAir := clinical.Reading{}
	switch watch.definition.Measure {
	case clinical.OxygenDevice:
		onAir.Value.Code = clinical.Air
	case clinical.FiO2:
		onAir.Value.Number = roomAir
	}
	return exactly(valueOf(&onAir, watch.definition), entries...)
}

func (w *measureWatch) input(m *Moment) input {
	lowest := m.Policy.stillGood(w.low.latest(), m.At)
	highest := m.Policy.stillGood(w.high.latest(), m.At)
	if lowest == nil || highest == nil {
		return input{}
	}
	in := exactly(valueOf(lowest, w.definition), lowest)
	if highest != lowest {
		in.now[1] = valueOf(highest, w.definition)
		in.readings = append(in.readings, highest)
	}
	if !w.low.mustLast(m.Policy) {
		return in
	}
	if settlesAt := lowest.At.Add(m.Policy.Sustain); settlesAt.After(m.At) {
		in.recheck = Recheck{At: settlesAt, NextValueWithin: w.low.nextValueWithin(m.Policy)}
	}
	least := w.low.steady(clinical.High, m.At, m.Policy)
	most := w.high.steady(clinical.Low, m.At, m.Policy)
	in.isUnsettled = least == nil || most == nil
	if !in.isUnsettled {
		in.span = formula.Pair{valueOf(least, w.definition), valueOf(most, w.definition)}
	}
	return in
}

func valueOf(reading *clinical.Reading, definition *clinical.Definition) any {
	switch {
	case definition.Kind == clinical.YesNo:
		return reading.Value.Code == clinical.Yes
	case !definition.HasNumbers():
		return string(reading.Value.Code)
	default:
		return definition.ShownAmount(reading)
	}
}

// highestScore stands for whatever the missing parts of a score could make it.
const highestScore = 1000.0

// scoreInput is empty unless the score is kept for the patient. It leaves out a monitor's values that have not lasted.
func (t *primaryTracker) scoreInput(m *Moment, name clinical.ScoreName) input {
	var sums tableTally
	if m.table.Name == name {
		sums = t.vitals.tally(m, m.Policy)
	}
	for i, table := range m.Policy.Beside {
		if table.Name == name && table.For == m.Situation.Population() {
			sums = t.beside[i].tally(m.under(table), m.Policy)
		}
	}
	if len(sums.readings) == 0 {
		return input{}
	}
	in := exactly(float64(sums.sustainedTotal), sums.readings...)
	if !sums.complete {
		in.isLowerBound = true
		in.span = formula.Pair{in.now[0], highestScore}
	}
	return in
}
