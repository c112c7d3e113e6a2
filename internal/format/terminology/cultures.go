package terminology

import (
	"slices"
	"strings"

	"github.com/vigil-health/vigil/internal/clinical/treatment"
)

// BloodCultureTest is the usual code for the order and for its result.
var BloodCultureTest = Code{LOINC, "600-7"}

// cultureCode is what a standard code says of a culture.
type cultureCode int

const (
	ofBlood cultureCode = iota + 1
	// ofAnySpecimen leaves it to the specimen.
	ofAnySpecimen
	// ofNoBlood is a culture of something else, or a test of what grew.
	ofNoBlood
)

var cultureCodes = func() map[Code]cultureCode {
	codes := map[Code]cultureCode{BloodCultureTest: ofBlood}
	add := func(meaning cultureCode, system System, list string) {
		for code := range strings.FieldsSeq(list) {
			codes[Code{system, code}] = meaning
		}
	}
	add(ofBlood, LOINC, "17928-3 17929-1 17934-1 17935-8 48727-2")
	add(ofBlood, SNOMED, "30088009 446131002") // the procedure and the specimen
	add(ofAnySpecimen, LOINC, "6463-4 634-6 635-3 11475-1 43409-2")
	add(ofAnySpecimen, SNOMED, "61594008")
	add(ofNoBlood, LOINC, "630-4 624-7 606-4 625-4 6462-6 664-3 29576-6 50545-3")
	return codes
}()

// The specimens are from HL7's tables 0070 and 0487 and SNOMED CT, or in words.
var (
	bloodSpecimens    = strings.Fields(`blood bld bldv blda wb 119297000 122555007 122552005 258580003`)
	notBloodSpecimens = strings.Fields(otherSpecimens + ` tip ctp swab wound wnd abscess abs pus tissue tiss throat thrt spt bpu donor 119334006 119312009`)
	cultureWords      = strings.Fields(`culture cultures cult cx bcx`)
)

// Sample is all that a sender says of what was, or is to be, taken from a patient.
type Sample struct {
	// Test has the order and its results.
	Test     Concept
	Specimen Concept
}

// Culture is what a sample is for.
type Culture int

// The answers.
const (
	NoCulture Culture = iota
	// UnknownTest is a sample of blood, or of nothing that is named, with no word of its test.
	UnknownTest
	// UnlistedCulture is called one, under a code that is in no set.
	UnlistedCulture
	OtherCulture
	BloodCulture
)

// CultureOf goes by codes. Words can only speak against blood, or have an operator look at a code.
func (s *TreatmentCodes) CultureOf(sample Sample) Culture {
	both := slices.Concat(sample.Test, sample.Specimen)
	says := func(meaning cultureCode) bool {
		return slices.ContainsFunc(both, func(term Term) bool { return cultureCodes[term.Code] == meaning })
	}
	isOfBlood := says(ofBlood) || both.isIn(s.BloodCulture)
	isCoded := isOfBlood || says(ofAnySpecimen) || says(ofNoBlood) || slices.ContainsFunc(sample.Test, isStandardCulture)
	if !isCoded && len(sample.Test) > 0 && !both.mentions(cultureWords) {
		return NoCulture
	}
	isRuledOut := sample.NamesOtherSpecimen() || both.isIn(s.Never)
	switch {
	case isRuledOut && len(sample.Test) == 0:
		return NoCulture
	case isRuledOut:
		return OtherCulture
	case isOfBlood, says(ofAnySpecimen) && sample.Specimen.mentions(bloodSpecimens):
		return BloodCulture
	case says(ofAnySpecimen), says(ofNoBlood):
		return OtherCulture
	case both.mentions(cultureWords):
		return UnlistedCulture
	default:
		return UnknownTest
	}
}

func isStandardCulture(term Term) bool {
	return term.System == LOINC && Concept{term}.mentions(cultureWords)
}

// IgnoringCultures is a mapper that also ignores the codes of cultures, whose results are no readings. The mapper may be nil.
func (s *TreatmentCodes) IgnoringCultures(mapper Mapper) Mapper {
	return func(code Code) (Mapping, bool) {
		if mapper != nil {
			if mapping, isMapped := mapper(code); isMapped {
				return mapping, true
			}
		}
		return Mapping{}, s.IsCulture(code)
	}
}

// IsCulture reports whether a code is that of a culture, of whatever specimen.
func (s *TreatmentCodes) IsCulture(code Code) bool {
	return cultureCodes[code] != 0 || slices.Contains(s.BloodCulture, ListedCode(code))
}

// Sampled makes a row of a sample. The caller says whether and when it was taken, and which version of what that is.
func (s *TreatmentCodes) Sampled(sample Sample) TreatmentRow {
	var row TreatmentRow
	both := slices.Concat(sample.Test, sample.Specimen)
	row.Name = both.Name()
	row.Item = both.item()
	switch s.CultureOf(sample) {
	case BloodCulture:
		row.Kind = treatment.BloodCulture
	case UnlistedCulture:
		row.noteUnlisted(both)
	case UnknownTest:
		row.Item = ""
		row.Remark = "nothing here says that it is for a blood culture"
	default:
		row.Remark = "it is no blood culture"
	}
	return row
}

// NamesOtherSpecimen reports whether a sample is said to be of something other than the patient's blood.
func (s Sample) NamesOtherSpecimen() bool {
	return s.Test.mentions(notBloodSpecimens) || s.Specimen.mentions(notBloodSpecimens)
}
