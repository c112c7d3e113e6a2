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
	met := func(criterion Criterion, day Day) {
		if span.has(day) {
			criteria, first = append(criteria, criterion), min(first, day)
		}
	}
	starts := func(criterion Criterion, days []Day) {
		for _, day := range days {
			if !slices.Contains(days, day-1) {
				met(criterion, day)
			}
		}
	}
	for _, days := range s.Infusions {
		starts(Vasopressor, days)
	}
	starts(Ventilation, s.Ventilated)
	for _, lab := range s.Labs {
		if !span.has(lab.Day) {
			continue
		}
		lowest, highest := lab.Value, lab.Value
		for _, other := range baselines {
			if other.Analyte == lab.Analyte && other.Day >= firstDay {
				lowest, highest = decimal.Min(lowest, other.Value), decimal.Max(highest, other.Value)
			}
		}
		doubled := lowest.IsPositive() && lab.Value.GreaterThanOrEqual(lowest.Mul(two))
		switch twice := lab.Value.Mul(two); {
		case lab.Analyte == Creatinine && !s.EndStageRenal && doubled,
			lab.Analyte == EGFR && !s.EndStageRenal && twice.LessThanOrEqual(decimal.Min(highest, highestEGFR)):
			met(Kidney, lab.Day)
		case lab.Analyte == Bilirubin && doubled && lab.Value.GreaterThanOrEqual(highBilirubin):
			met(Liver, lab.Day)
		case lab.Analyte == Platelets && lab.Value.LessThan(fewPlatelets) && twice.LessThanOrEqual(highest) && highest.GreaterThanOrEqual(fewPlatelets):
			met(Thrombocytopenia, lab.Day)
		case lab.Analyte == Lactate && !s.NoLactate && lab.Value.GreaterThanOrEqual(highLactate):
			met(RaisedLactate, lab.Day)
		}
	}
	slices.Sort(criteria)
	return slices.Compact(criteria), first
}
