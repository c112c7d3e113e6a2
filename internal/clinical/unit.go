package clinical

import (
	"regexp"
	"slices"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/vigil-health/vigil/internal/problem"
)

// Unit is a UCUM code, or a hospital's own words for a unit of its own.
type Unit string

// The units that Vigil understands.
const (
	PerMinute                    Unit = "/min"
	Percent                      Unit = "%"
	Fraction                     Unit = "1"
	Celsius                      Unit = "Cel"
	Fahrenheit                   Unit = "[degF]"
	Kelvin                       Unit = "K"
	MillimetreOfMercury          Unit = "mm[Hg]"
	Kilopascal                   Unit = "kPa"
	LitrePerMinute               Unit = "L/min"
	Points                       Unit = "{score}"
	Kilogram                     Unit = "kg"
	Gram                         Unit = "g"
	Pound                        Unit = "[lb_av]"
	Ounce                        Unit = "[oz_av]"
	Stone                        Unit = "[stone_av]"
	Millilitre                   Unit = "mL"
	Litre                        Unit = "L"
	MicrogramPerKilogramMinute   Unit = "ug/kg/min"
	UnitPerMinute                Unit = "U/min"
	UnitPerHour                  Unit = "U/h"
	BillionPerLitre              Unit = "10*9/L"
	ThousandPerMicrolitre        Unit = "10*3/uL"
	TenThousandPerMicrolitre     Unit = "10*4/uL"
	HundredThousandPerMicrolitre Unit = "10*5/uL"
	PerMicrolitre                Unit = "/uL"
	MilligramPerDecilitre        Unit = "mg/dL"
	MilligramPerLitre            Unit = "mg/L"
	MicromolePerLitre            Unit = "umol/L"
	MillimolePerLitre            Unit = "mmol/L"
	MilliequivalentPerLitre      Unit = "meq/L"
	GramPerDecilitre             Unit = "g/dL"
	GramPerLitre                 Unit = "g/L"
	MicrogramPerLitre            Unit = "ug/L"
	NanogramPerLitre             Unit = "ng/L"
	NanogramPerMillilitre        Unit = "ng/mL"
	PicogramPerMillilitre        Unit = "pg/mL"
	Ratio                        Unit = "{INR}"
	Acidity                      Unit = "[pH]"
	Second                       Unit = "s"
)

// equalUnits are of one size, whatever they measure.
var equalUnits = [][]Unit{
	{MilligramPerLitre, "ug/mL"},
	{MicrogramPerLitre, NanogramPerMillilitre},
	{NanogramPerLitre, PicogramPerMillilitre},
	{BillionPerLitre, ThousandPerMicrolitre},
	{"U/L", "IU/L", "[IU]/L"},
}

func equalsOf(unit Unit) []Unit {
	isSame := func(other Unit) bool { return strings.EqualFold(string(other), string(unit)) }
	for _, equals := range equalUnits {
		if slices.ContainsFunc(equals, isSame) {
			return slices.DeleteFunc(slices.Clone(equals), isSame)
		}
	}
	return nil
}

const metricTerm = `([kdcmunpf]?(g|L|mol|eq|osm|U|\[IU\]|m|s)|min|h|d)`

var metricUnit = regexp.MustCompile(`^` + metricTerm + `?(/` + metricTerm + `)*$`)

// IsUCUM is false of a hospital's own unit, unless that is plainly a UCUM code.
func (u Unit) IsUCUM() bool {
	return spellings[u] != nil || u != "" && metricUnit.MatchString(string(u))
}

// ParseUnit reads a unit as a sender wrote it. A laboratory value or a
// temperature must state one: guessing it from the number is how 37 °F happens.
func (d *Definition) ParseUnit(written string) (Unit, error) {
	if written == string(d.Unit) || written == "" && !d.NeedsUnit() {
		return d.Unit, nil
	}
	if unit, isKnown := d.spellings[written]; isKnown {
		return unit, nil
	}
	folded := foldUnit(written)
	if folded == "" && !d.NeedsUnit() {
		return d.Unit, nil
	}
	if folded == "" {
		return "", d.lacksUnit()
	}
	if unit, isKnown := d.spellings[folded]; isKnown {
		return unit, nil
	}
	return "", problem.Invalid("unit", "unknown unit %.40q for %s: use one of %v", written, d.Measure, d.units)
}

// unitOr reads the unit that follows a figure in a policy or an order, where there need be none.
func (d *Definition) unitOr(written string, usual Unit) (Unit, error) {
	if written == "" {
		return usual, nil
	}
	unit, err := d.ParseUnit(written)
	if err != nil {
		return "", problem.Invalid("", "unknown unit %.40q for %s: use one of %v", written, d.Measure, d.units)
	}
	return unit, nil
}

func (d *Definition) lacksUnit() error {
	return problem.Invalid("unit", "%s needs a unit: one of %v", d.Measure, d.units)
}

// isInDoubt reports whether a value with no unit could well be in another than the canonical one, and mislead in silence.
// A weight in pounds is plausible in kilograms, and doubles a dose. Other measures become implausible, or err toward an alert.
func (d *Definition) isInDoubt(unit string) bool { return d.Measure == Weight && foldUnit(unit) == "" }

// NeedsUnit reports whether a value without a unit is refused.
func (d *Definition) NeedsUnit() bool {
	return d.Measure == Temperature || d.Lab && d.HasNumbers() && d.Unit != Ratio && d.Unit != Acidity && d.Unit != Points
}

// Units lists the accepted units, the canonical one first.
func (d *Definition) Units() []Unit { return slices.Clone(d.units) }

// conversion gives (value + offset) × factor ÷ divisor.
type conversion struct{ offset, factor, divisor decimal.Decimal }

// convertedPlaces is far finer than any band edge or laboratory result.
const convertedPlaces = 8

func times(factor string) conversion { return conversion{factor: Number(factor), divisor: Number("1")} }

func over(divisor string) conversion {
	return conversion{factor: Number("1"), divisor: Number(divisor)}
}

// ToCanonical converts a value from one of the measure's units.
func (d *Definition) ToCanonical(value decimal.Decimal, from Unit) decimal.Decimal {
	c, converts := d.conversions[from]
	if !converts {
		return value
	}
	return value.Add(c.offset).Mul(c.factor).DivRound(c.divisor, convertedPlaces)
}

// Symbol is the unit as people write it; it is empty for a plain number.
func (u Unit) Symbol() string {
	switch u {
	case Celsius:
		return "°C"
	case Fahrenheit:
		return "°F"
	case MillimetreOfMercury:
		return "mmHg"
	case MicromolePerLitre:
		return "µmol/L"
	case MicrogramPerLitre:
		return "µg/L"
	case ThousandPerMicrolitre:
		return "×10³/µL"
	case TenThousandPerMicrolitre:
		return "×10⁴/µL"
	case HundredThousandPerMicrolitre:
		return "×10⁵/µL"
	case PerMicrolitre:
		return "/µL"
	case Pound:
		return "lb"
	case Ounce:
		return "oz"
	case Stone:
		return "st"
	case BillionPerLitre:
		return "×10⁹/L"
	case MicrogramPerKilogramMinute:
		return "µg/kg/min"
	case Points, Ratio, Acidity, Fraction:
		return ""
	default:
		return string(u)
	}
}
