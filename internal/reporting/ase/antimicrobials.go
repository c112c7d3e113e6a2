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
		if last := len(all) - 1; last < 0 || all[last].drug != dose.Drug || dose.Day-all[last].through > 2 {
			all = append(all, course{window: window{from: dose.Day}, drug: dose.Drug})
		}
		current := &all[len(all)-1]
		if current.through = dose.Day; dose.Parenteral {
			current.parenteral = append(current.parenteral, dose.Day)
		}
	}
	slices.SortStableFunc(all, func(a, b course) int { return cmp.Compare(a.from, b.from) })
	return all
}

// qualifyingDays gives the first run that starts in the window and is enough or, with what it lacks, the longest.
func (s Stay) qualifyingDays(span window) (best window, shortfall string) {
	best, shortfall = window{1, 0}, fmt.Sprintf("no new antimicrobial on days %d to %d", span.from, span.through)
	courses := slices.DeleteFunc(s.courses(), func(c course) bool { return c.from < span.from })
	for i, start := range courses {
		if !span.has(start.from) {
			break
		}
		run, parenteral := start.window, false
		for _, next := range courses[i:] {
			if next.from <= run.through+1 {
				run.through, parenteral = max(run.through, next.through), parenteral || slices.ContainsFunc(next.parenteral, span.has)
			}
		}
		cutShort := s.CutShort != nil && window{run.from, run.from + neededQADs - 1}.has(*s.CutShort) && run.through >= *s.CutShort-1
		switch {
		case parenteral && (run.length() >= neededQADs || cutShort):
			return run, ""
		case run.length() <= best.length():
		case !parenteral:
			best, shortfall = run, "no new intravenous or intramuscular antimicrobial in its window"
		default:
			best, shortfall = run, fmt.Sprintf("only %d of the %d qualifying antimicrobial days", run.length(), neededQADs)
		}
	}
	return best, shortfall
}
