package retention

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/cmd/vigil/internal/retention/retentiondb"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/monitor/scoring"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/projection/search"
)

// step is what is deleted next of a stay that has been removed. Each can be run again after a crash.
type step string

const (
	// identifiers are found by way of the readings, so they go before a partition can.
	identifiers step = "identifiers"
	readings    step = "readings"
	// documents go last, so that a rebuild of the indices cannot copy them back from Postgres.
	documents step = "documents"
	done      step = "done"
)

// advance takes every stay that is at one step on to the next.
func advance(ctx context.Context, database *postgres.DB, from, to step, work func([]models.ExpiredStay) error) (advanced int64, err error) {
	queries := retentiondb.New(database)
	for {
		stays, err := queries.ExpiredStaysAtStep(ctx, retentiondb.ExpiredStaysAtStepParams{Step: string(from), RowLimit: staysAtOnce})
		if err != nil || len(stays) == 0 {
			return advanced, err
		}
		if err := work(stays); err != nil {
			return advanced, err
		}
		finished := retentiondb.FinishStepParams{Step: string(from), NextStep: string(to)}
		for _, stay := range stays {
			finished.Ids = append(finished.Ids, stay.EncounterID)
		}
		if err := queries.FinishStep(ctx, finished); err != nil {
			return advanced, err
		}
		advanced += int64(len(stays))
	}
}

// DeleteRemains deletes the readings and scores of every stay that has been removed, and counts the stays.
func DeleteRemains(ctx context.Context, database *postgres.DB) (stays int64, err error) {
	// A removal that was cut short has left these.
	if _, err := deleteIdentifiers(ctx, database); err != nil {
		return 0, err
	}
	return deleteReadings(ctx, database)
}

func deleteIdentifiers(ctx context.Context, database *postgres.DB) (stays int64, err error) {
	return advance(ctx, database, identifiers, readings, func(stays []models.ExpiredStay) error {
		for _, stay := range stays {
			if err := intake.DeleteIdentifiers(ctx, database, stay.EncounterID, stay.Seq); err != nil {
				return fmt.Errorf("encounter %s: %w", stay.EncounterID, err)
			}
		}
		return nil
	})
}

// dropSpentPartitions drops those that have no stay left and can get no more. The day allows for another process's clock.
func dropSpentPartitions(ctx context.Context, database *postgres.DB, now time.Time) (dropped int64, err error) {
	partitions, err := postgres.Partitions(ctx, database)
	if err != nil {
		return 0, err
	}
	var failures []error
	for _, partition := range partitions {
		if !partition.EndedBy(now.Add(-day)) {
			continue
		}
		inUse, err := retentiondb.New(database).HasStaysBetween(ctx, retentiondb.HasStaysBetweenParams{FromID: partition.From, ToID: partition.To})
		if err != nil {
			return 0, err
		}
		if !inUse {
			failures = append(failures, database.DropPartition(ctx, partition))
		}
	}
	// Counted afresh, since a role without schema rights leaves them.
	left, err := postgres.Partitions(ctx, database)
	if err != nil {
		return 0, err
	}
	gone := slices.DeleteFunc(partitions, func(partition postgres.Partition) bool { return slices.Contains(left, partition) })
	return int64(len(gone)), errors.Join(failures...)
}

func deleteReadings(ctx context.Context, database *postgres.DB) (stays int64, err error) {
	return advance(ctx, database, readings, documents, func(stays []models.ExpiredStay) error {
		for _, stay := range stays {
			_, err := postgres.DeleteInBatches(func(limit int32) (int64, error) { return deleteSomeReadings(ctx, database, stay.EncounterID, limit) })
			if err != nil {
				return fmt.Errorf("encounter %s: %w", stay.EncounterID, err)
			}
		}
		return nil
	})
}

// deleteSomeReadings gives the most rows that one table had.
func deleteSomeReadings(ctx context.Context, database *postgres.DB, id uuid.UUID, limit int32) (most int64, err error) {
	err = database.InTx(ctx, func(tx *postgres.Tx) error {
		// Otherwise a process that found its batch just deleted by another would take the stay for finished.
		if err := retentiondb.New(tx).LockExpiredStay(ctx, id); err != nil {
			return err
		}
		sets, err := intake.DeleteSomeReadings(ctx, tx, id, limit)
		if err != nil {
			return err
		}
		scores, err := scoring.DeleteSomeScores(ctx, tx, id, limit)
		most = max(sets, scores)
		return err
	})
	return most, err
}

// DeleteDocuments takes removed stays out of search. It is apart from the workflow, whose worker may have no search server.
func DeleteDocuments(ctx context.Context, database *postgres.DB, server *search.Server) error {
	_, err := advance(ctx, database, documents, done, func(stays []models.ExpiredStay) error {
		var removed search.Removed
		for _, stay := range stays {
			removed.Stays = append(removed.Stays, stay.EncounterID)
			removed.Patients = append(removed.Patients, stay.PatientID)
			removed.Others = append(removed.Others, stay.Reminders...)
		}
		return server.Delete(ctx, database, removed)
	})
	return err
}
