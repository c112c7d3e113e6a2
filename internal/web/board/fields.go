package board

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/vigil-health/vigil/internal/clinical"
)

// field is how a form takes a measure's value. Whatever it sends names its unit, so a change of policy cannot change what was meant.
type field struct{ *clinical.Definition }

// option is one line of a select.
type option struct {
	Value string `json:"value"`
	Label string `json:"label"`
}

// currentMeasures leave out those that the policy no longer has.
func currentMeasures() []*clinical.Definition {
	return slices.DeleteFunc(clinical.InUse().Measures(), func(definition *clinical.Definition) bool { return definition.Retired })
}

func fieldOf(measure clinical.Measure) field { return field{measure.Definition()} }

func fieldsOf(measures []clinical.Measure) (fields []field) {
	for _, measure := range measures {
		fields = append(fields, fieldOf(measure))
	}
	return fields
}

// Name keeps a hospital's measure, such as length, from standing in for a property of the form.
func (f field) Name() string {
	if f.Own {
		return "own:" + string(f.Measure)
	}
	return string(f.Measure)
}

var codeLabels = map[clinical.Measure]map[clinical.Code]string{
	clinical.OnOxygen: {clinical.No: "Air", clinical.Yes: "Oxygen"},
	clinical.ACVPU: {
		clinical.Alert: "Alert", clinical.Confused: "Confusion (new)", clinical.Voice: "Voice", clinical.Pain: "Pain", clinical.Unresponsive: "Unresponsive",
	},
	clinical.OxygenDevice: {clinical.CPAP: "CPAP", clinical.BiPAP: "BiPAP"},
}

// Options are empty for a number.
func (f field) Options() []option { return f.optionsOf(f.Codes()) }

func (f field) optionsOf(codes []clinical.Code) (options []option) {
	for _, code := range codes {
		options = append(options, option{string(code), cmp.Or(codeLabels[f.Measure][code], capital(code.Words()))})
	}
	return options
}

// Offer tells a dialog's script what the value can be, and which unit to start with.
func (f field) Offer(first clinical.Unit) (string, error) {
	var offer struct {
		Codes []option      `json:"codes,omitempty"`
		Units []option      `json:"units,omitempty"`
		Unit  clinical.Unit `json:"unit,omitempty"`
	}
	if f.HasNumbers() {
		offer.Units = f.unitOptions(first)
		offer.Unit = first
	} else {
		offer.Codes = f.optionsOf(slices.Concat(f.Codes(), []clinical.Code{clinical.Refused, clinical.NotMeasurable}))
	}
	encoded, err := json.Marshal(offer)
	return string(encoded), err
}

func (f field) unitOptions(first clinical.Unit) (options []option) {
	for _, unit := range f.Units() {
		switch {
		case unit.Symbol() != "":
			options = append(options, option{string(unit), unit.Symbol()})
		case unit == clinical.Fraction && f.Unit == clinical.Percent:
			options = append(options, option{string(unit), "fraction"})
		case unit == first || unit == f.Unit && first.Symbol() != "":
			options = append(options, option{string(unit), "none"})
		}
	}
	return options
}
