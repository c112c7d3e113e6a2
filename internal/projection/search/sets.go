package search

import (
	"context"
	"fmt"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/projection/search/searchdb"
)

// Set is every reading that one change added to a chart, those that have since ended included.
// The index groups them, so it takes no part of a set by itself.
type Set []Versioned

// Ended is a reading that has been amended or withdrawn.
type Ended struct {
	EncounterID uuid.UUID
	Reading     events.Observation
}

// OfSet divides an event into the set that it adds and the readings that it ends, which belong to earlier sets.
func OfSet(event events.Set) (added Set, ended []Ended) {
	added = make(Set, 0, len(event.Observations))
	for i := range event.Observations {
		reading := &event.Observations[i]
		if reading.Status == clinical.Current {
			added = append(added, ofReading(reading, event.EncounterID, event.Ward, event.Seq))
		} else {
			ended = append(ended, Ended{EncounterID: event.EncounterID, Reading: *reading})
		}
	}
	return added, ended
}

// SetsOf reads from Postgres the sets to which ended readings belong.
func SetsOf(ctx context.Context, database *postgres.DB, ended []Ended) ([]Set, error) {
	if len(ended) == 0 {
		return nil, nil
	}
	var query searchdb.SetsOfReadingsParams
	for _, e := range ended {
		query.EncounterIds = append(query.EncounterIds, e.EncounterID)
		query.Times = append(query.Times, e.Reading.EffectiveAt)
		query.Ids = append(query.Ids, e.Reading.ID)
	}
	rows, err := searchdb.New(database).SetsOfReadings(ctx, query)
	if err != nil {
		return nil, fmt.Errorf("read the sets of ended readings to index: %w", err)
	}
	var sets setList
	for _, row := range rows {
		sets.add(row.Observation, row.Ward)
	}
	return sets.sets, nil
}

// setKey names a set in Postgres.
type setKey struct {
	encounterID uuid.UUID
	seq         int64
}

// setList gathers rows that come in order of their sets.
type setList struct {
	sets []Set
	keys []setKey
}

// add takes the ward of the reading's latest event.
func (l *setList) add(row models.Observation, ward string) {
	key := setKey{encounterID: row.EncounterID, seq: row.Seq}
	if len(l.keys) == 0 || l.keys[len(l.keys)-1] != key {
		l.keys = append(l.keys, key)
		l.sets = append(l.sets, nil)
	}
	version := row.Seq
	if row.EndedSeq != nil {
		version = *row.EndedSeq
	}
	last := len(l.sets) - 1
	l.sets[last] = append(l.sets[last], ofReading(new(chart.Observation(row)), row.EncounterID, ward, version))
}

func ofReading(o *events.Observation, encounterID uuid.UUID, ward string, seq int64) Versioned {
	document := Document{
		Kind: Reading, ID: o.ID, EncounterID: encounterID, Ward: ward, At: o.EffectiveAt, Status: Status(o.Status),
		Measure: o.Measure, Value: &o.Value, Comparator: o.Comparator, Unit: o.Unit, Flag: o.Flag, Replaces: o.Replaces,
		Number: numberOf(o.Value),
	}
	return Versioned{document, seq}
}

func numberOf(value clinical.Value) *float64 {
	if !value.IsNumber() {
		return nil
	}
	return new(value.Number.InexactFloat64())
}

// endedComaScores stand in for an event, since none says that a score is gone.
// If what remains can still be scored, that score outranks these.
func (s Set) endedComaScores() (gone []Versioned) {
	for i := range s {
		reading := &s[i]
		if !reading.isCurrent() && reading.Measure.Definition().IsOfGCS() {
			score := comaDocument(reading.EncounterID, reading.At, reading.Ward, clinical.ReadingStatus(reading.Status))
			gone = append(gone, Versioned{score, 2 * reading.Version})
		}
	}
	return gone
}

func (d *Document) isCurrent() bool { return d.Status == Status(clinical.Current) }
