package terminology

import (
	"cmp"
	"strings"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/problem"
)

// BloodPressure may be mapped to as a measure is. It stands for both pressures in one value, as in 120/80.
const BloodPressure clinical.Measure = "blood_pressure"

// Mapping is what a hospital says that one of a sender's codes or columns stands for.
type Mapping struct {
	// Measure is empty for a code that is to be ignored.
	Measure clinical.Measure `json:"measure" yaml:"measure" doc:"A measure, or blood_pressure for values such as 120/80. Empty to ignore the code."`
	Unit    string           `json:"unit,omitempty" yaml:"unit" maxLength:"64" doc:"For values that state no unit."`
	// Units are by the sender's spelling, so that a unit which the sender later changes is held, and not misread.
	Units   map[string]string `json:"units,omitempty" yaml:"units" maxProperties:"20" doc:"For each of the sender's own units, one that Vigil knows."`
	Answers map[string]string `json:"answers,omitempty" yaml:"answers" maxProperties:"200" doc:"For each of the sender's answer codes or words, the value that it stands for."`
}

// Mapper finds the mapping of a sender's code. It outranks the code's standard meaning.
type Mapper func(Code) (Mapping, bool)

// Meaning is what the mapped code says.
func (m Mapping) Meaning() Meaning {
	meaning := Meaning{Measure: m.Measure, Unit: m.Unit, Units: m.Units, Answers: m.Answers}
	if m.Measure == BloodPressure {
		meaning.Measure = clinical.SystolicBP
		meaning.IsPair = true
	}
	return meaning
}

// CheckUnits refuses a measure or a unit that Vigil does not know.
func (m Mapping) CheckUnits() error {
	definition := clinical.InUse().Definition(m.Meaning().Measure)
	if definition == nil {
		return problem.Invalid("measure", "unknown measure %.40q", m.Measure)
	}
	for _, unit := range m.Units {
		if _, err := definition.ParseUnit(unit); err != nil {
			return err
		}
	}
	if m.Unit == "" {
		return nil
	}
	_, err := definition.ParseUnit(m.Unit)
	return err
}

// UnitFor gives the hospital's word for a unit that came in some forms, best first. It is empty if the hospital has none.
func (m Meaning) UnitFor(forms ...string) string {
	if cmp.Or(forms...) == "" {
		return m.Unit
	}
	return translate(m.Units, forms)
}

// AnswerTo gives the hospital's word for a value that came in some forms, best first. It is empty if the hospital has none.
func (m Meaning) AnswerTo(forms ...string) string { return translate(m.Answers, forms) }

// translate prefers the same letter case, which can be all that tells two codes apart.
func translate(table map[string]string, forms []string) string {
	for _, form := range forms {
		if found := table[form]; found != "" && form != "" {
			return found
		}
	}
	for _, form := range forms {
		var found []string
		for listed, translation := range table {
			if strings.EqualFold(listed, form) {
				found = append(found, translation)
			}
		}
		if len(found) == 1 {
			return found[0]
		}
	}
	return ""
}
