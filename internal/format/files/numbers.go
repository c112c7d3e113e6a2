package files

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/terminology"
)

// DecimalMark is what a file puts before a fraction.
type DecimalMark string

// The marks.
const (
	DecimalPoint DecimalMark = "point"
	DecimalComma DecimalMark = "comma"
)

var (
	// A value is an optional bound, a number, and perhaps a unit.
	quantityParts = regexp.MustCompile(`^([<>]=?)? *([-+]?[.,]?\d(?:[\d.,']| \d{3}\b)*(?:[eE][-+]?\d+)?) *(\D.*)?$`)
	withPoint     = regexp.MustCompile(`^[-+]?(\d*|[1-9]\d{0,2}([, ']\d{3})+)(\.\d*)?([eE][-+]?\d+)?$`)
	withComma     = regexp.MustCompile(`^[-+]?(\d*|[1-9]\d{0,2}([. ']\d{3})+)(,\d+)?([eE][-+]?\d+)?$`)
	// eitherMark is a number, such as 1.200, that means one thing with a decimal point and another with a comma.
	eitherMark = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}[.,]\d{3}$`)

	fromPoint = strings.NewReplacer(",", "", " ", "", "'", "")
	fromComma = strings.NewReplacer(".", "", " ", "", "'", "", ",", ".")
)

var errDecimalMark = fmt.Errorf("give --decimal=%s or --decimal=%s", DecimalPoint, DecimalComma)

// unmistakable pads a number that was stored as one, so that its point cannot pass for a thousands mark.
func unmistakable(number string) string {
	if eitherMark.MatchString(number) {
		return number + "0"
	}
	return number
}

// numberStyle is how one table writes numbers.
type numberStyle struct {
	stated             DecimalMark
	sawPoint, sawComma bool
	// semicolons are the delimiter where the comma is taken, so a point is then no safe guess.
	semicolons bool
}

// observe learns from a cell that can be read in only one way.
func (s *numberStyle) observe(cell string) {
	if (s.sawPoint || !strings.Contains(cell, ".")) && !strings.Contains(cell, ",") {
		return
	}
	if parts := quantityParts.FindStringSubmatch(plain(cell)); parts != nil {
		point := withPoint.MatchString(parts[2])
		comma := withComma.MatchString(parts[2])
		s.sawPoint = s.sawPoint || point && !comma
		s.sawComma = s.sawComma || comma && !point
	}
}

func (s *numberStyle) parse(number string) (string, error) {
	point := withPoint.MatchString(number)
	comma := withComma.MatchString(number)
	mark := s.stated
	switch {
	case point && !comma:
		mark = DecimalPoint
	case comma && !point:
		mark = DecimalComma
	case !point:
		return "", fmt.Errorf("%.40q is not a number", number)
	case !eitherMark.MatchString(number), mark != "":
	case s.sawComma && !s.sawPoint:
		mark = DecimalComma
	case s.sawComma, !s.sawPoint && (s.semicolons || strings.Contains(number, ",")):
		return "", fmt.Errorf("%q could be %s or %s: %w", number, fromPoint.Replace(number), fromComma.Replace(number), errDecimalMark)
	}
	if mark == DecimalComma {
		return fromComma.Replace(number), nil
	}
	return fromPoint.Replace(number), nil
}

// codeWords are how charts spell values that the clinical package knows by another word.
var codeWords = map[clinical.Measure]map[string]clinical.Code{
	clinical.OnOxygen: {"air": clinical.No, "roomair": clinical.No, "ra": clinical.No, "oxygen": clinical.Yes, "o2": clinical.Yes},
	clinical.ACVPU:    {"newconfusion": clinical.Confused, "verbal": clinical.Voice},

	clinical.RespiratoryDistress: {
		"nil": clinical.NoDistress, "no": clinical.NoDistress, "normal": clinical.NoDistress, "mod": clinical.ModerateDistress,
	},
	clinical.OxygenDevice: {
		"ra": clinical.Air, "roomair": clinical.Air,
		"nc": clinical.NasalCannula, "np": clinical.NasalCannula, "nasalprongs": clinical.NasalCannula, "nasalcannulae": clinical.NasalCannula,
		"fm": clinical.FaceMask, "mask": clinical.FaceMask, "facemask": clinical.FaceMask, "simplemask": clinical.FaceMask,
		"venturi": clinical.FaceMask, "venturimask": clinical.FaceMask,
		"hb": clinical.HeadBox, "headbox": clinical.HeadBox, "oxyhood": clinical.HeadBox,
		"nrb": clinical.NonRebreather, "nrbm": clinical.NonRebreather, "nonrebreather": clinical.NonRebreather,
		"nonrebreathermask": clinical.NonRebreather, "nonrebreathemask": clinical.NonRebreather, "reservoirmask": clinical.NonRebreather,
		"hf": clinical.HighFlow, "hfnc": clinical.HighFlow, "hfno": clinical.HighFlow, "highflow": clinical.HighFlow,
		"highflownasalcannula": clinical.HighFlow,
		"bpap":                 clinical.BiPAP,
	},
}

// rawReadings turns a cell into one reading, or two for a blood pressure.
func (s *numberStyle) rawReadings(meaning Meaning, cell string) ([]clinical.RawReading, error) {
	if meaning.Measure != bloodPressure {
		raw, err := s.rawReading(meaning, plain(cell))
		return []clinical.RawReading{raw}, err
	}
	upper, lower, isPair := strings.Cut(plain(cell), "/")
	if !isPair {
		if quantityParts.MatchString(upper) {
			return nil, fmt.Errorf("the blood pressure %.40q is not in the form 120/80", cell)
		}
		lower = upper // a word such as "refused" stands for both
	}
	diastolic, err := s.rawReading(Meaning{clinical.DiastolicBP, meaning.Unit}, strings.TrimSpace(lower))
	if err != nil {
		return nil, err
	}
	systolic, err := s.rawReading(Meaning{clinical.SystolicBP, diastolic.Unit}, strings.TrimSpace(upper))
	return []clinical.RawReading{systolic, diastolic}, err
}

func (s *numberStyle) rawReading(meaning Meaning, cell string) (clinical.RawReading, error) {
	raw := clinical.RawReading{Measure: string(meaning.Measure), Value: cell, Unit: meaning.Unit}
	if isDigits(cell) || isPlainDecimal(cell) && meaning.Measure.Definition().Kind != clinical.YesNo {
		return raw, nil
	}
	parts := quantityParts.FindStringSubmatch(cell)
	if parts == nil {
		if code, known := codeWords[meaning.Measure][fold(cell)]; known {
			raw.Value = string(code)
		}
		if absence := terminology.Absence(meaning.Measure, cell); absence != "" {
			raw.Value = string(absence)
		}
		return raw, nil
	}
	number, err := s.parse(parts[2])
	if err != nil {
		return raw, fmt.Errorf("%s: %w", meaning.Measure, err)
	}
	if own := (Meaning{meaning.Measure, parts[3]}); own.Unit != "" {
		inCell, err := own.parseUnit()
		if err != nil {
			return raw, fmt.Errorf("%s: %.40q is not a number, or one with a unit of this measure", meaning.Measure, cell)
		}
		if stated, _ := meaning.parseUnit(); meaning.Unit != "" && stated != inCell {
			return raw, fmt.Errorf("%s: %.40q is not in the unit stated for it, %.40q", meaning.Measure, cell, meaning.Unit)
		}
		raw.Unit = own.Unit
	}
	if meaning.Measure.Definition().Kind == clinical.YesNo {
		number = strings.TrimSuffix(number, ".0")
	}
	raw.Value = parts[1] + number
	return raw, nil
}

func isDigit(char rune) bool { return char >= '0' && char <= '9' }

func isDigits(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(char rune) bool { return !isDigit(char) })
}

// isPlainDecimal is true of 36.8, which can be read in only one way.
func isPlainDecimal(text string) bool {
	whole, fraction, _ := strings.Cut(text, ".")
	return isDigits(whole) && isDigits(fraction) && len(fraction) != len("000")
}

// saysMissing reports whether a cell holds one of the usual marks for "not measured".
func saysMissing(cell string) bool {
	if len(cell) > len("none") {
		return false
	}
	switch strings.ToLower(cell) {
	case "nan", "na", "n/a", "null", "none", `\n`, ".", "-", "--", "–", "—":
		return true
	default:
		return false
	}
}
