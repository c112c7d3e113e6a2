package clinical

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// spelled joins one word from each list, in every way. In a list, _ stands for nothing.
func spelled(lists ...string) []string {
	joined := []string{""}
	for _, list := range lists {
		var longer []string
		for _, start := range joined {
			for word := range strings.FieldsSeq(list) {
				longer = append(longer, start+strings.TrimPrefix(word, "_"))
			}
		}
		joined = longer
	}
	return joined
}

// The words are in the form that foldUnit gives.
const (
	perMinute     = "/min /mins /minute /mn min-1"
	perHour       = "/h /hr /hour"
	perDay        = "/d /day /24h /24hr /24hrs /24hours /(24.h)"
	litres        = "l liter liters litre litres"
	perLitre      = "/l /liter /litre"
	perDecilitre  = "/dl /100ml /deciliter /decilitre %"
	perMicrolitre = "/ul /mcl /microl /microliter /microlitre /mm3 /mm*3 /cumm /cmm"
	millilitres   = "ml mls cc ccs cm3 milliliter milliliters millilitre millilitres"
	grams         = "g gm gms gram grams"
	milligrams    = "mg mgs milligram milligrams"
	drugUnits     = "u iu [iu] unit units"
	degrees       = "_ ° o deg degs degree degrees degree- degrees-"
	cells         = "_ cells"
)

// powerOfTen is a count's multiplier as laboratories write it. 109 is what is left of 10⁹ once a system has dropped the superscript.
func powerOfTen(exponent, per string) []string {
	return append(spelled("_ x *", "10* 10** 10e 10e+ 1e 10+ 10", exponent, cells, per), spelled("_ x", "10("+exponent+")", cells, per)...)
}

// spellings lists how senders write each unit.
var spellings = map[Unit][]string{
	PerMinute:                  append(spelled("_ 1 x b beat beats breath breaths count counts times", perMinute), "bpm"),
	Percent:                    spelled("% pct vol%"),
	Fraction:                   spelled("1 fraction"),
	Celsius:                    spelled(degrees, "c cel celsius centigrade"),
	Fahrenheit:                 append(spelled(degrees, "f fahr fahrenheit"), "[degf]"),
	Kelvin:                     spelled("k kelvin"),
	MillimetreOfMercury:        spelled("mm[hg] mmhg mm/hg mm(hg) mm_hg torr millimeterofmercury millimetersofmercury millimetresofmercury"),
	Kilopascal:                 spelled("kpa kilopascal kilopascals"),
	LitrePerMinute:             append(spelled(litres, perMinute), "lpm", "l/m"),
	Points:                     spelled("1 score point points pts"),
	Kilogram:                   spelled("kg kgs kilo kilos kilogram kilograms"),
	Gram:                       spelled(grams),
	Pound:                      spelled("[lb_av] lb_av lb lbs pound pounds"),
	Ounce:                      spelled("[oz_av] oz_av oz ozs ounce ounces"),
	Stone:                      spelled("[stone_av] st stone stones"),
	Millilitre:                 spelled(millilitres),
	Litre:                      spelled(litres),
	MicrogramPerKilogramMinute: append(spelled("ug mcg microg microgram micrograms", "/kg /kilogram", perMinute), "ug/(kgmin)"),
	UnitPerMinute:              spelled(drugUnits, perMinute),
	UnitPerHour:                spelled(drugUnits, perHour),
	// G is for giga only as a capital: a count cannot be in grams.
	BillionPerLitre: slices.Concat(powerOfTen("9", perLitre), powerOfTen("6", "/ml"),
		spelled("G/L G/l giga/l giga.l-1 gpt/l bil/l billion/l /nl")),
	ThousandPerMicrolitre:        append(powerOfTen("3", perMicrolitre), spelled("_ x", "k th thou thous thousand thousands 1000", cells, perMicrolitre)...),
	TenThousandPerMicrolitre:     powerOfTen("4", perMicrolitre),
	HundredThousandPerMicrolitre: append(powerOfTen("5", perMicrolitre), spelled("lakh lakhs lac lacs", perMicrolitre)...),
	PerMicrolitre:                append(powerOfTen("6", perLitre), spelled("_ 1 # cell cells", perMicrolitre)...),
	MilligramPerDecilitre:        spelled(milligrams, perDecilitre),
	MilligramPerLitre:            spelled(milligrams, perLitre),
	MicromolePerLitre:            append(spelled("umol mcmol micromol micromole micromoles", perLitre), "umoll"),
	MillimolePerLitre:            append(spelled("mmol mmole mmoles millimol millimole millimoles", perLitre), "mmoll"),
	MilliequivalentPerLitre:      spelled("meq mval milliequivalent milliequivalents", perLitre),
	GramPerDecilitre:             spelled(grams, perDecilitre),
	GramPerLitre:                 spelled(grams, perLitre),
	MicrogramPerLitre:            spelled("ug mcg microg microgram micrograms", perLitre),
	NanogramPerLitre:             spelled("ng nanogram nanograms", perLitre),
	NanogramPerMillilitre:        spelled("ng nanogram nanograms", "/ml"),
	PicogramPerMillilitre:        spelled("pg picogram picograms", "/ml"),
	Ratio:                        spelled("inr ratio"),
	Acidity:                      spelled("[ph] ph unit units phunit phunits"),
	Second:                       spelled("s sec secs second seconds"),
}

// ownSpellings are those that only one measure can have.
var ownSpellings = map[Measure]map[Unit][]string{
	RespiratoryRate: {PerMinute: append(spelled("br brth insp resp resps respirations", perMinute), "rpm", "brpm")},
	UrineOutput24h:  {Millilitre: spelled(millilitres, perDay), Litre: spelled(litres, perDay)},
}

func (d *Definition) unitsBySpelling() map[string]Unit {
	all := map[string]Unit{}
	for _, unit := range d.units {
		if _, isListed := spellings[unit]; !isListed {
			all[foldUnit(string(unit))] = unit
		}
		for _, spelling := range slices.Concat(spellings[unit], ownSpellings[d.Measure][unit]) {
			all[spelling] = unit
		}
	}
	return all
}

// unitWritten is the unit that a hospital means by its words: one of Vigil's, if it is spelt as one, and otherwise the words themselves.
func unitWritten(written string) Unit {
	folded := foldUnit(written)
	if folded == "" {
		return Points
	}
	if slices.Contains(spellings[BillionPerLitre], written) { // G/L, which only its capital tells from grams
		return BillionPerLitre
	}
	for _, unit := range slices.Sorted(maps.Keys(spellings)) {
		// These three have spellings, such as "units", that say nothing without their measure.
		isParticular := unit == Acidity || unit == Ratio || unit == Fraction
		if !isParticular && slices.Contains(spellings[unit], folded) {
			return unit
		}
	}
	return Unit(strings.TrimSpace(written))
}

var (
	annotation = regexp.MustCompile(`\{[^{}]*\}`)
	unitSigns  = strings.NewReplacer(
		" ", "", "\u00a0", "", "µ", "u", "μ", "u", "^", "*", "×", "x", "º", "°", "˚", "°", "℃", "c", "℉", "f",
		"³", "3", "⁴", "4", "⁵", "5", "⁶", "6", "⁹", "9", "percent", "%", "per cent", "%", "per", "/",
	)
)

func foldUnit(written string) string {
	if strings.Contains(written, "{") {
		written = annotation.ReplaceAllString(written, "")
	}
	folded := unitSigns.Replace(strings.ToLower(written))
	if strings.ContainsAny(folded, "0123456789") {
		return folded // a full stop may be a decimal point
	}
	return strings.ReplaceAll(folded, ".", "")
}
