package scoring

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/monitor/scoring/scoringdb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// LockStay waits for the scorers that are at work on a stay, and keeps them from it.
func LockStay(ctx context.Context, tx *postgres.Tx, encounterID uuid.UUID) error {
	return scoringdb.New(tx).LockCursorsOfStay(ctx, encounterID)
}

// DeleteStay ends all scoring of a stay. Its scores are left for DeleteSomeScores.
func DeleteStay(ctx context.Context, tx *postgres.Tx, encounterID uuid.UUID) error {
	if err := scoringdb.New(tx).DeleteParkedChangesOfStay(ctx, encounterID); err != nil {
		return err
	}
	if err := scoringdb.New(tx).DeleteRemovedScoresOfStay(ctx, encounterID); err != nil {
		return err
	}
	return scoringdb.New(tx).DeleteCursorsOfStay(ctx, encounterID)
}

// DeleteSomeScores deletes at most limit of them, and says how many it found.
func DeleteSomeScores(ctx context.Context, tx *postgres.Tx, encounterID uuid.UUID, limit int32) (int64, error) {
	return scoringdb.New(tx).DeleteSomeScores(ctx, scoringdb.DeleteSomeScoresParams{EncounterID: encounterID, RowLimit: limit})
}

// DeleteChangesBefore deletes the old lists of changed scores whose stays have all been removed.
func DeleteChangesBefore(ctx context.Context, database *postgres.DB, before time.Time) (lists int64, err error) {
	for _, name := range rules.ScoreNames() {
		deleted, err := postgres.DeleteInBatches(func(limit int32) (int64, error) {
			return scoringdb.New(database).DeleteSomeScoreChanges(ctx, scoringdb.DeleteSomeScoreChangesParams{Name: string(name), Before: before, RowLimit: limit})
		})
		lists += deleted
		if err != nil {
			return lists, err
		}
	}
	return lists, nil
}

// EraseFromChanges takes stays out of the lists of scores that changed in a period, a day at a time.
func EraseFromChanges(ctx context.Context, database *postgres.DB, stays []uuid.UUID, since, until time.Time) error {
	for day := since; day.Before(until); day = day.AddDate(0, 0, 1) {
		span := scoringdb.EraseFromScoreChangesParams{Stays: stays, Since: day, Until: day.AddDate(0, 0, 1)}
		if err := scoringdb.New(database).EraseFromScoreChanges(ctx, span); err != nil {
			return err
		}
	}
	return nil
}
