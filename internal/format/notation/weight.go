package notation

import (
	"math"
	"regexp"
	"slices"
	"strconv"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/problem"
)

const (
	poundsInAStone = 14
	ouncesInAPound = 16

	stoneWord   = ` *(?:stones?|st)\.?`
	poundWord   = ` *(?:pounds?|lbs?|#)\.?`
	ounceWord   = ` *(?:ounces?|ozs?)\.?`
	weightJoint = `(?:,| and)? *`
	lastPart    = `(\d{1,2}(?:\.\d{1,2})?)`
)

// weightsInParts each capture stones, pounds and ounces. The last part may lack its unit.
var weightsInParts = []*regexp.Regexp{
	regexp.MustCompile(`(?i)^()(\d{1,4})` + poundWord + weightJoint + lastPart + `(?:` + ounceWord + `)?$`),
	regexp.MustCompile(`(?i)^(\d{1,3})` + stoneWord + weightJoint + lastPart + `(?:` + poundWord + `)?()$`),
	regexp.MustCompile(`(?i)^(\d{1,3})` + stoneWord + weightJoint + `(\d{1,2})` + poundWord + weightJoint + lastPart + ounceWord + `$`),
}

// weight reads "7 lb 4 oz" and "11 st 3 lb" as pounds.
func (n *Numbers) weight(text, unit string) (Value, error) {
	for _, pattern := range weightsInParts {
		if parts := pattern.FindStringSubmatch(text); parts != nil {
			return addUpWeight(parts, unit)
		}
	}
	return n.quantity(clinical.Weight, text, unit)
}

func addUpWeight(parts []string, unit string) (Value, error) {
	text := parts[0]
	stated, _ := clinical.Weight.Definition().ParseUnit(unit)
	if unit != "" && !slices.Contains([]clinical.Unit{clinical.Stone, clinical.Pound, clinical.Ounce}, stated) {
		return Value{}, problem.Invalid("value", "%.40q is not in the unit stated for it, %.40q", text, unit)
	}
	// A part that is left out is 0.
	stones, _ := strconv.ParseFloat(parts[1], 64)
	pounds, _ := strconv.ParseFloat(parts[2], 64)
	ounces, _ := strconv.ParseFloat(parts[3], 64)
	if ounces >= ouncesInAPound || parts[1] != "" && pounds >= poundsInAStone {
		return Value{}, problem.Invalid("value", "%.40q has a part that is too large: a stone has 14 pounds, and a pound 16 ounces", text)
	}
	// A hundredth of an ounce needs six places.
	total := math.Round((stones*poundsInAStone+pounds+ounces/ouncesInAPound)*1e6) / 1e6
	return single(clinical.Weight, Unmistakable(strconv.FormatFloat(total, 'f', -1, 64)), string(clinical.Pound)), nil
}
