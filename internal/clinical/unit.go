package clinical

import (
	"regexp"
	"slices"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/vigil-health/vigil/internal/problem"
)

// Unit is a UCUM code.
type Unit string

// The units that Vigil understands.
const (
	PerMinute                  Unit = "/min"
	Percent                    Unit = "%"
	Fraction                   Unit = "1"
	Celsius                    Unit = "Cel"
	Fahrenheit                 Unit = "[degF]"
	Kelvin                     Unit = "K"
	MillimetreOfMercury        Unit = "mm[Hg]"
	Kilopascal                 Unit = "kPa"
	LitrePerMinute             Unit = "L/min"
	Points                     Unit = "{score}"
	Kilogram                   Unit = "kg"
	Gram                       Unit = "g"
	Pound                      Unit = "[lb_av]"
	Millilitre                 Unit = "mL"
	Litre                      Unit = "L"
	MicrogramPerKilogramMinute Unit = "ug/kg/min"
	UnitPerMinute              Unit = "U/min"
	UnitPerHour                Unit = "U/h"
	BillionPerLitre            Unit = "10*9/L"
	ThousandPerMicrolitre      Unit = "10*3/uL"
	PerMicrolitre              Unit = "/uL"
	MilligramPerDecilitre      Unit = "mg/dL"
	MicromolePerLitre          Unit = "umol/L"
	MillimolePerLitre          Unit = "mmol/L"
	MilliequivalentPerLitre    Unit = "meq/L"
	GramPerDecilitre           Unit = "g/dL"
	GramPerLitre               Unit = "g/L"
	Ratio                      Unit = "{INR}"
	Acidity                    Unit = "[pH]"
	Second                     Unit = "s"
)

// spellings lists how senders write each unit, in the form that foldUnit gives.
var spellings = map[Unit][]string{
	PerMinute:                  {"/min", "1/min", "min-1", "bpm", "/minute", "beats/min", "beats/minute", "breaths/min", "breaths/minute"},
	Percent:                    {"%", "percent"},
	Fraction:                   {"1", "fraction"},
	Celsius:                    {"cel", "c", "°c", "degc", "celsius"},
	Fahrenheit:                 {"[degf]", "f", "°f", "degf", "fahrenheit"},
	Kelvin:                     {"k"},
	MillimetreOfMercury:        {"mm[hg]", "mmhg"},
	Kilopascal:                 {"kpa"},
	LitrePerMinute:             {"l/min", "lpm"},
	Points:                     {"1", "score", "points"},
	Kilogram:                   {"kg"},
	Gram:                       {"g"},
	Pound:                      {"[lb_av]", "lb", "lbs"},
	Millilitre:                 {"ml"},
	Litre:                      {"l"},
	MicrogramPerKilogramMinute: {"ug/kg/min", "mcg/kg/min", "ug/(kg.min)"},
	UnitPerMinute:              {"u/min", "[iu]/min", "units/min"},
	UnitPerHour:                {"u/h", "[iu]/h", "units/h", "units/hour"},
	BillionPerLitre:            {"10*9/l", "x10*9/l", "10e9/l", "giga.l-1", "/nl"},
	ThousandPerMicrolitre:      {"10*3/ul", "x10*3/ul", "10e3/ul", "k/ul", "10*3/mm3"},
	PerMicrolitre:              {"/ul", "/mm3", "cells/ul"},
	MilligramPerDecilitre:      {"mg/dl"},
	MicromolePerLitre:          {"umol/l", "umoll"},
	MillimolePerLitre:          {"mmol/l", "mmoll"},
	MilliequivalentPerLitre:    {"meq/l"},
	GramPerDecilitre:           {"g/dl"},
	GramPerLitre:               {"g/l"},
	Ratio:                      {"inr", "ratio"},
	Acidity:                    {"[ph]", "ph"},
	Second:                     {"s", "sec", "secs", "second", "seconds"},
}

var (
	annotation = regexp.MustCompile(`\{[^{}]*\}`)
	unitSigns  = strings.NewReplacer(" ", "", "µ", "u", "μ", "u", "^", "*", "×", "x", "º", "°")
)

func foldUnit(written string) string {
	if strings.Contains(written, "{") {
		written = annotation.ReplaceAllString(written, "")
	}
	return unitSigns.Replace(strings.ToLower(written))
}

// ParseUnit reads a unit as a sender wrote it. A laboratory value or a
// temperature must state one: guessing it from the number is how 37 °F happens.
func (d *Definition) ParseUnit(written string) (Unit, error) {
	if written == string(d.Unit) || written == "" && !d.NeedsUnit() {
		return d.Unit, nil
	}
	folded := foldUnit(written)
	if folded == "" && !d.NeedsUnit() {
		return d.Unit, nil
	}
	accepted := d.units
	for _, unit := range accepted {
		if slices.Contains(spellings[unit], folded) {
			return unit, nil
		}
	}
	if folded == "" {
		return "", problem.Invalid("unit", "%s needs a unit: one of %v", d.Measure, accepted)
	}
	return "", problem.Invalid("unit", "unknown unit %.40q for %s: use one of %v", written, d.Measure, accepted)
}

// NeedsUnit reports whether a value without a unit is refused.
func (d *Definition) NeedsUnit() bool {
	return d.Measure == Temperature || d.Lab && d.Unit != Ratio && d.Unit != Acidity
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

func (d *Definition) toCanonical(value decimal.Decimal, from Unit) decimal.Decimal {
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
	case MillimetreOfMercury:
		return "mmHg"
	case BillionPerLitre:
		return "×10⁹/L"
	case MicrogramPerKilogramMinute:
		return "µg/kg/min"
	case Points, Ratio, Acidity:
		return ""
	default:
		return string(u)
	}
}
