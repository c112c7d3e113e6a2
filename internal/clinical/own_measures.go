package clinical

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/shopspring/decimal"

	"github.com/vigil-health/vigil/internal/problem"
)

// OwnMeasure is a measure as a hospital's policy writes it. Under a built-in name, it changes what it gives.
type OwnMeasure struct {
	Label string `json:"label"`
	Unit  string `json:"unit"`
	// OtherUnits say how many of Unit each is.
	OtherUnits map[string]Figure `json:"other_units"`
	Plausible  []Figure          `json:"plausible"`
	Healthy    *Figure           `json:"healthy"`
	Values     []string          `json:"values"`
	Lab        *bool             `json:"lab"`
	LOINC      []string          `json:"loinc"`
	Names      []string          `json:"names"`
}

// Figure is a number in a policy, exactly as it was written.
type Figure struct{ decimal.Decimal }

// UnmarshalText takes what a reading's value may be, so no exponent can make it costly.
func (f *Figure) UnmarshalText(text []byte) (err error) {
	f.Decimal, err = ParseNumber(strings.TrimSpace(string(text)))
	return err
}

const (
	mostOwnMeasures = 200
	mostChoices     = 50
	mostNames       = 50
	longestLabel    = 60
)

var (
	namePattern   = regexp.MustCompile(`^[a-z][a-z0-9_]{0,39}$`)
	choicePattern = regexp.MustCompile(`^[a-z0-9+][a-z0-9_+]{0,39}$`)
	loincPattern  = regexp.MustCompile(`^[0-9]{1,7}-[0-9]$`)
	concentration = regexp.MustCompile(`/[mdu]?l$`)
)

var reservedNames = []Measure{
	"patient", "mrn", "visit", "time", "date", "measure", "value", "unit", "source", "status", "age", "adult", "pregnant", "primary", "qsofa", "sofa",
}

// CheckName refuses a name that could not be a key in the API, a column or a word in a rule.
func CheckName(field, name string) error {
	if !namePattern.MatchString(name) {
		return problem.Invalid(field, "%.40q cannot be a name: use up to 40 lower-case letters, digits and _, starting with a letter", name)
	}
	return nil
}

// CheckLine refuses words for staff that would not fit on a screen or in a page.
func CheckLine(field, text string, longest int) error {
	if utf8.RuneCountInString(text) > longest || strings.ContainsFunc(text, unicode.IsControl) {
		return problem.Invalid(field, "must be one line of at most %d characters", longest)
	}
	return nil
}

// WithMeasures adds a hospital's own.
func (c *Catalogue) WithMeasures(own map[Measure]OwnMeasure) (*Catalogue, error) {
	if len(own) > mostOwnMeasures {
		return nil, problem.Invalid("", "there can be at most %d", mostOwnMeasures)
	}
	next := c.clone()
	for _, measure := range slices.Sorted(maps.Keys(own)) {
		definition, err := own[measure].define(measure, c.byName[measure])
		if err != nil {
			return nil, problem.Within(string(measure), err)
		}
		next.put(definition)
	}
	return next, nil
}

func (o OwnMeasure) define(measure Measure, builtIn *Definition) (definition Definition, err error) {
	if err := o.checkWords(measure); err != nil {
		return definition, err
	}
	switch {
	case builtIn != nil:
		definition, err = o.change(*builtIn)
	case len(o.Values) > 0:
		definition, err = o.defineCoded(measure)
	default:
		definition, err = o.defineNumeric(measure)
	}
	definition.Measure = measure
	definition.Label = cmp.Or(strings.TrimSpace(o.Label), definition.Label, sentence(string(measure)))
	definition.LOINC = o.LOINC
	definition.Names = o.Names
	definition.Own = builtIn == nil
	return definition, err
}

// sentence makes a label of a name.
func sentence(name string) string {
	return strings.ToUpper(name[:1]) + strings.ReplaceAll(name[1:], "_", " ")
}

func (o OwnMeasure) checkWords(measure Measure) error {
	if err := CheckName("", string(measure)); err != nil {
		return err
	}
	if slices.Contains(reservedNames, measure) {
		return problem.Invalid("", "files and rules use this name for something else; give yours another")
	}
	if proper, isAlias := measureAliases[measure]; isAlias {
		return problem.Invalid("", "this is another name for %s", proper)
	}
	for _, code := range o.LOINC {
		if !loincPattern.MatchString(code) {
			return problem.Invalid("loinc", "%.40q is not a LOINC code, such as 2000-8", code)
		}
	}
	if len(o.LOINC) > mostNames || len(o.Names) > mostNames {
		return problem.Invalid("", "it can have at most %d codes, and as many names", mostNames)
	}
	for _, name := range o.Names {
		if err := CheckLine("names", name, longestLabel); err != nil {
			return err
		}
	}
	return CheckLine("label", o.Label, longestLabel)
}

