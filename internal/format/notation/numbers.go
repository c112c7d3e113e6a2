package notation

import (
	"regexp"
	"strings"

	"github.com/vigil-health/vigil/internal/problem"
)

// DecimalMark is what a sender puts before a fraction.
type DecimalMark string

// The marks.
const (
	DecimalPoint DecimalMark = "point"
	DecimalComma DecimalMark = "comma"
)

var (
	// A quantity is an optional bound, a number, and perhaps more.
	quantityParts = regexp.MustCompile(`^([<>]=?)? *([-+]?[.,]?\d(?:[\d.,']| \d{3}\b)*(?:[eE][-+]?\d+)?) *(\D.*)?$`)
	withPoint     = regexp.MustCompile(`^[-+]?(\d*|[1-9]\d{0,2}([, ']\d{3})+)(\.\d*)?([eE][-+]?\d+)?$`)
	withComma     = regexp.MustCompile(`^[-+]?(\d*|[1-9]\d{0,2}([. ']\d{3})+)(,\d+)?([eE][-+]?\d+)?$`)
	// eitherMark is a number, such as 1.200, that means one thing with a decimal point and another with a comma.
	eitherMark = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}[.,]\d{3}$`)

	fromPoint = strings.NewReplacer(",", "", " ", "", "'", "")
	fromComma = strings.NewReplacer(".", "", " ", "", "'", "", ",", ".")
)

// Ambiguous is the refusal of a number that could be read with either decimal mark.
type Ambiguous struct{ error }

func (a Ambiguous) Unwrap() error { return a.error }

// Unmistakable pads a number that was stored as one, so that its point cannot pass for a thousands mark.
func Unmistakable(number string) string {
	if eitherMark.MatchString(number) {
		return number + "0"
	}
	return number
}

// Numbers is how one sender writes numbers.
type Numbers struct {
	// Stated is empty unless someone has said which mark is used.
	Stated DecimalMark
	// MayUseComma says that a point is no safe guess, as in a table with semicolons between its cells.
	MayUseComma        bool
	sawPoint, sawComma bool
}

// Observe learns from a value that can be read in only one way.
func (n *Numbers) Observe(text string) {
	if (n.sawPoint || !strings.Contains(text, ".")) && !strings.Contains(text, ",") {
		return
	}
	if parts := quantityParts.FindStringSubmatch(Plain(text)); parts != nil {
		point := withPoint.MatchString(parts[2])
		comma := withComma.MatchString(parts[2])
		n.sawPoint = n.sawPoint || point && !comma
		n.sawComma = n.sawComma || comma && !point
	}
}

func (n *Numbers) parse(number string) (string, error) {
	point := withPoint.MatchString(number)
	comma := withComma.MatchString(number)
	mark := n.Stated
	switch {
	case point && !comma:
		mark = DecimalPoint
	case comma && !point:
		mark = DecimalComma
	case !point:
		return "", problem.Invalid("value", "%.40q is not a number", number)
	case !eitherMark.MatchString(number), mark != "":
	case n.sawComma && !n.sawPoint:
		mark = DecimalComma
	case n.sawComma, !n.sawPoint && (n.MayUseComma || strings.Contains(number, ",")):
		return "", Ambiguous{problem.Invalid("value", "%q could be %s or %s", number, fromPoint.Replace(number), fromComma.Replace(number))}
	}
	if mark == DecimalComma {
		return fromComma.Replace(number), nil
	}
	return fromPoint.Replace(number), nil
}
