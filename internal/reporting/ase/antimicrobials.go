package ase

import (
	"cmp"
	"fmt"
	"slices"
)

// course is one drug, given with no gap of more than a day. Its first day is the one on which the drug was new.
type course struct {
	window
	drug       string
	parenteral []Day
}

func (w window) length() int { return max(int(w.through-w.from)+1, 0) }

func (s Stay) courses() (all []course) {
	doses := slices.Clone(s.Doses)
	for i, dose := range doses {
		if dose.Drug == "vancomycin" && !dose.Parenteral {
			doses[i].Drug = "oral vancomycin" // it is not absorbed, so it is another treatment
		}
	}
	slices.SortFunc(doses, func(a, b Dose) int { return cmp.Or(cmp.Compare(a.Drug, b.Drug), cmp.Compare(a.Day, b.Day)) })
	for _, dose := range doses {
		if len(all) == 0 || !all[len(all)-1].continuesWith(dose) {
			all = append(all, course{window: window{from: dose.Day}, drug: dose.Drug})
		}
		current := &all[len(all)-1]
		current.through = dose.Day
		if dose.Parenteral {
			current.parenteral = append(current.parenteral, dose.Day)
		}
	}
	slices.SortStableFunc(all, func(a, b course) int { return cmp.Compare(a.from, b.from) })
	return all
}

func (c course) continuesWith(dose Dose) bool {
	return dose.Drug == c.drug && dose.Day-c.through <= 2
}

// qualifyingDays gives the first run that starts in the window and is enough or, with what it lacks, the longest.
func (s Stay) qualifyingDays(span window) (best window, shortfall string) {
	best = window{from: 1, through: 0} // no days
	shortfall = fmt.Sprintf("no new antimicrobial on days %d to %d", span.from, span.through)
	courses := slices.DeleteFunc(s.courses(), func(c course) bool { return c.from < span.from })
	for i, start := range courses {
		if !span.has(start.from) {
			break
		}
		run, parenteral := unbrokenRun(courses[i:], span)
		if parenteral && (run.length() >= neededQADs || s.wasCutShort(run)) {
			return run, ""
		}
		if run.length() <= best.length() {
			continue
		}
		best = run
		if parenteral {
			shortfall = fmt.Sprintf("only %d of the %d qualifying antimicrobial days", run.length(), neededQADs)
		} else {
			shortfall = "no new intravenous or intramuscular antimicrobial in its window"
		}
	}
	return best, shortfall
}

// unbrokenRun extends the first course with those that follow on from it, and says whether any was injected in the window.
func unbrokenRun(courses []course, span window) (run window, parenteral bool) {
	run = courses[0].window
	for _, next := range courses {
		if next.from > run.through+1 {
			continue
		}
		run.through = max(run.through, next.through)
		if slices.ContainsFunc(next.parenteral, span.has) {
			parenteral = true
		}
	}
	return run, parenteral
}

// wasCutShort holds if care ended within the days that a run needs, and the run lasted to that day or the one before.
func (s Stay) wasCutShort(run window) bool {
	if s.CutShort == nil {
		return false
	}
	needed := window{from: run.from, through: run.from + neededQADs - 1}
	return needed.has(*s.CutShort) && run.through >= *s.CutShort-1
}
