package backtest

import (
	"encoding/csv"
	"io"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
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
		sheets[i] = newScoresheet()
	}
	log := newPageLog(s.Pages, s.Outcome != nil)
	leftOut := 0
	for stay := range Replay(spelledAlike(stays), policies...) {
		onset := s.Outcome.onsetOf(&stay)
		if len(stay.Outcomes) > 0 && !onset.happened() {
			leftOut++
		}
		if stay.first.IsZero() {
			continue
		}
		for i, course := range stay.Courses {
			sheets[i].add(&stay, course.Pages, onset)
			sheets[i].compare(course.Pages, stay.Courses[0].Pages, onset)
			if err := log.write(s.Trials[i].Name, stay.Stay, course.Pages, onset); err != nil {
				return nil, err
			}
		}
	}
	results := make([]Result, len(s.Trials))
	for i, trial := range s.Trials {
		results[i] = sheets[i].result(trial, s.Outcome)
		results[i].LeftOut = leftOut
	}
	return results, log.flush()
}

// spelledAlike gives each ward the first spelling that it had, so that 5a and 5A are counted together.
func spelledAlike(stays iter.Seq[Stay]) iter.Seq[Stay] {
	return func(yield func(Stay) bool) {
		spellings := map[clinical.WardKey]string{}
		for stay := range stays {
			stay.Moves = slices.Clone(stay.Moves)
			for i, move := range stay.Moves {
				key := clinical.KeyOfWard(move.Ward)
				if _, isKnown := spellings[key]; !isKnown {
					spellings[key] = move.Ward
				}
				stay.Moves[i].Ward = spellings[key]
			}
			if !yield(stay) {
				return
			}
		}
	}
}

// pageLog writes nothing if it has no table.
type pageLog struct {
	table      *csv.Writer
	hasOutcome bool
}

func newPageLog(out io.Writer, hasOutcome bool) pageLog {
	if out == nil {
		return pageLog{}
	}
	table := csv.NewWriter(out)
	header := []string{"policy", "patient", "visit", "time", "ward", "rule", "severity", "reason", "rules", "summary", "onset", "hours_before_onset", "timing"}
	_ = table.Write(header) // it is only buffered, and flush reports any failure
	return pageLog{table, hasOutcome}
}

func (l pageLog) write(policy string, stay Stay, pages []Page, onset onset) error {
	if l.table == nil {
		return nil
	}
	for _, page := range pages {
		rules := make([]string, len(page.Rules))
		for i, rule := range page.Rules {
			rules[i] = string(rule)
		}
		var onsetAt, hoursBefore, timing string
		if onset.happened() {
			onsetAt = onset.at.UTC().Format(time.RFC3339Nano)
			hoursBefore = strconv.FormatFloat(onset.at.Sub(page.At).Hours(), 'f', 2, 64)
		}
		if l.hasOutcome {
			timing = string(onset.timingOf(page))
		}
		err := l.table.Write([]string{
			asText(policy), asText(stay.Name), asText(stay.Visit), page.At.UTC().Format(time.RFC3339Nano), asText(page.Ward),
			rules[0], string(page.Severity), string(page.Reason), strings.Join(rules, " "), asText(page.Summary), onsetAt, hoursBefore, timing,
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (l pageLog) flush() error {
	if l.table == nil {
		return nil
	}
	l.table.Flush()
	return l.table.Error()
}
