package ase

import (
	"math"
	"slices"

	"github.com/shopspring/decimal"
)

// Criterion is a kind of organ dysfunction.
type Criterion string

// The criteria.
const (
	Vasopressor      Criterion = "vasopressor"
	Ventilation      Criterion = "ventilation"
	Kidney           Criterion = "kidney"
	Liver            Criterion = "liver"
	Thrombocytopenia Criterion = "platelets"
	RaisedLactate    Criterion = "lactate"
)

var (
	two           = decimal.NewFromInt(2)
	highestEGFR   = decimal.NewFromInt(60)
	fewPlatelets  = decimal.NewFromInt(100)
	highBilirubin = decimal.RequireFromString("34.2") // 2.0 mg/dL
	highLactate   = decimal.NewFromInt(18)            // 2.0 mmol/L
)

// dysfunction gives the criteria that are met in a window, against baselines from some results, and the first such day.
func (s Stay) dysfunction(span window, baselines []Lab) (criteria []Criterion, first Day) {
	first = math.MaxInt32
	for _, found := range s.findings(span, baselines) {
		criteria = append(criteria, found.criterion)
		first = min(first, found.day)
	}
	slices.Sort(criteria)
	return slices.Compact(criteria), first
}

// finding is a criterion that was met on a day.
type finding struct {
	criterion Criterion
	day       Day
}

func (s Stay) findings(span window, baselines []Lab) []finding {
	var found []finding
	for _, days := range s.Infusions {
		found = append(found, startsIn(span, Vasopressor, days)...)
	}
	found = append(found, startsIn(span, Ventilation, s.Ventilated)...)
	for _, lab := range s.Labs {
		if !span.has(lab.Day) {
			continue
		}
		if criterion, met := s.labCriterion(lab, baselines); met {
			found = append(found, finding{criterion, lab.Day})
		}
	}
	return found
}

// startsIn finds the days of a window on which a treatment ran, and had not the day before.
func startsIn(span window, criterion Criterion, days []Day) []finding {
	var found []finding
	for _, day := range days {
		if span.has(day) && !slices.Contains(days, day-1) {
			found = append(found, finding{criterion, day})
		}
	}
	return found
}

// labCriterion gives the criterion that a result bears on, and whether it meets it.
func (s Stay) labCriterion(lab Lab, baselines []Lab) (Criterion, bool) {
	lowest, highest := lab.Value, lab.Value
	for _, other := range baselines {
		if other.Analyte == lab.Analyte && other.Day >= firstDay {
			lowest = decimal.Min(lowest, other.Value)
			highest = decimal.Max(highest, other.Value)
		}
	}
	doubled := lowest.IsPositive() && lab.Value.GreaterThanOrEqual(lowest.Mul(two))
	halvedFrom := func(baseline decimal.Decimal) bool { return lab.Value.Mul(two).LessThanOrEqual(baseline) }
	switch lab.Analyte {
	case Creatinine:
		return Kidney, !s.EndStageRenal && doubled
	case EGFR:
		return Kidney, !s.EndStageRenal && halvedFrom(decimal.Min(highest, highestEGFR))
	case Bilirubin:
		return Liver, doubled && lab.Value.GreaterThanOrEqual(highBilirubin)
	case Platelets:
		becameFew := highest.GreaterThanOrEqual(fewPlatelets) && lab.Value.LessThan(fewPlatelets)
		return Thrombocytopenia, becameFew && halvedFrom(highest)
	case Lactate:
		return RaisedLactate, !s.NoLactate && lab.Value.GreaterThanOrEqual(highLactate)
	default:
		return "", false
	}
}
