package backtest

import (
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
)

const (
	day = 24 * time.Hour
	// LongestGap between two readings is the most that counts as time in hospital. A longer one lies between two admissions.
	LongestGap = 7 * day
)

// record is when and where a stay has readings.
type record struct {
	// first and last are zero if it has none.
	first, last time.Time
	// spells are in the order in which the wards were first reached.
	spells []spell
}

// spell is all the time that a stay spent on one ward.
type spell struct {
	ward   string
	length time.Duration
}

func (r *record) extend(stay Stay, readings []*clinical.Reading) {
	for _, reading := range readings {
		switch {
		case reading.At.Equal(r.last):
			continue
		case r.first.IsZero():
			r.first = reading.At
		case reading.At.Sub(r.last) <= LongestGap:
			r.spend(stay, r.last, reading.At)
		}
		r.add(stay.wardAt(reading.At), 0)
		r.last = reading.At
	}
}

func (r *record) spend(stay Stay, from, until time.Time) {
	for i := stay.moveAt(from) + 1; i < len(stay.Moves) && stay.Moves[i].At.Before(until); i++ {
		r.add(stay.Moves[i-1].Ward, stay.Moves[i].At.Sub(from))
		from = stay.Moves[i].At
	}
	r.add(stay.wardAt(from), until.Sub(from))
}

func (r *record) add(ward string, length time.Duration) {
	for i := range r.spells {
		if r.spells[i].ward == ward {
			r.spells[i].length += length
			return
		}
	}
	r.spells = append(r.spells, spell{ward, length})
}

func (r *record) days() (days float64) {
	for _, spell := range r.spells {
		days += spell.days()
	}
	return days
}

func (s spell) days() float64 { return s.length.Hours() / day.Hours() }
