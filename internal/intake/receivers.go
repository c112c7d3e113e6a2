package intake

import (
	"context"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/monitor/changes"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

// reissueResults has what receivers were told of a stay sent again, if they know its patient by another number.
func (s *stay) reissueResults(ctx context.Context) error {
	everyScore := changes.Change{EncounterID: s.ID, Since: clinical.Beginning, Until: s.now.Add(clinical.ClockSkew)}
	if err := changes.Note(ctx, s.tx, everyScore); err != nil {
		return err
	}
	return alerts.Reissue(ctx, s.tx, s.ID)
}

// sendScoresOfCopies follows the copying of readings into another stay. Most are stored there as history, so that they
// do not page again, and the scores of history are not otherwise sent.
func (s *stay) sendScoresOfCopies(ctx context.Context, originals []models.Observation, into uuid.UUID) error {
	change := changes.Change{EncounterID: into}
	for _, row := range originals {
		reading := chart.Reading(row)
		switch {
		case row.Backfill:
		case reading.Verified():
			change.Entered = append(change.Entered, reading.At)
		default:
			change.Routine = append(change.Routine, reading.At)
		}
	}
	change.Entered = slices.CompactFunc(change.Entered, time.Time.Equal)
	change.Routine = slices.CompactFunc(change.Routine, time.Time.Equal)
	times := slices.Concat(change.Entered, change.Routine)
	if len(times) == 0 {
		return nil
	}
	survivor, err := lockStay(ctx, s.tx, s.by, into)
	if err != nil {
		return err
	}
	change.Since = slices.MinFunc(times, time.Time.Compare)
	change.Until = slices.MaxFunc(times, time.Time.Compare)
	change.AfterSeq = survivor.Seq
	return changes.Note(ctx, s.tx, change)
}
