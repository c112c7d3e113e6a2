package clinical

import (
	"fmt"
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

// UnitVaries reports whether a policy may well have been written with another unit in mind.
func (d *Definition) UnitVaries() bool {
	for _, system := range UnitSystems {
		if system[d.Measure] != "" {
			return true
		}
	}
	return d.Shown != d.Unit
}

// Healthy is a normal value in the canonical unit, if one is known.
func (d *Definition) Healthy() (value decimal.Decimal, isKnown bool) {
	if d.typical == nil {
		return value, false
	}
	return *d.typical, true
}

// CheckShown refuses a number, in the hospital's unit, that no scored reading can have.
func (d *Definition) CheckShown(number float64) error {
	if d.plausible(d.ToCanonical(decimal.NewFromFloat(number), d.Shown)) {
		return nil
	}
	return fmt.Errorf("%v is outside the plausible range of %s, %s to %s", number, d.Measure, d.Show(d.Min), d.Show(d.Max))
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

// Figure writes a canonical value in the hospital's unit, without its symbol.
func (d *Definition) Figure(value decimal.Decimal) string {
	return rounded(d.ToShown(value), d.Own && d.Shown == d.Unit).String()
}

// Show writes a canonical value in the hospital's unit.
func (d *Definition) Show(value decimal.Decimal) string { return withSymbol(d.Figure(value), d.Shown) }

// ShowBound writes a threshold in the hospital's unit, without its symbol.
func (d *Definition) ShowBound(bound Bound) string { return d.shownBound(bound).String() }

func (d *Definition) shownBound(bound Bound) Bound {
	if d.Shown != d.Unit {
		bound.Edge = rounded(d.ToShown(bound.Edge), false)
	}
	return bound
}

// ShowBoundWithUnit is for a threshold that stands alone, or beside a figure in another unit.
func (d *Definition) ShowBoundWithUnit(bound Bound) string {
	if bound.Off {
		return bound.String()
	}
	return withSymbol(d.ShowBound(bound), d.Shown)
}

// ShowLimits writes each threshold that is set, in the hospital's unit.
func (d *Definition) ShowLimits(limits Limits) string {
	var bounds []string
	for _, side := range []Side{Low, High} {
		for i, grade := range []string{"warning", "critical", "extreme"} {
			if bound := limits.Outward(side)[i]; bound != nil {
				bounds = append(bounds, grade+" "+side.String()+" "+d.ShowBoundWithUnit(*bound))
			}
		}
	}
	return strings.Join(bounds, ", ")
}

var tenth = Number("0.1")

// rounded keeps two places, or four of a value that is small or whose every place may count.
func rounded(value decimal.Decimal, isExact bool) decimal.Decimal {
	if isExact || value.Abs().LessThan(tenth) {
		return value.Round(4)
	}
	return value.Round(2)
}

func withSymbol(number string, unit Unit) string {
	return strings.TrimSpace(number + " " + unit.Symbol())
}

// Display is the value as the hospital charts it, and as it was reported if that was another figure.
func (r *Reading) Display() string { return r.withReported(r.Shown()) }

func (r *Reading) withReported(shown string) string {
	if reported := r.OtherwiseReported(); reported != "" {
		return shown + " (reported as " + reported + ")"
	}
	return shown
}

// Shown is the value in the hospital's unit, with its symbol.
func (r *Reading) Shown() string { return r.withUnit(r.Figure(), r.Measure.Definition().Shown) }

// Canonical is the value in the unit that it is stored in, with its symbol.
func (r *Reading) Canonical() string {
	definition := *r.Measure.Definition()
	definition.Shown = definition.Unit
	return r.withUnit(r.figureAs(&definition), definition.Unit)
}

// Figure is Shown without the symbol, for a chart or a column that states it once.
func (r *Reading) Figure() string {
	if !r.Value.IsNumber() {
		return r.Value.Code.Words()
	}
	return string(r.Comparator) + r.shownNumber().String()
}

func (r *Reading) shownNumber() decimal.Decimal {
	definition := r.Measure.Definition()
	if !r.wasConverted(definition) {
		return r.numberAs(definition)
	}
	value := definition.ToShown(r.Value.Number)
	return value.Round(definition.placesFor(value))
}

// wasConverted goes by the figure itself for a reading that is known only as a score cites it.
func (r *Reading) wasConverted(definition *Definition) bool {
	if unit, isKnown := r.reportedIn(definition); isKnown {
		return !definition.isShownAlike(unit)
	}
	value := definition.ToShown(r.Value.Number)
	return r.Value.IsNumber() && !definition.Own && !value.Equal(value.Round(2))
}

// usualPlaces are the decimal places that charts and laboratories give.
var usualPlaces = map[Measure]map[Unit]int32{
	Temperature: {Celsius: 1, Fahrenheit: 1, Kelvin: 1},
	SystolicBP:  pressurePlaces,
	DiastolicBP: pressurePlaces,
	MAP:         pressurePlaces,
	PaO2:        pressurePlaces,
	PaCO2:       pressurePlaces,
	Glucose:     {MilligramPerDecilitre: 0, MillimolePerLitre: 1, GramPerLitre: 2},
	Creatinine:  {MilligramPerDecilitre: 2, MicromolePerLitre: 0},
	Bilirubin:   {MilligramPerDecilitre: 1, MicromolePerLitre: 0},
	Lactate:     {MillimolePerLitre: 1, MilligramPerDecilitre: 0},
	Haemoglobin: {GramPerDecilitre: 1, GramPerLitre: 0, MillimolePerLitre: 1},
	Calcium:     {MillimolePerLitre: 2, MilligramPerDecilitre: 1},
	Magnesium:   {MillimolePerLitre: 2, MilligramPerDecilitre: 1},
}

var pressurePlaces = map[Unit]int32{MillimetreOfMercury: 0, Kilopascal: 1}

// placesFor a converted value are the usual ones or, where there are none, enough for three significant figures.
func (d *Definition) placesFor(value decimal.Decimal) int32 {
	if places, isUsual := usualPlaces[d.Measure][d.Shown]; isUsual {
		return places
	}
	const figures = 3
	wholeDigits := int32(value.NumDigits()) + value.Exponent() //nolint:gosec // a number has at most maxDigits
	return max(figures-wholeDigits, 0)
}

// isShownAlike reports whether a unit gives the same figure as the hospital's, as mEq/L and mmol/L may.
func (d *Definition) isShownAlike(unit Unit) bool {
	one := NewNumber(1, 0)
	return unit == d.Shown || d.ToCanonical(one, unit).Equal(d.ToCanonical(one, d.Shown))
}

func (r *Reading) withUnit(figure string, unit Unit) string {
	if !r.Value.IsNumber() {
		return figure
	}
	return withSymbol(figure, unit)
}

func (r *Reading) figureAs(definition *Definition) string {
	if !r.Value.IsNumber() {
		return r.Value.Code.Words()
	}
	return string(r.Comparator) + r.numberAs(definition).String()
}

func (r *Reading) numberAs(definition *Definition) decimal.Decimal {
	unit, isKnown := r.reportedIn(definition)
	isUnconverted := isKnown && unit == definition.Shown || !isKnown && definition.Own && definition.Shown == definition.Unit
	// Vigil cannot know how many places matter in a hospital's own measure, such as a specific gravity.
	isExact := isUnconverted && (definition.Lab || definition.Own)
	return rounded(definition.ToShown(r.Value.Number), isExact)
}

// Words is the code as it reads within a sentence.
func (c Code) Words() string {
	switch c {
	case Yes:
		return "yes"
	case No:
		return "no"
	default:
		return strings.ReplaceAll(string(c), "_", " ")
	}
}

// UnitToAmend is the unit that the value was reported in or, if it had none, the hospital's.
func (r *Reading) UnitToAmend() Unit {
	definition := r.Measure.Definition()
	if unit, isKnown := r.reportedIn(definition); isKnown {
		return unit
	}
	return definition.Shown
}

// OtherwiseReported is the sender's figure and unit, or empty if the hospital's unit gives the same figure.
func (r *Reading) OtherwiseReported() string {
	definition := r.Measure.Definition()
	unit, isKnown := r.reportedIn(definition)
	if !isKnown && r.Value.IsNumber() && r.ReportedUnit != "" { // the unit has since left the policy
		return r.ReportedValue + " " + r.ReportedUnit
	}
	if !isKnown || definition.isShownAlike(unit) {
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
