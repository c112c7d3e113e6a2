package terminology

import (
	"fmt"
	"maps"
	"slices"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/problem"
)

// meanings are the built-in ones, and those that the hospital has added.
var meanings = clinical.Derive(func(catalogue *clinical.Catalogue) map[Code]Meaning {
	all := maps.Clone(builtInMeanings)
	for _, definition := range catalogue.Measures() {
		meaning := Meaning{Measure: definition.Measure}
		all[Code{Measures, string(definition.Measure)}] = meaning
		for _, added := range definition.LOINC {
			if code := (Code{LOINC, added}); all[code].Measure != definition.Measure {
				all[code] = meaning
			}
		}
	}
	return all
})

// IsSeveralAssays is true of troponin, which may be I or T. No one code is true of all its readings,
// and a hospital that runs both can give the codes and the names of one to a measure of its own.
func IsSeveralAssays(measure clinical.Measure) bool { return measure == clinical.Troponin }

// CheckCodes refuses a catalogue that gives a code a second meaning.
func CheckCodes(catalogue *clinical.Catalogue) error {
	owners := map[string]clinical.Measure{}
	for _, definition := range catalogue.Measures() {
		for i, code := range definition.LOINC {
			field := fmt.Sprintf("%s.loinc[%d]", definition.Measure, i)
			builtIn, isBuiltIn := builtInMeanings[Code{LOINC, code}]
			switch owner := owners[code]; {
			case owner != "" && owner != definition.Measure:
				return problem.Invalid(field, "%s is a code of %s too", code, owner)
			case isBuiltIn && builtIn.Measure == "":
				return problem.Invalid(field, "%s is a panel, and no measure", code)
			case isBuiltIn && builtIn.Measure != definition.Measure && !IsSeveralAssays(builtIn.Measure):
				return problem.Invalid(field, "%s is a code of the built-in measure %s; use that measure, or map the code for one sender", code, builtIn.Measure)
			}
			owners[code] = definition.Measure
		}
	}
	return nil
}

// LOINCOf lists, in order, the codes that are read as a measure.
func LOINCOf(measure clinical.Measure) []string {
	found := []string{}
	for code, meaning := range meanings() {
		if code.System == LOINC && meaning.Measure == measure {
			found = append(found, code.Code)
		}
	}
	slices.Sort(found)
	return found
}
