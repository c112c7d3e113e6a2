// Package report words a backtest's results, for a terminal and as one page of HTML.
package report

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/vigil-health/vigil/internal/monitor/backtest"
)

// Report is the results of one study, of which there is at least one.
type Report struct {
	Results []backtest.Result
	// About says what the data are. It may be blank.
	About string
	// Unread counts the faults in the files, and Unmatched the listed outcomes whose patients have no readings.
	Unread, Unmatched int
	// Version is Vigil's.
	Version string
}

// First has what is the same under every policy: the stays, the days and the outcomes.
func (r Report) First() backtest.Result { return r.Results[0] }

// Outcome is nil if there was none to test against.
func (r Report) Outcome() *backtest.Definition { return r.First().Outcome }

// Cohort says what was replayed.
func (r Report) Cohort() string {
	first := r.First()
	text := fmt.Sprintf("%s over %.1f patient-days", counted(first.Stays, "stay", "stays"), first.PatientDays)
	if first.Outcome != nil {
		text += fmt.Sprintf(", %d of them with the outcome", first.Outcomes)
	}
	return text + "."
}

// Onset says what the pages are held against.
func (r Report) Onset() string {
	outcome := r.Outcome()
	if outcome == nil {
		return "No outcome was given, so there is only the burden."
	}
	offset := ""
	switch {
	case outcome.OffsetHours > 0:
		offset = ", plus " + span(outcome.OffsetHours)
	case outcome.OffsetHours < 0:
		offset = ", less " + span(-outcome.OffsetHours)
	}
	return fmt.Sprintf("The onset is a stay's first outcome in %s%s. A page warns of it if it comes in the %s up to the onset, both ends included.",
		outcome.Name, offset, span(outcome.WindowHours))
}

// Cautions are what makes the figures less than they seem.
func (r Report) Cautions() (cautions []string) {
	const fewOutcomes = 30
	first := r.First()
	if r.Unread > 0 {
		cautions = append(cautions, fmt.Sprintf("The figures lack what could not be read: %s.", counted(r.Unread, "value, row or file", "values, rows or files")))
	}
	if r.Unmatched > 0 {
		cautions = append(cautions, fmt.Sprintf("Left out, since the patient has no readings: %s.", counted(r.Unmatched, "outcome", "outcomes")))
	}
	if first.LeftOut > 0 {
		cautions = append(cautions, fmt.Sprintf("Left out, since the onset is before the stay's first reading or long after its last: %s.",
			counted(first.LeftOut, "outcome", "outcomes")))
	}
	if first.Outcome != nil && first.Outcomes < fewOutcomes {
		cautions = append(cautions, fmt.Sprintf("With %s, sensitivity and lead time are very uncertain.", counted(first.Outcomes, "outcome", "outcomes")))
	}
	for _, result := range r.Results {
		if result.Swept == nil {
			cautions = append(cautions, untried(result)...)
		}
	}
	if key := r.idleKey(); key != "" {
		cautions = append(cautions, fmt.Sprintf("No value of %s changed the number of pages. It may have no say in a replay, or over these stays.", key))
	}
	return cautions
}

// untried says which parts of a policy the stays did not put to the test.
func untried(result backtest.Result) (cautions []string) {
	if len(result.IdleWards) > 0 {
		advice := ""
		if !hasWards(result) {
			advice = " The files name no ward: give --ward or --ward-column."
		}
		cautions = append(cautions, fmt.Sprintf("%s has rules for wards that no stay was on: %s.%s", result.Policy, listed(result.IdleWards), advice))
	}
	if len(result.IdleRules) > 0 {
		cautions = append(cautions, fmt.Sprintf("%s has rules that never had all their inputs: %s.", result.Policy, listed(result.IdleRules)))
	}
	return cautions
}

func listed[Name ~string](names []Name) string {
	const most = 10
	var words []string
	for _, name := range names[:min(len(names), most)] {
		words = append(words, string(name))
	}
	if len(names) > most {
		words = append(words, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(words, ", ")
}

// idleKey is that of a sweep that made no difference.
func (r Report) idleKey() (key string) {
	var given backtest.Result
	for _, result := range r.Results {
		switch {
		case result.Swept == nil:
			given = result
		case result.Pages != given.Pages:
			return ""
		default:
			key = result.Swept.Key
		}
	}
	return key
}

// hasWards is false if no file said where a patient was.
func hasWards(result backtest.Result) bool {
	return len(result.ByWard) > 1 || len(result.ByWard) == 1 && result.ByWard[0].Ward != ""
}

func wardName(ward string) string {
	if ward == "" {
		return "(not known)"
	}
	return ward
}

func counted(count int, one, many string) string {
	if count == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", count, many)
}

func span(hours float64) string { return strconv.FormatFloat(hours, 'g', 4, 64) + " h" }

// figure is a value and its interval in words. Either may be missing.
type figure struct{ Value, Interval string }

func (f figure) String() string {
	if f.Interval == "" {
		return f.Value
	}
	return fmt.Sprintf("%s (%s)", f.Value, f.Interval)
}

func worded(value *float64, interval *backtest.Interval, scale float64, unit string) figure {
	if value == nil {
		return figure{Value: "–"}
	}
	words := figure{Value: fmt.Sprintf("%.1f%s", scale**value, unit)}
	if interval != nil {
		words.Interval = fmt.Sprintf("%.1f–%.1f", scale*interval[0], scale*interval[1])
	}
	return words
}

// headline has the figures that have intervals.
type headline struct{ Burden, Sensitivity, PPV, EarlyPPV, Lead figure }

func headlineOf(f backtest.Figures) headline {
	return headline{
		Burden:      worded(f.Burden, f.BurdenCI, 1, ""),
		Sensitivity: worded(f.Sensitivity, f.SensitivityCI, 100, "%"),
		PPV:         worded(f.PPV, f.PPVCI, 100, "%"),
		EarlyPPV:    worded(f.EarlyPPV, f.EarlyPPVCI, 100, "%"),
		Lead:        worded(f.Lead, f.LeadCI, 1, " h"),
	}
}
