package terminology

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/vigil-health/vigil/internal/clinical"
)

// Observed is all that a sender says of what a value is.
type Observed struct {
	Codes []Code
	// Specimens are those that the value may have come from. There are several if its order had several.
	Specimens []Specimen
	// SpecimenWords are free text, such as a number or a type, which counts only if it names another specimen.
	SpecimenWords string
	// Label is the sender's name for the code, and Manner its words for the site and the method.
	Label  string
	Manner []string
	// Focus names the subject, if that is not the patient.
	Focus string
	// FromLaboratory says that it came with a specimen, or from a laboratory.
	FromLaboratory bool
	// Value is as written.
	Value string
}

// Sense is what Vigil makes of an Observed. With no Measure and no Obstacle, it is a heading.
type Sense struct {
	// Meaning is empty if there is an Obstacle.
	Meaning
	// Code is that under which the row is mapped, or waits to be. A qualifier that is not understood is part of it: "2823-3 (XYZ)".
	Code     Code
	IsMapped bool
	Obstacle Obstacle
	// Aside says whose the value is, if it is Ignored for being of another specimen, subject or purpose.
	Aside string
	// Likely is the meaning of an Unmapped row that only its specimen casts doubt on. If it is dangerous, a person must be told.
	Likely Meaning
	// Disowned is what the codes alone mean, if a qualifier says that the value is not the patient's own.
	Disowned Meaning
}

// IsHeading is true of a code that is known to be no reading itself.
func (s Sense) IsHeading() bool { return s.Measure == "" && s.Obstacle == "" }

// Interpret decides which of the patient's measures a value is, if any. The mapper may be nil.
func Interpret(observed Observed, mapper Mapper) Sense {
	if isOwnResult(observed.Codes) {
		return Sense{Code: observed.Codes[0]}
	}
	sense := byCodes(observed, mapper)
	measure := sense.Measure
	if sense.IsHeading() {
		if panel := PanelOf(observed.Codes...); panel != nil {
			measure = panel[0]
		}
	}
	if measure == "" {
		return sense
	}
	if observed.Focus != "" && (!measure.Definition().Own || FitOf(measure, observed.Focus) != Own) {
		return Sense{Code: sense.Code, Obstacle: Ignored, Aside: observed.Focus, Disowned: sense.Meaning}
	}
	if word, isOther := otherWord(measure, []string{observed.SpecimenWords}); isOther {
		return Sense{Code: sense.Code, Obstacle: Ignored, Aside: word, Disowned: sense.Meaning}
	}
	fit, specimen := fitOfSpecimens(measure, observed.Specimens, sense.IsMapped)
	if fit == Other {
		return Sense{Code: sense.Code, Obstacle: Ignored, Aside: specimen, Disowned: sense.Meaning}
	}
	if word, isOther := otherWord(measure, observed.Manner); isOther {
		return disowned(sense, word, mapper)
	}
	// Whoever mapped a code has seen its label.
	if word, isOther := otherWord(measure, []string{observed.Label}); isOther && !sense.IsMapped {
		return disowned(sense, word, mapper)
	}
	if sense.IsAnyProbe && isCold(observed.Value) && !namesCoreSite(observed.Manner) {
		return qualified(sense.Code, "low", mapper)
	}
	if fit == Doubtful {
		doubted := qualified(sense.Code, specimen, mapper)
		if doubted.Obstacle == Unmapped {
			doubted.Likely = sense.Meaning
		}
		return doubted
	}
	return sense
}

func byCodes(observed Observed, mapper Mapper) Sense {
	for _, code := range observed.Codes {
		if sense, isMapped := byMapping(code, mapper); isMapped {
			return sense
		}
	}
	var sense Sense
	codes := observed.Codes
	if len(codes) > 0 {
		sense.Code = codes[0]
	}
	if observed.FromLaboratory && slices.Contains(codes, arterialSaturation) {
		// A laboratory means by it the saturation of a blood sample. Everyone else sends it for a pulse oximeter's SpO2.
		codes = slices.DeleteFunc(slices.Clone(codes), func(code Code) bool { return code == arterialSaturation })
	}
	meaning, isKnown := Lookup(codes...)
	sense.Meaning = meaning
	if !isKnown {
		sense.Obstacle = Unmapped
	}
	return sense
}

func byMapping(code Code, mapper Mapper) (Sense, bool) {
	if mapper == nil {
		return Sense{}, false
	}
	mapping, isMapped := mapper(code)
	if mapping.Measure == "" {
		return Sense{Code: code, IsMapped: true, Obstacle: Ignored}, isMapped
	}
	return Sense{Meaning: mapping.Meaning(), Code: code, IsMapped: true}, isMapped
}

// qualified treats a code and its qualifier as a code of the sender's own, so that an operator can map or ignore it.
func qualified(code Code, qualifier string, mapper Mapper) Sense {
	code.Code = fmt.Sprintf("%s (%.60s)", code.Code, qualifier)
	if sense, isMapped := byMapping(code, mapper); isMapped {
		return sense
	}
	return Sense{Code: code, Obstacle: Unmapped}
}

func disowned(plain Sense, word string, mapper Mapper) Sense {
	sense := qualified(plain.Code, word, mapper)
	if sense.Obstacle != "" {
		sense.Disowned = plain.Meaning
	}
	return sense
}

// fitOfSpecimens also names the specimen that does not fit. Among several, a standard code has said which it came from.
func fitOfSpecimens(measure clinical.Measure, specimens []Specimen, isMapped bool) (Fit, string) {
	var fits []Fit
	var misfits []string
	for _, specimen := range specimens {
		fit := specimen.Fit(measure)
		fits = append(fits, fit)
		if fit != Own {
			misfits = append(misfits, specimen[0])
		}
	}
	switch {
	case len(misfits) == 0, slices.Contains(fits, Own) && !isMapped:
		return Own, ""
	case slices.Min(fits) == Other:
		return Other, misfits[0]
	default:
		return Doubtful, misfits[0]
	}
}

// isCold needs no unit, since the ranges in Celsius and Fahrenheit do not meet. Skin is never warmer than the core.
func isCold(value string) bool {
	const lowestNormalCelsius, lowestNormalFahrenheit, aboveAnyCelsius = 36.1, 97, 50
	degrees, err := strconv.ParseFloat(strings.Trim(value, "<>= "), 64)
	if err != nil {
		return value != ""
	}
	return degrees < lowestNormalCelsius || degrees > aboveAnyCelsius && degrees < lowestNormalFahrenheit
}
