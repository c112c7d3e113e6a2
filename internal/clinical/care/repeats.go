package care

import (
	"slices"
	"time"
)

// Rounds counts the times that a repeating element has been done.
type Rounds struct {
	Done   int       `json:"done"`
	Late   int       `json:"late"`
	LastAt time.Time `json:"last_at"`
}

// occasion is a time at which a repeating element was done, or at which a reading set its schedule back, or both.
type occasion struct {
	at               time.Time
	isRound, restart bool
}

// followRounds sets the element's next deadline, which runs from its last round, or else the time at which its schedule ran out.
func (b *Bundle) followRounds(chart Chart, spec ElementDefinition, called need, element *Element) {
	start := latest(b.TimeZero, called.at)
	var isRestarting bool
	for _, next := range b.occasions(chart, spec, called) {
		isOver := !element.DoneAt.IsZero()
		if isOver && !next.restart {
			continue
		}
		element.DoneAt = time.Time{}
		// The schedule begins again with the first round that is back within the limits.
		if next.restart || isRestarting {
			start = latest(start, next.at)
			isRestarting = next.restart
		}
		if next.isRound {
			element.Rounds.add(next.at, !isOver && next.at.After(element.DueAt))
		}
		due, isLeft := spec.nextRound(start, next.at)
		switch {
		case !isLeft:
			element.DoneAt = next.at
		case next.isRound, isOver, due.Before(element.DueAt):
			element.DueAt = due
		}
	}
}

func (r *Rounds) add(at time.Time, isLate bool) {
	r.Done++
	r.LastAt = at
	if isLate {
		r.Late++
	}
}

// nextRound is due one interval after the last, unless that is after the end of the schedule.
func (e ElementDefinition) nextRound(start, last time.Time) (due time.Time, isLeft bool) {
	end := start
	for _, phase := range e.Repeat {
		end = end.Add(phase.For.Duration())
		if due.IsZero() && last.Before(end) {
			due = last.Add(phase.Every.Duration())
		}
	}
	return due, !due.IsZero() && !due.After(end)
}

// occasions are in time order, and one for each time.
func (b *Bundle) occasions(chart Chart, spec ElementDefinition, called need) []occasion {
	var all []occasion
	earliest := b.earliest(spec, called)
	for _, record := range b.Elements.Named(spec.Name).Records {
		if !record.At.Before(earliest) {
			all = append(all, occasion{at: record.At, isRound: true})
		}
	}
	for _, reading := range b.completions(chart, spec, called) {
		all = append(all, occasion{at: reading.At, isRound: true})
	}
	for _, given := range b.counting(chart, spec, called) {
		all = append(all, occasion{at: given.At, isRound: true})
	}
	for _, reading := range chart.of(earliest, spec.RestartWhen.measures()...) {
		if reading.Verified() && spec.RestartWhen.arePassedBy(reading) {
			all = append(all, occasion{at: reading.At, restart: true})
		}
	}
	slices.SortFunc(all, func(a, b occasion) int { return a.at.Compare(b.at) })
	var merged []occasion
	for _, next := range all {
		if len(merged) == 0 || !merged[len(merged)-1].at.Equal(next.at) {
			merged = append(merged, occasion{at: next.at})
		}
		last := &merged[len(merged)-1]
		last.isRound = last.isRound || next.isRound
		last.restart = last.restart || next.restart
	}
	return merged
}
