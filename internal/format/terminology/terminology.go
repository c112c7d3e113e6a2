// Package terminology translates between standard codes (LOINC, IEEE MDC and
// SNOMED CT) and Vigil's measures, values and units.
package terminology

import (
	"slices"
	"strings"

	"github.com/vigil-health/vigil/internal/clinical"
)

// System is a code system, by its FHIR URI or, for a sender's own, by the name that the sender gave.
type System string

// The systems that Vigil knows.
const (
	LOINC  System = "http://loinc.org"
	MDC    System = "urn:iso:std:iso:11073:10101"
	SNOMED System = "http://snomed.info/sct"
	UCUM   System = "http://unitsofmeasure.org"
	// MDIL is Philips's way of writing MDC codes, with some of its own.
	MDIL System = "MDIL"
	// Measures has Vigil's measure names as its codes, since some measures have no standard one.
	Measures System = "urn:vigil:measure"
	// Answers has Vigil's own words for values as its codes, such as "severe" or "not_measurable".
	Answers System = "urn:vigil:answer"
)

var systemNames = map[string]System{
	"LN": LOINC, "LOINC": LOINC, "URN:OID:2.16.840.1.113883.6.1": LOINC,
	"MDC": MDC, "URN:OID:2.16.840.1.113883.6.24": MDC, "URN:STD:ISO:11073:10101": MDC,
	"SCT": SNOMED, "SNM": SNOMED, "SNOMED-CT": SNOMED, "URN:OID:2.16.840.1.113883.6.96": SNOMED,
	"UCUM": UCUM, "URN:OID:2.16.840.1.113883.6.8": UCUM,
}

// Code is a code and its system. Neither means anything without the other.
type Code struct {
	System System
	Code   string
}

// NewCode takes a system's URI, OID or HL7 v2 name, such as "LN".
func NewCode(system, code string) Code {
	system = strings.TrimSpace(system)
	if slices.Contains([]System{LOINC, SNOMED, UCUM}, System(system)) { // most are, and a change of case allocates
		return Code{System(system), strings.TrimSpace(code)}
	}
	if known, found := systemNames[strings.ToUpper(system)]; found {
		system = string(known)
	}
	return Code{System(system), strings.TrimSpace(code)}
}

// String is the form that FHIR searches use: system|code.
func (c Code) String() string { return string(c.System) + "|" + c.Code }

// Meaning is what an observation's code says.
type Meaning struct {
	// Measure is empty for a code that is known to be no reading itself: a
	// panel's heading, a waveform, or a score that Vigil works out afresh.
	Measure clinical.Measure
	// Finding is the value, where the code itself states it: "breathing room air".
	Finding clinical.Code
	// Quantity is the measure of a number sent with a Finding: the flow, for "on oxygen".
	Quantity clinical.Measure
	// Implies is a yes-or-no measure that the code also answers with no: SpO2 "on room air".
	Implies clinical.Measure
	// IsPair says that the value has both blood pressures. Measure is then the systolic.
	IsPair bool
	// IsAnyProbe marks a temperature that may be the skin's.
	IsAnyProbe bool
	// Unit, Units and Answers are those of a Mapping.
	Unit           string
	Units, Answers map[string]string
}

// Measures are those that the code stands for, whatever its value.
func (m Meaning) Measures() []clinical.Measure {
	switch {
	case m.IsPair:
		return pressures
	case m.Measure == "":
		return nil
	default:
		return []clinical.Measure{m.Measure}
	}
}

// Lookup gives the meaning of the first code that has one, preferring a reading to a heading.
func Lookup(codes ...Code) (meaning Meaning, known bool) {
	for _, code := range codes {
		found, has := meanings()[code.standard()]
		if found.Measure != "" {
			return found, true
		}
		known = known || has
	}
	return Meaning{}, known
}

// StandardCode finds the system of a code that is written as system|code, or alone. No two systems share one that Vigil knows.
func StandardCode(written string) (Code, bool) {
	if system, code, hasSystem := strings.Cut(written, "|"); hasSystem {
		_, isKnown := Lookup(NewCode(system, code))
		return NewCode(system, code), isKnown
	}
	for _, system := range []System{LOINC, MDC, SNOMED, MDIL} {
		code := Code{system, strings.TrimSpace(written)}
		if _, isKnown := Lookup(code); isKnown {
			return code, true
		}
	}
	return Code{}, false
}

// Answer gives a measure's value, as clinical.RawReading takes it, from a coded answer.
func Answer(measure clinical.Measure, codes ...Code) (string, bool) {
	for _, code := range codes {
		for _, answer := range answers[measure] {
			if answer.code == code {
				return answer.value, true
			}
		}
		if value, found := yesOrNo[code]; found && measure.Definition().Kind == clinical.YesNo {
			return string(value), true
		}
		if code.System == Answers || code.System == Measures {
			return code.Code, true
		}
		// A choice's name explains itself, in whichever system.
		if slices.Contains(measure.Definition().Choices, clinical.Code(code.Code)) {
			return code.Code, true
		}
	}
	return "", false
}

// CodesFor lists the codes under which Vigil reports a measure: the standard ones, then its own.
func CodesFor(measure clinical.Measure) []Code {
	own := Code{Measures, string(measure)}
	switch standard, added := measureCodes[measure], measure.Definition().LOINC; {
	case measure == clinical.SpO2:
		// FHIR's vital-signs profile needs the first; the second says that an oximeter measured it.
		return []Code{arterialSaturation, standard[0], own}
	case len(standard) > 0 && !IsSeveralAssays(measure):
		return []Code{standard[0], own}
	case len(added) > 0:
		return []Code{{LOINC, added[0]}, own}
	default:
		return []Code{own}
	}
}

// AnswerFor gives the code under which Vigil reports a value, such as ACVPU "V".
func AnswerFor(measure clinical.Measure, value string) (Code, bool) {
	for _, answer := range answers[measure] {
		if answer.value == value {
			return answer.code, true
		}
	}
	return Code{Answers, value}, measure.Definition().HasChoice(value)
}
