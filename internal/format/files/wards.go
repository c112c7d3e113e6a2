package files

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// Move is the first time at which the files have a patient on a ward.
type Move struct {
	At   time.Time
	Ward string
}

// sighting is one row's ward, in little memory.
type sighting struct {
	at   int64
	ward *string
}

// isOfTransfers is true of a table that only says where patients were.
func (l *layout) isOfTransfers() bool {
	if !l.has(wardRole) || l.isLong() || len(l.values) > 0 {
		return false
	}
	used := l.used()
	for i, name := range l.names {
		if !used[i] && !slices.Contains([]string{"", "bed", "room", "bay", "site"}, name) {
			return false // it may be a measure under a name that is not known
		}
	}
	return true
}

// takeWard leaves a fault in the row to be reported with its values, if it can have any.
func (t *tableReader) takeWard(r row) {
	ward := t.field(r, wardRole)
	if ward == "" {
		return
	}
	if err := checkIdentifier(ward); err != nil {
		t.reject(fmt.Errorf("the ward: %w", err))
		return
	}
	patient, when, err := t.patientAndTimeOf(r)
	switch {
	case err != nil && t.isOfTransfers():
		t.reject(err)
	case err != nil:
	case when.dayOnly:
		t.note("the ward of a row with a date and no time is not taken")
	default:
		t.sight(patient, t.profile.shift(when.at), wholeWithPoint.ReplaceAllString(ward, "$1$2"))
	}
}

func (t *tableReader) patientAndTimeOf(r row) (*Patient, moment, error) {
	when, err := t.timeOf(r)
	if err != nil {
		return nil, when, err
	}
	patient, err := t.patientOf(r)
	return patient, when, err
}

func (t *tableReader) patientOf(r row) (*Patient, error) {
	subject, err := t.subjectOf(r)
	if err != nil {
		return nil, err
	}
	return t.identify(subject, nil)
}

func (c *Collection) sight(patient *Patient, at time.Time, ward string) {
	name := c.wards[ward]
	if name == nil {
		name = new(ward)
		c.keep(name)
		c.wards[*name] = name
	}
	seen := sighting{at: at.UnixMicro(), ward: name}
	if count := len(patient.sightings); count == 0 || patient.sightings[count-1] != seen {
		patient.sightings = append(patient.sightings, seen)
		c.marks++
	}
}

func (c *Collection) settleMoves() error {
	if named := c.profile.Ward.Column; c.profile.Wards && named != "" && !c.sawWards {
		return fmt.Errorf("no table that could be read has the column %.40q, for the ward", named)
	}
	for _, patient := range c.Patients {
		patient.Moves = movesOf(patient.sightings)
		patient.sightings = nil
		if len(patient.Moves) > maxMoves {
			c.Rejections.add(place{}, fmt.Sprintf("none of patient %q's wards is taken, since they change more than %d times", patient.MRN, maxMoves))
			patient.Moves = nil
		}
	}
	return nil
}

// movesOf lets the later row stand where two have the same time.
func movesOf(sightings []sighting) (moves []Move) {
	slices.SortStableFunc(sightings, func(a, b sighting) int { return cmp.Compare(a.at, b.at) })
	var ward *string
	for i, seen := range sightings {
		isOverruled := i+1 < len(sightings) && sightings[i+1].at == seen.at
		if !isOverruled && seen.ward != ward {
			ward = seen.ward
			moves = append(moves, Move{At: time.UnixMicro(seen.at).UTC(), Ward: *ward})
		}
	}
	return moves
}
