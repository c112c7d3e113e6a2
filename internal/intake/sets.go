package intake

import (
	"context"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
)

var insertSets = postgres.NewWrite(func(ctx context.Context, db postgres.Querier, rows []intakedb.InsertSetsParams) error {
	_, err := intakedb.New(db).InsertSets(ctx, rows)
	return err
})

// storeSets gives each clinical time its own sequence number, row and event. The readings must be in time order.
func (s *stay) storeSets(ctx context.Context, readings []*clinical.Reading, backfill bool) error {
	for len(readings) > 0 {
		at := readings[0].At
		size := slices.IndexFunc(readings, func(r *clinical.Reading) bool { return !r.At.Equal(at) })
		if size < 0 {
			size = len(readings)
		}
		if size > MaxSet {
			return problem.TooLarge("observations", "%d readings share the time %s; the limit is %d", size, at.Format(time.RFC3339), MaxSet)
		}
		s.nextSeq()
		s.storeSet(readings[:size], backfill, nil)
		observations := make([]events.Observation, size)
		for i, reading := range readings[:size] {
			observations[i] = events.NewObservation(reading)
		}
		s.publishSet(ctx, at, backfill, observations)
		readings = readings[size:]
	}
	return nil
}

// storeSet gives the readings of one time their ids, and stores them under the current sequence number.
func (s *stay) storeSet(readings []*clinical.Reading, backfill bool, replaces *uuid.UUID) {
	id := chart.NewSetID()
	for position, reading := range readings {
		reading.ID = chart.ReadingID(id, position)
		reading.Seq = s.Seq
	}
	set := chart.PackSet(readings)
	set.EncounterID = s.ID
	set.Backfill = backfill
	set.RecordedAt = s.now
	set.RecordedBy = s.by.Name
	set.Replaces = replaces
	insertSets.Add(s.tx, intakedb.InsertSetsParams(set))
	if s.LastReadingAt == nil || set.EffectiveAt.After(*s.LastReadingAt) {
		s.LastReadingAt = &set.EffectiveAt
	}
}

func (s *stay) publishSet(ctx context.Context, at time.Time, backfill bool, observations []events.Observation) {
	s.tx.Publish(ctx, events.Set{
		Header:    events.NewHeader(events.ObservationRecorded, s.ID, s.Seq, s.now),
		PatientID: s.PatientID, Ward: s.Ward, EffectiveAt: at, Backfill: backfill, Observations: observations,
	})
}
