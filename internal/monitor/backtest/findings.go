package backtest

import (
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
)

// Findings are those of every scorer, in the order in which they are triaged.
func (s Stay) Findings(policy *rules.Policy) (all []clinical.Finding) {
	finder := s.finder(rules.Scorers(policy), func(set []*clinical.Finding) {
		for _, finding := range set {
			all = append(all, *finding)
		}
	})
	for stretch := range s.stretches() {
		finder.find(stretch)
	}
	finder.finish(policy.Freshness)
	return all
}

// finder puts the findings of a stay's scorers in order, a stretch at a time.
type finder struct {
	*replay
	// take is given the findings of each clinical time, worst first. Each set overwrites the last.
	take func(set []*clinical.Finding)
	// waiting has each scorer's findings, as its assessments gave them.
	waiting [][][]clinical.Finding
	set     []*clinical.Finding
}

func (s Stay) finder(scorers []rules.Scorer, take func(set []*clinical.Finding)) *finder {
	return &finder{replay: s.replay(scorers), take: take, waiting: make([][][]clinical.Finding, len(scorers))}
}

func (f *finder) find(stretch []*clinical.Reading) {
	f.advance(stretch, f.keep)
	f.wait(f.through, f.keep)
	f.release(f.settledBefore())
}

// finish lets a monitor's last value count, if it does within some silence.
func (f *finder) finish(silence time.Duration) {
	f.wait(f.through.Add(silence), f.keep)
	f.release(f.through.Add(time.Nanosecond))
}

func (f *finder) keep(scorer int, assessment rules.Assessment) {
	if len(assessment.Findings) > 0 {
		f.waiting[scorer] = append(f.waiting[scorer], assessment.Findings)
	}
}

func (f *finder) release(before time.Time) {
	for at := f.earliest(before); at.Before(before); at = f.earliest(before) {
		f.set = f.set[:0]
		for i := range f.waiting {
			for len(f.waiting[i]) > 0 && f.waiting[i][0][0].At.Equal(at) {
				for j := range f.waiting[i][0] {
					f.set = append(f.set, &f.waiting[i][0][j])
				}
				f.waiting[i] = f.waiting[i][1:]
			}
		}
		slices.SortStableFunc(f.set, worstFirst)
		f.take(f.set)
	}
}

// worstFirst is triage.InOrder within a set. It copies no finding, and is quick for two that are normal, as most are.
func worstFirst(a, b *clinical.Finding) int {
	if a.Severity == b.Severity {
		return 0
	}
	return b.Severity.Rank() - a.Severity.Rank()
}

// earliest is the time of the first finding that waits, or a limit if that is sooner.
func (f *finder) earliest(limit time.Time) time.Time {
	for _, assessed := range f.waiting {
		if len(assessed) > 0 && assessed[0][0].At.Before(limit) {
			limit = assessed[0][0].At
		}
	}
	return limit
}

// wait gives take the assessments that silence brings up to a time.
func (r *replay) wait(until time.Time, take func(scorer int, assessment rules.Assessment)) {
	for i, fold := range r.folds {
		for _, assessment := range fold.Wait(r.patient, until) {
			take(i, assessment)
		}
	}
}

// settledBefore is the earliest time that a finding yet to come can bear: one that has waited bears the time of its readings.
func (r *replay) settledBefore() time.Time {
	earliest := r.through.Add(time.Nanosecond)
	for _, fold := range r.folds {
		if fold.Recheck().Pending() && fold.Through().Before(earliest) {
			earliest = fold.Through()
		}
	}
	return earliest
}
