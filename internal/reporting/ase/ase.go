// Package ase is CDC's Adult Sepsis Event, as its toolkit of March 2018 defines it: retrospective
// surveillance, and no bedside alert. It is a pure function of one stay.
package ase

import (
	"fmt"
	"slices"

	"github.com/shopspring/decimal"

	"github.com/vigil-health/vigil/internal/reporting/measure"
)

// Day is a calendar day of a stay. The admission is on day 1, and emergency care may come on days 0 and -1.
type Day int

const (
	firstDay         Day = -1
	lastCommunityDay Day = 2
	windowReach      Day = 2
	neededQADs           = 4
)

// Stay is what the definition asks about.
type Stay struct {
	Cultures []Day
	Doses    []Dose
	// Infusions are the days on which each vasopressor ran continuously, outside the operating room.
	Infusions  map[string][]Day
	Ventilated []Day
	Labs       []Lab
	// EndStageRenal rules out the kidney criterion.
	EndStageRenal bool
	// CutShort is the day of death, of comfort care, or of leaving for a hospice or another acute hospital.
	CutShort *Day
	// NoLactate leaves out the one criterion that the toolkit makes optional.
	NoLactate bool
}

// Dose is an antimicrobial that was given.
type Dose struct {
	Drug string
	Day  Day
	// Parenteral is intravenous or intramuscular.
	Parenteral bool
}

// Analyte is a laboratory test.
type Analyte string

// The analytes. Each is in a unit that the other one in use converts to exactly, so that a doubling stays one.
const (
	Creatinine Analyte = "creatinine" // umol/L
	EGFR       Analyte = "egfr"       // mL/min/1.73 m2
	Bilirubin  Analyte = "bilirubin"  // umol/L
	Platelets  Analyte = "platelets"  // 10^9/L
	Lactate    Analyte = "lactate"    // mg/dL
)

// Lab is a result.
type Lab struct {
	Analyte Analyte
	Day     Day
	Value   decimal.Decimal
}

// Result is a stay's earliest event, if it has one, and why.
type Result struct {
	// Onset is empty when there is no event.
	Onset    measure.Onset
	OnsetDay Day
	QADs     int
	Criteria []Criterion
	Why      string
}

type window struct{ from, through Day }

func (w window) has(day Day) bool { return w.from <= day && day <= w.through }

// Evaluate judges each blood culture's window.
func Evaluate(stay Stay) Result {
	verdict := Result{Why: "No blood culture was collected."}
	progress := 0
	for _, culture := range slices.Compact(slices.Sorted(slices.Values(stay.Cultures))) {
		if culture < firstDay {
			continue
		}
		result, reached := stay.around(culture)
		isEarlierEvent := result.Onset != "" && result.OnsetDay < verdict.OnsetDay
		if reached > progress || isEarlierEvent {
			verdict = result
			progress = reached
		}
	}
	return verdict
}

// around also says how many of the definition's three parts were met, so that the nearest miss can be the one explained.
func (s Stay) around(culture Day) (result Result, parts int) {
	span := window{max(culture-windowReach, firstDay), culture + windowReach}
	run, shortfall := s.qualifyingDays(span)
	result.QADs = run.length()
	if shortfall != "" {
		result.Why = fmt.Sprintf("Blood culture on day %d, but %s.", culture, shortfall)
		return result, 1
	}
	infection := fmt.Sprintf("Blood culture on day %d and %d qualifying antimicrobial days from day %d", culture, result.QADs, run.from)
	// Baseline and onset depend on each other: whole-stay baselines stand only if they give a community onset.
	criteria, first := s.dysfunction(span, s.Labs)
	if min(culture, run.from, first) > lastCommunityDay {
		inWindow := slices.DeleteFunc(slices.Clone(s.Labs), func(lab Lab) bool { return !span.has(lab.Day) })
		criteria, first = s.dysfunction(span, inWindow)
	}
	if len(criteria) == 0 {
		result.Why = fmt.Sprintf("%s, but no organ dysfunction on days %d to %d.", infection, span.from, span.through)
		return result, 2
	}
	result.Criteria = criteria
	result.OnsetDay = min(culture, run.from, first)
	result.Onset = measure.Hospital
	if result.OnsetDay <= lastCommunityDay {
		result.Onset = measure.Community
	}
	result.Why = fmt.Sprintf("%s, with organ dysfunction %v from day %d: %s on day %d.", infection, criteria, first, result.Onset, result.OnsetDay)
	return result, 3
}
