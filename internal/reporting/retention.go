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
func PruneFinishedBefore(ctx context.Context, database *postgres.DB, before time.Time) (pruned int64, err error) {
	reports, err := reportingdb.New(database).ReportsToPrune(ctx, before)
	if err != nil {
		return 0, err
	}
	for _, id := range reports {
		inUse, err := detach(ctx, database, id)
		if err != nil {
			return pruned, fmt.Errorf("report %s: %w", id, err)
		}
		if inUse {
			continue
		}
		if err := prune(ctx, database, id); err != nil {
			return pruned, fmt.Errorf("report %s: %w", id, err)
		}
		pruned++
	}
	return pruned, nil
}

// detach has the entries let go of their data first, so that no regeneration can start from a part of it.
func detach(ctx context.Context, database *postgres.DB, reportID uuid.UUID) (inUse bool, err error) {
	err = database.InTx(ctx, func(tx *postgres.Tx) error {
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
	return inUse, err
}

func prune(ctx context.Context, database *postgres.DB, reportID uuid.UUID) error {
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
