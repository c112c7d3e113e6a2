package clinical

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/vigil-health/vigil/internal/problem"
)

// UnitSystems are whole sets of display units, by the names that a policy gives them.
var UnitSystems = map[string]map[Measure]string{
	"si": {
		Glucose: "mmol/L", Creatinine: "umol/L", Bilirubin: "umol/L", Haemoglobin: "g/L", PaO2: "kPa", PaCO2: "kPa",
	},
	"us": {
		Temperature: "[degF]", Calcium: "mg/dL", Magnesium: "mg/dL", Platelets: "10*3/uL", WBC: "10*3/uL", Neutrophils: "10*3/uL",
	},
}

// ShownIn gives measures the units in which staff read and write them.
func (c *Catalogue) ShownIn(units map[Measure]string) (*Catalogue, error) {
	next := c.clone()
	for _, measure := range slices.Sorted(maps.Keys(units)) {
		known := c.byName[measure]
		if known == nil || !known.HasNumbers() {
			return nil, problem.Invalid(string(measure), "%.40q is not a measure with a unit", measure)
		}
		unit, err := known.ParseUnit(units[measure])
		if err != nil {
			return nil, problem.Invalid(string(measure), "%.40q is not one of its units, which are %v", units[measure], known.units)
		}
		definition := *known
		definition.Shown = unit
		next.put(definition)
	}
	return next, nil
}

// shownPlaces drops what converting a value there and back has added to it.
const shownPlaces = convertedPlaces - 3

// ToShown converts a canonical value to the hospital's unit.
func (d *Definition) ToShown(value decimal.Decimal) decimal.Decimal {
	c, converts := d.conversions[d.Shown]
	if !converts {
		return value
	}
	return value.Mul(c.divisor).DivRound(c.factor, shownPlaces).Sub(c.offset)
}

// ShownAmount is a reading's Amount in the hospital's unit, for a rule's arithmetic.
func (d *Definition) ShownAmount(r *Reading) float64 {
	amount := r.Comparator.nudge(d.ToShown(r.Value.Number))
	// A decimal's own conversion goes through a big fraction, which would be most of a rule's cost.
	if exponent := int(amount.Exponent()); exponent <= 0 && exponent > -exactDigits && amount.NumDigits() <= exactDigits {
		return float64(amount.CoefficientInt64()) / math.Pow10(-exponent)
	}
	return amount.InexactFloat64()
}

// exactDigits is how many a float64 always holds.
const exactDigits = 15

// Show writes a canonical value in the hospital's unit.
func (d *Definition) Show(value decimal.Decimal) string {
	return withSymbol(rounded(d.ToShown(value), false).String(), d.Shown)
}

// ShowBound writes a threshold in the hospital's unit, without its symbol.
func (d *Definition) ShowBound(bound Bound) string {
	if d.Shown != d.Unit {
		bound.Edge = rounded(d.ToShown(bound.Edge), false)
	}
	return bound.String()
}

var tenth = Number("0.1")

// rounded keeps two places, or four of a value that is small or is a laboratory's own figure.
func rounded(value decimal.Decimal, isLabsOwn bool) decimal.Decimal {
	if isLabsOwn || value.Abs().LessThan(tenth) {
		return value.Round(4)
	}
	return value.Round(2)
}

func withSymbol(number string, unit Unit) string {
	return strings.TrimSpace(number + " " + unit.Symbol())
}

// Display is the value as the hospital charts it, and as it was reported if that was another figure.
func (r *Reading) Display() string {
	if reported := r.OtherwiseReported(); reported != "" {
		return r.Shown() + " (reported as " + reported + ")"
	}
	return r.Shown()
}

// Shown is the value in the hospital's unit, with its symbol.
func (r *Reading) Shown() string {
	switch {
	case r.Value.Code == Yes:
		return "yes"
	case r.Value.Code == No:
		return "no"
	case !r.Value.IsNumber():
		return strings.ReplaceAll(r.Value.String(), "_", " ")
	}
	definition := r.Measure.Definition()
	unit, isKnown := r.reportedIn(definition)
	number := rounded(definition.ToShown(r.Value.Number), definition.Lab && isKnown && unit == definition.Shown)
	return withSymbol(string(r.Comparator)+number.String(), definition.Shown)
}

// OtherwiseReported is the sender's figure and unit, or empty if the hospital's unit gives the same figure.
func (r *Reading) OtherwiseReported() string {
	definition := r.Measure.Definition()
	unit, isKnown := r.reportedIn(definition)
	if !isKnown || unit == definition.Shown {
		return ""
	}
	one := decimal.NewFromInt(1)
	if definition.ToCanonical(one, unit).Equal(definition.ToCanonical(one, definition.Shown)) {
		return ""
	}
	return withSymbol(r.ReportedValue, unit)
}

// reportedIn is false of a code, and of a reading that is known only as a score cites it.
func (r *Reading) reportedIn(definition *Definition) (Unit, bool) {
	if !r.Value.IsNumber() || r.ReportedValue == "" {
		return "", false
	}
	unit, err := definition.ParseUnit(r.ReportedUnit)
	return unit, err == nil
}
