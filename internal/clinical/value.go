package clinical

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/vigil-health/vigil/internal/problem"
)

// Code is a value that is not a number.
type Code string

// The codes. Any measure may be Refused or NotMeasurable.
const (
	Alert         Code = "A"
	Confused      Code = "C"
	Voice         Code = "V"
	Pain          Code = "P"
	Unresponsive  Code = "U"
	NotTestable   Code = "NT"
	Yes           Code = "true"
	No            Code = "false"
	Refused       Code = "refused"
	NotMeasurable Code = "not_measurable"
	// Unconfirmed is never charted. It is how the rules see an implausible vital sign that may be true.
	Unconfirmed Code = "unconfirmed"
)

// The oxygen devices.
const (
	Air           Code = "air"
	NasalCannula  Code = "nasal_cannula"
	FaceMask      Code = "face_mask"
	HeadBox       Code = "head_box"
	NonRebreather Code = "non_rebreather"
	HighFlow      Code = "high_flow"
	CPAP          Code = "cpap"
	BiPAP         Code = "bipap"
)

// The grades of respiratory distress.
const (
	NoDistress       Code = "none"
	MildDistress     Code = "mild"
	ModerateDistress Code = "moderate"
	SevereDistress   Code = "severe"
)

// Value is a Code or, when Code is empty, a Number in the measure's canonical unit.
type Value struct {
	Number decimal.Decimal
	Code   Code
}

// IsNumber reports whether the value is a quantity.
func (v Value) IsNumber() bool { return v.Code == "" }

// IsAbsent reports whether someone tried and got no value.
func (v Value) IsAbsent() bool {
	return v.Code == Refused || v.Code == NotMeasurable || v.Code == Unconfirmed
}

// Equal compares numbers by size, so 37 equals 37.0.
func (v Value) Equal(other Value) bool {
	return v.Code == other.Code && Compare(v.Number, other.Number) == 0
}

func (v Value) String() string {
	if v.IsNumber() {
		return v.Number.String()
	}
	return string(v.Code)
}

// MarshalJSON writes a number, a boolean or a string, without passing through a float.
func (v Value) MarshalJSON() ([]byte, error) {
	if v.IsNumber() || v.Code == Yes || v.Code == No {
		return []byte(v.String()), nil
	}
	return json.Marshal(string(v.Code))
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (v *Value) UnmarshalJSON(data []byte) (err error) {
	*v = Value{}
	switch text := string(data); {
	case strings.HasPrefix(text, `"`):
		return json.Unmarshal(data, &v.Code)
	case text == string(Yes), text == string(No):
		v.Code = Code(text)
	default:
		v.Number, err = ParseNumber(text)
	}
	return err
}

// Comparator marks a result that lay outside what the analyser can measure.
type Comparator string

// The comparators; Exactly is an ordinary value.
const (
	Exactly     Comparator = ""
	LessThan    Comparator = "<"
	AtMost      Comparator = "<="
	GreaterThan Comparator = ">"
	AtLeast     Comparator = ">="
)

func cutComparator(text string) (Comparator, string) {
	for _, comparator := range []Comparator{AtMost, AtLeast, LessThan, GreaterThan} {
		if rest, found := strings.CutPrefix(text, string(comparator)); found {
			return comparator, strings.TrimSpace(rest)
		}
	}
	return Exactly, text
}

var (
	absenceWords = map[string]Code{"refused": Refused, "not_measurable": NotMeasurable, "not measurable": NotMeasurable}
	codeWords    = map[Kind]map[string]Code{
		YesNo: {"true": Yes, "yes": Yes, "y": Yes, "1": Yes, "false": No, "no": No, "n": No, "0": No},
		ConsciousnessLevel: {
			"a": Alert, "alert": Alert, "c": Confused, "confusion": Confused, "confused": Confused,
			"v": Voice, "voice": Voice, "p": Pain, "pain": Pain, "u": Unresponsive, "unresponsive": Unresponsive,
		},
		GCSPart: {"nt": NotTestable},
	}
	// underscores lets "nasal cannula" and "non-rebreather" be written as people say them.
	underscores = strings.NewReplacer(" ", "_", "-", "_")
)

// HasChoice reports whether words are one of the measure's Choices.
func (d *Definition) HasChoice(words string) bool {
	return d.Kind == Choice && slices.Contains(d.Choices, Code(underscores.Replace(strings.ToLower(words))))
}

// ParseCode returns an empty code when the text should be a number.
func (d *Definition) ParseCode(text string) (Code, error) {
	word := strings.ToLower(text)
	if code, found := absenceWords[word]; found {
		return code, nil
	}
	if code, found := codeWords[d.Kind][word]; found {
		return code, nil
	}
	switch d.Kind {
	case Choice:
		if choice := Code(underscores.Replace(word)); slices.Contains(d.Choices, choice) {
			return choice, nil
		}
		return "", problem.Invalid("value", "%s is one of %v, not %.40q", d.Measure, d.Choices, text)
	case YesNo:
		return "", problem.Invalid("value", "%s is true or false, not %.40q", d.Measure, text)
	case ConsciousnessLevel:
		return "", problem.Invalid("value", "%s is one of A, C, V, P and U, not %.40q", d.Measure, text)
	default:
		return "", nil
	}
}
