package reporting

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/reporting/reportingdb"
)

// PruneFinishedBefore deletes the resources that were fetched for old reports, and keeps their results.
// Regenerating such a report fetches its patients afresh.
func PruneFinishedBefore(ctx context.Context, database *postgres.DB, before time.Time) error {
	reports, err := reportingdb.New(database).ReportsToPrune(ctx, before)
	if err != nil {
		return err
	}
	for _, id := range reports {
		if err := prune(ctx, database, id); err != nil {
			return fmt.Errorf("report %s: %w", id, err)
		}
	}
	return nil
}

func prune(ctx context.Context, database *postgres.DB, reportID uuid.UUID) error {
	var inUse bool
	// The entries let go of their data first, so that no regeneration can start from a part of it.
	err := database.InTx(ctx, func(tx *postgres.Tx) error {
		queries := reportingdb.New(tx)
		_, err := queries.LockReport(ctx, reportID)
		if err != nil {
			return err
		}
		inUse, err = queries.IsBeingRegenerated(ctx, reportID)
		if err != nil || inUse {
			return err
		}
		return queries.DetachEntries(ctx, reportID)
	})
	if err != nil || inUse {
		return err
	}
	queries := reportingdb.New(database)
	works, err := queries.WorkOfReport(ctx, reportID)
	if err != nil {
		return err
	}
	for _, id := range works {
		if err := queries.DeleteResourcesOfWork(ctx, id); err != nil {
			return err
		}
	}
	return queries.MarkReportPruned(ctx, reportID)
}
