package backtest

import (
	"io"
	"iter"

	"github.com/vigil-health/vigil/internal/policy"
)

// Study puts some policies on trial.
type Study struct {
	Trials []Trial
	// Outcome is nil if only the burden is wanted.
	Outcome *Outcome
	// Pages, unless nil, is given CSV with a row for each page.
	Pages io.Writer
}

// Run gives a Result for each trial, in order. It holds only a few stays at a time.
func (s Study) Run(stays iter.Seq[Stay]) ([]Result, error) {
	policies := make([]*policy.Policy, len(s.Trials))
	sheets := make([]*scoresheet, len(s.Trials))
	for i, trial := range s.Trials {
		policies[i] = trial.Policy
		sheets[i] = newScoresheet(trial)
	}
	log := newPageLog(s.Pages, s.Outcome != nil)
	leftOut := 0
	for stay := range Replay(stays, policies...) {
		onset := s.Outcome.onsetOf(&stay)
		if len(stay.Outcomes) > 0 && !onset.happened() {
			leftOut++
		}
		if stay.first.IsZero() {
			continue
		}
		for i, course := range stay.Courses {
			sheets[i].add(&stay, course, onset)
			sheets[i].compare(course.Pages, stay.Courses[0].Pages, onset)
			if err := log.write(s.Trials[i].Name, stay.Stay, course.Pages, onset); err != nil {
				return nil, err
			}
		}
	}
	results := make([]Result, len(s.Trials))
	for i, sheet := range sheets {
		results[i] = sheet.result(s.Outcome)
		results[i].LeftOut = leftOut
	}
	return results, log.flush()
}
