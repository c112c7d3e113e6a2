// Package notation reads a value as wards, laboratories and devices write it: "36,8", "6.8 H", "118/76 (90)", "2L NC", "E2V2M4".
// Every way in reads its values here.
package notation

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/terminology"
)

// Value is what a written value says.
type Value struct {
	// Readings have a measure, a value and a unit, and have yet to pass clinical.Normalize. There is at least one.
	Readings []clinical.RawReading
	// Flag is a mark beside the number, such as HH.
	Flag string
}

// longest is far more than any shorthand needs.
const longest = 200

// Read reads one value. Words that it does not know are passed on as they are, for clinical.Normalize to refuse.
// Numbers is how the sender writes them; its zero value will do for a sender that is not known.
func (n *Numbers) Read(meaning terminology.Meaning, text, unit string) (Value, error) {
	text = cmp.Or(meaning.AnswerTo(text), text)
	unit = cmp.Or(meaning.UnitFor(unit), unit)
	value, err := n.read(meaning, text, unit)
	if err != nil {
		return Value{}, err
	}
	if meaning.Implies != "" && len(value.Readings) == 1 && !isAbsence(value.Readings[0].Value) {
		value.Readings = append(value.Readings, coded(meaning.Implies, clinical.No))
	}
	return value, nil
}

func (n *Numbers) read(meaning terminology.Meaning, text, unit string) (Value, error) {
	measure := meaning.Measure
	isPlain := isDigits(text) || isPlainDecimal(text) && measure.Definition().Kind != clinical.YesNo
	if isPlain && !meaning.IsPair && (measure != clinical.OnOxygen || unit == "") || len(text) > longest {
		return single(measure, text, unit), nil
	}
	text = strings.TrimSpace(Plain(text))
	if absence := terminology.Absence(measure, text); absence != "" {
		return Absent(meaning.Measures(), absence), nil
	}
	switch measure {
	case clinical.SystolicBP, clinical.DiastolicBP:
		return n.pressure(meaning, text, unit)
	case clinical.OnOxygen, clinical.OxygenDevice, clinical.OxygenFlow, clinical.FiO2:
		return n.oxygen(measure, text, unit)
	case clinical.SpO2:
		return n.saturation(text, unit)
	case clinical.Weight:
		return n.weight(text, unit)
	case clinical.GCSTotal:
		return n.comaScale(text, unit)
	case clinical.GCSEye, clinical.GCSVerbal, clinical.GCSMotor:
		return n.comaPart(measure, text, unit)
	case clinical.ACVPU, clinical.RespiratoryDistress:
		return single(measure, grade(measure, text), unit), nil
	case clinical.PainScore:
		return n.quantity(measure, outOfTen.ReplaceAllString(text, ""), unit)
	case clinical.UrineOutput, clinical.UrineOutput24h, clinical.FluidIntake:
		if Fold(text) == "nil" {
			text = "0"
		}
		return n.quantity(measure, text, unit)
	}
	if measure.Definition().Kind == clinical.Choice { // "2+" is no number with a flag
		return single(measure, text, unit), nil
	}
	return n.quantity(measure, text, unit)
}

var outOfTen = regexp.MustCompile(` *(/|out of) *10$`)

// Absent says of some measures that they were refused, or could not be measured.
func Absent(measures []clinical.Measure, absence clinical.Code) Value {
	var value Value
	for _, measure := range measures {
		value.Readings = append(value.Readings, coded(measure, absence))
	}
	return value
}

func isAbsence(value string) bool { return clinical.Value{Code: clinical.Code(value)}.IsAbsent() }

func coded(measure clinical.Measure, code clinical.Code) clinical.RawReading {
	return clinical.RawReading{Measure: string(measure), Value: string(code)}
}

func single(measure clinical.Measure, value, unit string) Value {
	return Value{Readings: []clinical.RawReading{{Measure: string(measure), Value: value, Unit: unit}}}
}

var (
	oxygenMeasures   = []clinical.Measure{clinical.OnOxygen, clinical.OxygenFlow, clinical.FiO2, clinical.OxygenDevice}
	pressureMeasures = []clinical.Measure{clinical.SystolicBP, clinical.DiastolicBP, clinical.MAP}
	comaMeasures     = []clinical.Measure{clinical.GCSTotal, clinical.GCSEye, clinical.GCSVerbal, clinical.GCSMotor}
)

// Reach lists every measure that a value of this one can give. A correction must take back those that it no longer gives.
func Reach(measure clinical.Measure) []clinical.Measure {
	switch {
	case slices.Contains(oxygenMeasures, measure):
		return oxygenMeasures
	case measure == clinical.SpO2:
		return append([]clinical.Measure{measure}, oxygenMeasures...)
	case measure == clinical.SystolicBP, measure == clinical.DiastolicBP:
		return pressureMeasures
	case measure == clinical.GCSTotal:
		return comaMeasures
	default:
		return []clinical.Measure{measure}
	}
}

// Check refuses a mapping that could only fail on every value, or that has an answer which cannot be read.
func Check(mapping terminology.Mapping) error {
	if err := mapping.CheckUnits(); err != nil {
		return err
	}
	meaning := mapping.Meaning()
	unit := cmp.Or(mapping.Unit, string(meaning.Measure.Definition().Unit))
	for _, answer := range slices.Sorted(maps.Keys(mapping.Answers)) {
		value, err := new(Numbers).read(meaning, mapping.Answers[answer], unit)
		if err == nil {
			_, err = Checked(value.Readings)
		}
		if err != nil {
			return fmt.Errorf("the answer %.40q: %w", answer, err)
		}
	}
	return nil
}

// Checked gives the readings before the first that clinical.Normalize refuses, and why it does.
func Checked(rawReadings []clinical.RawReading) ([]clinical.RawReading, error) {
	for i, raw := range rawReadings {
		if _, err := clinical.Normalize(raw); err != nil {
			return rawReadings[:i], err
		}
	}
	return rawReadings, nil
}
