package care

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/problem"
)

// Span is a duration that is stored as a person would write it.
type Span time.Duration

// Duration converts it.
func (s Span) Duration() time.Duration { return time.Duration(s) }

// UnmarshalText reads a duration that is not negative.
func (s *Span) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	if err != nil || parsed < 0 {
		return fmt.Errorf("%.40q is not a duration: write one with its unit, such as 90s, 30m or 48h", text)
	}
	*s = Span(parsed)
	return nil
}

var zeroUnits = regexp.MustCompile(`(h)0m0s$|(m)0s$`)

func (s Span) String() string { return zeroUnits.ReplaceAllString(s.Duration().String(), "$1$2") }

// MarshalText writes what UnmarshalText reads.
func (s Span) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// List is a list that YAML may give as its one item.
type List[T any] []T

// UnmarshalYAML takes either form.
func (l *List[T]) UnmarshalYAML(decode func(any) error) error {
	var written any
	if err := decode(&written); err != nil {
		return err
	}
	if _, isList := written.([]any); isList {
		return decode((*[]T)(l))
	}
	*l = make(List[T], 1)
	return decode(&(*l)[0])
}

// UnmarshalYAML also takes the word staff.
func (t *Trigger) UnmarshalYAML(decode func(any) error) error {
	type keys Trigger
	return decodeOrStaff(decode, (*keys)(t), &t.isStaff, "{alert: RULE} or {reading: {MEASURE: LIMIT}}")
}

// UnmarshalYAML also takes the word staff.
func (c *Completion) UnmarshalYAML(decode func(any) error) error {
	type keys Completion
	return decodeOrStaff(decode, (*keys)(c), &c.Staff, "{reading: MEASURE} or {treatment: KIND}")
}

func decodeOrStaff(decode func(any) error, keys any, isStaff *bool, otherForms string) error {
	var written any
	if err := decode(&written); err != nil {
		return err
	}
	if _, hasKeys := written.(map[string]any); hasKeys {
		return decode(keys)
	}
	if written != "staff" {
		return fmt.Errorf("write staff, %s", otherForms)
	}
	*isStaff = true
	return nil
}

// Limits are passed by a reading that passes the limit of its own measure.
type Limits map[clinical.Measure]Limit

func (all Limits) measures() []clinical.Measure { return slices.Sorted(maps.Keys(all)) }

func (all Limits) has(measure clinical.Measure) bool {
	_, found := all[measure]
	return found
}

func (all Limits) arePassedBy(reading *clinical.Reading) bool {
	limit, found := all[reading.Measure]
	return found && hasValue(reading) && limit.isPassedBy(reading)
}

// Limit is written "above 2", "below 90", "4 or more" or "3 or less", or as codes: "P or U".
type Limit struct {
	side      clinical.Side
	edge      decimal.Decimal
	inclusive bool
	// unit is as written, until prepare has converted the edge.
	unit  string
	codes []clinical.Code
}

var (
	exclusiveLimit = regexp.MustCompile(`(?i)^(above|below) (\S+) ?(.*)$`)
	inclusiveLimit = regexp.MustCompile(`(?i)^(\S+) ?(.*) or (more|less)$`)
)

const limitForms = `write "above N", "below N", "N or more" or "N or less"`

// UnmarshalText reads a limit. Whether it suits its measure is checked later.
func (l *Limit) UnmarshalText(text []byte) (err error) {
	*l = Limit{side: clinical.High}
	written := strings.Join(strings.Fields(string(text)), " ")
	var direction, number string
	if parts := exclusiveLimit.FindStringSubmatch(written); parts != nil {
		direction = parts[1]
		number = parts[2]
		l.unit = parts[3]
	} else if parts := inclusiveLimit.FindStringSubmatch(written); parts != nil {
		direction = parts[3]
		number = parts[1]
		l.unit = parts[2]
		l.inclusive = true
	} else {
		for code := range strings.SplitSeq(written, " or ") {
			l.codes = append(l.codes, clinical.Code(code))
		}
		return nil
	}
	if strings.EqualFold(direction, "below") || strings.EqualFold(direction, "less") {
		l.side = clinical.Low
	}
	l.edge, err = clinical.ParseNumber(number)
	if err != nil {
		return fmt.Errorf("%.40q is not a limit: %s, with a space before any unit", written, limitForms)
	}
	return nil
}

func (l Limit) String() string {
	switch {
	case l.codes != nil:
		words := make([]string, len(l.codes))
		for i, code := range l.codes {
			words[i] = string(code)
		}
		return strings.Join(words, " or ")
	case l.inclusive && l.side == clinical.High:
		return l.edge.String() + " or more"
	case l.inclusive:
		return l.edge.String() + " or less"
	case l.side == clinical.High:
		return "above " + l.edge.String()
	default:
		return "below " + l.edge.String()
	}
}

// MarshalText writes a prepared limit, in its measure's canonical unit.
func (l Limit) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

func (l Limit) isPassedBy(reading *clinical.Reading) bool {
	if !reading.Value.IsNumber() {
		return slices.Contains(l.codes, reading.Value.Code)
	}
	order := clinical.Compare(reading.Amount(), l.edge)
	return l.codes == nil && (order == int(l.side) || order == 0 && l.inclusive)
}

// prepare reads the limit's values as intake would read a measure's.
func (l Limit) prepare(measure clinical.Measure, catalogue *clinical.Catalogue) (Limit, error) {
	definition := catalogue.Definition(measure)
	hasNumbers := definition.HasNumbers()
	switch {
	case hasNumbers && l.codes != nil:
		return l, problem.Invalid("", "%.40q is not a limit: %s", l, limitForms)
	case !hasNumbers && l.codes == nil:
		return l, problem.Invalid("", `%s has no numbers: give its values, as in "P or U"`, measure)
	case !hasNumbers:
		return l.prepareCodes(measure, catalogue)
	}
	raw := clinical.RawReading{Measure: string(measure), Value: l.edge.String(), Unit: l.unit}
	if raw.Unit == "" {
		raw.Unit = string(definition.Shown)
	}
	edge, err := catalogue.Normalize(raw)
	if err != nil {
		return l, problem.Invalid("", "%v", err)
	}
	if edge.Flag == clinical.Implausible {
		plausible := fmt.Sprintf("%s to %s %s", definition.ToShown(definition.Min), definition.ToShown(definition.Max), definition.Shown)
		return l, problem.Invalid("", "%s %s is no plausible value: the range is %s", l.edge, raw.Unit, plausible)
	}
	// Many hospitals report these in SI units, in which the same number can be plausible too.
	if l.unit == "" && definition.Shown == clinical.MilligramPerDecilitre {
		return l, problem.Invalid("", "write the unit after %s: one of %v", l.edge, definition.Units())
	}
	l.edge = edge.Value.Number
	l.unit = ""
	return l, nil
}

func (l Limit) prepareCodes(measure clinical.Measure, catalogue *clinical.Catalogue) (Limit, error) {
	var codes []clinical.Code
	for _, written := range l.codes {
		reading, err := catalogue.Normalize(clinical.RawReading{Measure: string(measure), Value: string(written)})
		if err != nil {
			return l, problem.Invalid("", "%v", err)
		}
		if reading.Value.IsAbsent() {
			return l, problem.Invalid("", "%s is no value of %s", written, measure)
		}
		codes = append(codes, reading.Value.Code)
	}
	l.codes = codes
	return l, nil
}
