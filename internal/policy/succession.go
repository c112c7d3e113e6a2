package policy

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/problem"
)

// CheckUnitsKept refuses a number that has stayed as it was in the policy before, while the unit that it is read in has changed.
// A policy that cannot be read has no say.
func CheckUnitsKept(earlierText, laterText string) error {
	earlier, earlierCatalogue := readFigures(earlierText)
	later, laterCatalogue := readFigures(laterText)
	for _, is := range laterCatalogue.Measures() {
		was := earlierCatalogue.Definition(is.Measure)
		if was == nil || !is.HasNumbers() || !was.HasNumbers() || is.ToShown(is.Max).Equal(was.ToShown(is.Max)) {
			continue
		}
		before, now := bareFigures(earlier, is.Measure), bareFigures(later, is.Measure)
		for _, field := range slices.Sorted(maps.Keys(now)) {
			if slices.Contains(slices.Collect(maps.Values(before)), now[field]) {
				return problem.Invalid(field, "its numbers were in %s, and would now be read in %s; convert them",
					was.Shown.Symbol(), is.Shown.Symbol())
			}
		}
	}
	return nil
}

func readFigures(text string) (tree, *clinical.Catalogue) {
	text = strings.TrimPrefix(text, "\ufeff")
	doc, err := readDocument(text)
	if err != nil {
		return nil, clinical.BuiltIn
	}
	catalogue, err := doc.catalogue()
	if err != nil {
		return nil, clinical.BuiltIn
	}
	return doc.keys, catalogue
}

// figure is some YAML that has a measure's numbers without a unit. Its place leaves out positions in lists, which can shift.
type figure struct{ place, text string }

var (
	unitless  = regexp.MustCompile(`(?i)^(below |above )?[-0-9.]+$`)
	positions = regexp.MustCompile(`\[\d+\]`)
	trendKeys = map[string]clinical.Measure{"temperature_rise": clinical.Temperature, "haemoglobin_fall": clinical.Haemoglobin}
)

// bareFigures finds a measure's thresholds, bands and rules, by their fields. A bundle must write its units.
func bareFigures(written tree, measure clinical.Measure) map[string]figure {
	found := map[string]figure{}
	named := regexp.MustCompile(`\b` + string(measure) + `\b`)
	var walk func(field, key string, value any, isOfMeasure bool)
	walk = func(field, key string, value any, isOfMeasure bool) {
		isOfMeasure = isOfMeasure || key == string(measure) || trendKeys[key] == measure
		mapping, isMapping := value.(tree)
		list, isList := value.([]any)
		switch {
		case isMapping:
			for inner, value := range mapping {
				walk(field+"."+inner, inner, value, isOfMeasure)
			}
		case isList && !isOfMeasure:
			for i, value := range list {
				walk(fmt.Sprintf("%s[%d]", field, i), "", value, false)
			}
		default:
			text := fmt.Sprint(value)
			if isOfMeasure && (isList || unitless.MatchString(text)) || key == "when" && named.MatchString(text) {
				found[field] = figure{positions.ReplaceAllString(field, ""), text}
			}
		}
	}
	for _, key := range []string{"rules", "scores", "sites", "wards"} {
		walk(key, key, written[key], false)
	}
	return found
}
