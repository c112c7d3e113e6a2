package ase

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/problem"
)

// CodeSet names an idea that the measure looks for.
type CodeSet string

// Settings fit the measure to a facility.
type Settings struct {
	WithoutLactate bool `json:"without_lactate,omitempty" doc:"Leave out the lactate criterion."`
	// Codes are written as system|code, or as a code alone.
	Codes          map[CodeSet][]string `json:"codes,omitempty" doc:"Replace the built-in sets of these names."`
	Antimicrobials map[string]string    `json:"antimicrobials,omitempty" doc:"Further drug codes, each with the name of its drug."`
}

const (
	loinc  = "http://loinc.org|"
	rxNorm = "http://www.nlm.nih.gov/research/umls/rxnorm|"
	snomed = "http://snomed.info/sct|"
)

var vasopressors = []CodeSet{"norepinephrine", "dopamine", "epinephrine", "phenylephrine", "vasopressin"}

var builtIn = map[CodeSet][]string{
	"blood_culture":     {terminology.BloodCultureTest.String()},
	CodeSet(Creatinine): {loinc + "2160-0"},
	CodeSet(Bilirubin):  {loinc + "1975-2"},
	CodeSet(Platelets):  {loinc + "777-3"},
	CodeSet(Lactate):    {loinc + "2524-7"},
	CodeSet(EGFR):       {loinc + "33914-3", loinc + "62238-1", loinc + "98979-8"},

	"norepinephrine": {rxNorm + terminology.VasopressorIngredients["norepinephrine"]},
	"dopamine":       {rxNorm + terminology.VasopressorIngredients["dopamine"]},
	"epinephrine":    {rxNorm + terminology.VasopressorIngredients["epinephrine"]},
	"phenylephrine":  {rxNorm + terminology.VasopressorIngredients["phenylephrine"]},
	"vasopressin":    {rxNorm + terminology.VasopressorIngredients["vasopressin"]},

	"ventilation":     {"5A1935Z", "5A1945Z", "5A1955Z", "94002", "94003", "94004", "94656", "94657"},
	"end_stage_renal": {"N18.6"},
	"comfort_care":    {},
	"operating_room":  {},

	"intravenous":   {snomed + "47625008", "IV"},
	"intramuscular": {snomed + "78421000", "IM"},
	"oral":          {snomed + "26643006", "PO"},

	"inpatient":      {"IMP", "ACUTE", "NONAC", "OBSENC"},
	"died":           {"exp"},
	"hospice":        {"hosp"},
	"acute_hospital": {"other-hcf"},
}

// Validate refuses a set that the measure does not have, since a misspelling would leave the real one unchanged.
func (s Settings) Validate() error {
	for name := range s.Codes {
		if _, known := builtIn[name]; !known {
			return problem.Invalid("codes", "there is no set %.40q; the sets are %v", name, slices.Sorted(maps.Keys(builtIn)))
		}
	}
	return nil
}

func (s Settings) is(set CodeSet, concepts ...fhir.CodeableConcept) bool {
	codes, own := s.Codes[set]
	if !own {
		codes = builtIn[set]
	}
	for _, concept := range concepts {
		for _, code := range concept.Codes() {
			if slices.Contains(codes, code.String()) || slices.Contains(codes, code.Code) {
				return true
			}
		}
	}
	return false
}

var word = regexp.MustCompile(`[a-z]+`)

// wordsOf is how a drug is named. RxNorm has a code for each strength and form, and each one's name gives its ingredients.
func wordsOf(drug fhir.CodeableConcept) []string {
	names := drug.Text
	for _, coding := range drug.Coding {
		names += " " + coding.Display
	}
	return word.FindAllString(strings.ToLower(names), -1)
}

// antimicrobial is empty for a drug that is not listed for the route.
func (s Settings) antimicrobial(drug fhir.CodeableConcept, parenteral bool) string {
	for _, code := range drug.Codes() {
		for _, key := range []string{code.String(), code.Code} {
			if name := s.Antimicrobials[key]; name != "" {
				return strings.ToLower(name)
			}
		}
	}
	found := slices.DeleteFunc(wordsOf(drug), func(word string) bool { return !slices.Contains(terminology.AntimicrobialIngredients, word) })
	slices.Sort(found)
	name := strings.Join(slices.Compact(found), "/")
	thisRouteOnly := terminology.OralAntimicrobials
	if parenteral {
		thisRouteOnly = terminology.InjectedAntimicrobials
	}
	if slices.Contains(terminology.EitherRouteAntimicrobials, name) || slices.Contains(thisRouteOnly, name) {
		return name
	}
	return ""
}