// change leaves a built-in measure's canonical unit as it is. The hospital's becomes the one that is shown.
func (o OwnMeasure) change(definition Definition) (Definition, error) {
	changesKind := len(o.Values) > 0 || o.Lab != nil && *o.Lab != definition.Lab
	hasFigures := o.Unit != "" || o.Plausible != nil || o.Healthy != nil || len(o.OtherUnits) > 0
	if changesKind || hasFigures && (!definition.HasNumbers() || definition.IsOfGCS()) {
		return definition, problem.Invalid("", "this measure is built in, and its kind of value cannot change; give yours another name")
	}
	if o.Unit != "" {
		unit, err := definition.ParseUnit(o.Unit)
		if err != nil {
			return definition, problem.Invalid("unit", "this measure is built in, with the units %v; for %.40q, give yours another name", definition.units, o.Unit)
		}
		definition.Shown = unit
	}
	err := o.setFigures(&definition)
	return definition, err
}

func (o OwnMeasure) defineNumeric(measure Measure) (Definition, error) {
	if o.Plausible == nil {
		return Definition{}, problem.Invalid("", "give a number its plausible range, as in \"plausible: [0, 100]\", or list the values of a coded measure under values")
	}
	if err := CheckLine("unit", o.Unit, maxUnitLength); err != nil {
		return Definition{}, err
	}
	unit := unitWritten(o.Unit)
	definition := Definition{Measure: measure, Unit: unit, Shown: unit, Lab: concentration.MatchString(foldUnit(o.Unit))}
	if o.Lab != nil {
		definition.Lab = *o.Lab
	}
	err := o.setFigures(&definition)
	return definition, err
}

// setFigures takes them in the unit that is shown.
func (o OwnMeasure) setFigures(d *Definition) error {
	canonical := func(figure Figure) decimal.Decimal { return d.ToCanonical(figure.Decimal, d.Shown) }
	if o.Plausible != nil {
		if len(o.Plausible) != 2 || !o.Plausible[0].LessThan(o.Plausible[1].Decimal) {
			return problem.Invalid("plausible", "give the least value and then the greatest, as in [0, 100]")
		}
		d.Min = canonical(o.Plausible[0])
		d.Max = canonical(o.Plausible[1])
	}
	if o.Healthy != nil {
		d.typical = new(canonical(*o.Healthy))
	}
	if d.typical != nil && (d.typical.LessThan(d.Min) || d.typical.GreaterThan(d.Max)) {
		return problem.Invalid("plausible", "it leaves out %s, which is a healthy value", d.Show(*d.typical))
	}
	conversions := map[Unit]conversion{}
	maps.Copy(conversions, d.conversions)
	for _, written := range slices.Sorted(maps.Keys(o.OtherUnits)) {
		unit, factor := unitWritten(written), o.OtherUnits[written]
		if hasUnit(conversions, unit) || unit == d.Unit || !factor.IsPositive() || !conversions[d.Shown].offset.IsZero() {
			return problem.Invalid("other_units", "%.40q must be a unit that the measure lacks, with how many %s it is", written, d.Shown)
		}
		conversions[unit] = conversion{factor: canonical(factor), divisor: Number("1")}
	}
	for _, unit := range equalsOf(d.Unit) {
		if !hasUnit(conversions, unit) {
			conversions[unit] = times("1")
		}
	}
	d.conversions = conversions
	return nil
}

func hasUnit(conversions map[Unit]conversion, unit Unit) bool {
	for known := range conversions {
		if strings.EqualFold(string(known), string(unit)) {
			return true
		}
	}
	return false
}

func (o OwnMeasure) defineCoded(measure Measure) (Definition, error) {
	definition := Definition{Measure: measure, Kind: Choice, Lab: o.Lab != nil && *o.Lab}
	if o.Unit != "" || o.Plausible != nil || o.Healthy != nil || len(o.OtherUnits) > 0 {
		return definition, problem.Invalid("values", "a measure has either values or numbers, so this one takes no unit or range")
	}
	if len(o.Values) < 2 || len(o.Values) > mostChoices {
		return definition, problem.Invalid("values", "give from 2 to %d", mostChoices)
	}
	var answers []Code
	for _, written := range o.Values {
		word := strings.ToLower(strings.TrimSpace(written))
		choice := Code(underscores.Replace(word))
		isReserved := Value{Code: choice}.IsAbsent() || slices.Contains(definition.Choices, choice)
		if isReserved || !choicePattern.MatchString(string(choice)) {
			return definition, problem.Invalid("values", "%.40q cannot be a value: each is a few words in a to z, digits or +, given once, and any measure can already be refused", written)
		}
		definition.Choices = append(definition.Choices, choice)
		answers = append(answers, codeWords[YesNo][word])
	}
	slices.Sort(answers)
	if slices.Equal(answers, []Code{No, Yes}) {
		definition.Kind = YesNo
		definition.Choices = nil
	} else if slices.Contains(definition.Choices, Yes) || slices.Contains(definition.Choices, No) {
		return definition, problem.Invalid("values", "write yes and no where there are further values")
	}
	return definition, nil
}
