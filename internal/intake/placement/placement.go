// Package placement decides which of a patient's stays a reading joins, for feeds and files alike.
package placement

import (
	"cmp"
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
)

// None is the index that stands for no stay.
const None = -1

// ImportVisit numbers the stay that takes a patient's imported history, so that a second import finds it.
const ImportVisit = "import"

// Stay is what the choice needs to know of an encounter.
type Stay struct {
	Visit                       string
	Status                      clinical.StayStatus
	Backfill                    bool
	AdmittedAt                  time.Time
	DischargedAt, LastReadingAt *time.Time
}

// IsCurrent reports whether the patient is being watched in this stay.
func (s Stay) IsCurrent() bool { return s.Status == clinical.Active && !s.Backfill }

// takes is false for a result from after the end of a backfill, which is about a patient whom nobody is watching.
func (s Stay) takes(at time.Time) bool {
	if !s.Backfill {
		return true
	}
	const day = 24 * time.Hour
	end := *cmp.Or(s.DischargedAt, s.LastReadingAt, &s.AdmittedAt)
	if s.DischargedAt != nil && end.Equal(end.Truncate(day)) {
		end = end.Add(day) // only the date was given
	}
	return !at.After(end)
}

func (s Stay) endedAndCovered(at time.Time) bool {
	return s.DischargedAt != nil && !at.Before(s.AdmittedAt) && !at.After(*s.DischargedAt)
}

// Stays are one patient's, oldest first, without those that were cancelled. Each method gives an index, or None.
type Stays []Stay

func (s Stays) latest(matches func(Stay) bool) int {
	for i, stay := range slices.Backward(s) {
		if matches(stay) {
			return i
		}
	}
	return None
}

// Current is where the patient is watched. The readings of a live file join it.
func (s Stays) Current() int { return s.latest(Stay.IsCurrent) }

// Numbered is the stay with a visit number.
func (s Stays) Numbered(visit string) int {
	return s.latest(func(stay Stay) bool { return visit != "" && stay.Visit == visit })
}

// ForResult places a feed's result. What was taken during the current stay joins it, whatever the visit number,
// because that is where the patient is watched. Then the number decides, and then the time.
func (s Stays) ForResult(visit string, at time.Time) int {
	current := s.Current()
	if current != None && !at.Before(s[current].AdmittedAt) {
		return current
	}
	numbered := s.Numbered(visit)
	if numbered != None && s[numbered].takes(at) {
		return numbered
	}
	past := s.latest(func(stay Stay) bool { return stay.endedAndCovered(at) })
	if past != None {
		return past
	}
	return current
}

// KeepsNamed reports whether a result joins the stay that it names by id. If not, ForResult places it.
// A backfill keeps only what is history. The time is zero if the result has none.
func (s Stays) KeepsNamed(named Stay, at time.Time) bool {
	if named.Status == clinical.Cancelled {
		return false
	}
	if !named.Backfill {
		return true
	}
	current := s.Current()
	beforeCurrent := current == None || at.Before(s[current].AdmittedAt)
	return named.takes(at) && beforeCurrent
}

// TakesHistory reports whether a file's history joins the stay: by its visit number, or else by the time of its first reading.
// Unlike a feed's result, history never falls back on the current stay.
func (s Stay) TakesHistory(visit string, first time.Time) bool {
	switch {
	case visit != "" && s.Visit != "":
		return s.Visit == visit
	case s.Visit == ImportVisit:
		return true
	case s.Backfill && s.DischargedAt == nil && s.Visit != "":
		return false // an imported stay has no end, so only its number can claim readings
	default:
		return !first.Before(s.AdmittedAt) && (s.DischargedAt == nil || first.Before(*s.DischargedAt))
	}
}
