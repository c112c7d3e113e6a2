package notation

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/problem"
)

const (
	signs = `[*!↑↓]+`
	// Only a laboratory means a flag by A or C. At the bedside they may be a site or a unit.
	bedsideFlags = `hh|ll|h|l|high|low`
	labFlags     = bedsideFlags + `|hi|lo|aa|a|c|cc|ch|cl|hc|lc|abn|abnormal|panic|crit(?:ical)?(?: (?:high|low))?`
)

func flagAtEnd(words string) *regexp.Regexp {
	return regexp.MustCompile(`(?i)(?:(?:^|\s|[(\[]|` + signs + `)(` + words + `)|[(\[]?(` + signs + `))[*!]*[)\]]?[*!]*$`)
}

var (
	bedsideFlag = flagAtEnd(bedsideFlags)
	labFlag     = flagAtEnd(labFlags)
	leadingFlag = regexp.MustCompile(`(?i)^[(\[]?(hh|ll|h|l|` + signs + `)[)\]]? *([<>\d].*)$`)
)

// mayBeInLitres is true of the measures beside which an L is never a flag.
func mayBeInLitres(definition *clinical.Definition) bool {
	return definition.Unit == clinical.Millilitre || slices.Contains(oxygenMeasures, definition.Measure)
}

// quantity reads a number with what may stand beside it: a bound, a unit, a qualifier such as "oral", and a flag.
func (n *Numbers) quantity(measure clinical.Measure, text, unit string) (Value, error) {
	definition := measure.Definition()
	var flag string
	numeric := text
	if parts := leadingFlag.FindStringSubmatch(text); parts != nil && definition.Lab {
		flag = parts[1]
		numeric = parts[2]
	}
	parts := quantityParts.FindStringSubmatch(numeric)
	if parts == nil {
		return single(measure, text, unit), nil
	}
	number, err := n.parse(parts[2])
	if err != nil {
		return Value{}, err
	}
	if definition.Kind == clinical.YesNo {
		number = strings.TrimSuffix(number, ".0")
	}
	rest := strings.TrimSpace(parts[3])
	own, isRead := unitAndQualifier(definition, rest)
	if !isRead {
		rest, flag = cutFlag(definition, rest)
		own, isRead = unitAndQualifier(definition, rest)
	}
	if !isRead {
		return Value{}, problem.Invalid("value", "%.40q is not a number, or one with a unit of this measure", text)
	}
	if own != "" && unit != "" && !isSameUnit(definition, own, unit) {
		return Value{}, problem.Invalid("value", "%.40q is not in the unit stated for it, %.40q", text, unit)
	}
	value := single(measure, parts[1]+number, cmp.Or(own, unit))
	value.Flag = flag
	return value, nil
}

func isSameUnit(definition *clinical.Definition, a, b string) bool {
	first, _ := definition.ParseUnit(a)
	second, _ := definition.ParseUnit(b)
	return first == second
}

// unitAndQualifier gives the unit, if there is one. It reports false unless all that follows leaves the value the patient's own.
func unitAndQualifier(definition *clinical.Definition, text string) (unit string, isRead bool) {
	if text == "" {
		return "", true
	}
	for cut := len(text); cut >= 0; cut-- {
		if cut > 0 && cut < len(text) && !strings.ContainsRune(" (,", rune(text[cut])) {
			continue
		}
		unit = strings.TrimSpace(text[:cut])
		_, err := definition.ParseUnit(unit)
		isUnit := unit == "" || err == nil
		if isUnit && (cut == len(text) || isQualifier(definition, text[cut:])) {
			return unit, true
		}
	}
	return "", false
}

// isQualifier wants a real word, since one letter is likelier a flag or a multiplier.
func isQualifier(definition *clinical.Definition, text string) bool {
	return len(Fold(text)) > 1 && terminology.FitOf(definition.Measure, text) == terminology.Own
}

func cutFlag(definition *clinical.Definition, text string) (rest, flag string) {
	pattern := bedsideFlag
	if definition.Lab {
		pattern = labFlag
	}
	parts := pattern.FindStringSubmatch(text)
	if parts == nil || parts[1] != "" && mayBeInLitres(definition) {
		return text, ""
	}
	return strings.TrimSpace(strings.TrimSuffix(text, parts[0])), parts[1] + parts[2]
}
