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
		inUse, err := prune(ctx, database, id)
		if err != nil {
			return pruned, fmt.Errorf("report %s: %w", id, err)
		}
		if !inUse {
			pruned++
		}
	}
	return pruned, nil
}

// prune has the entries let go of their data first, so that no regeneration can start from a part of it.
func prune(ctx context.Context, database *postgres.DB, reportID uuid.UUID) (inUse bool, err error) {
	var works []uuid.UUID
	err = database.InTx(ctx, func(tx *postgres.Tx) error {
		t := newTxn(tx)
		t.holdReport(ctx, reportID)
		inUse, err = t.IsBeingRegenerated(ctx, reportID)
		if err != nil || inUse {
			return err
		}
		works, err = t.DetachEntries(ctx, reportID)
		return err
	})
	if err != nil || inUse {
		return inUse, err
	}
	queries := reportingdb.New(database)
	for _, id := range works {
		if err := queries.DeleteResourcesOfWork(ctx, id); err != nil {
			return false, err
		}
	}
	return false, queries.MarkReportPruned(ctx, reportID)
}
