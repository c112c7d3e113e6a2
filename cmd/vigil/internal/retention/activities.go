package retention

import (
	"context"
	"time"

	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/intake/inbox"
	"github.com/vigil-health/vigil/internal/monitor/scoring"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/reporting"
	"github.com/vigil-health/vigil/internal/web"
)

// Activities are the steps of the retention workflow, which calls them by name. They are here because they reach
// every capability, as only wiring may. Each gives how much it deleted, and is safe to repeat and to run twice at once.
type Activities struct {
	Keep Periods
	DB   *postgres.DB
	Now  func() time.Time
}

// ReadPeriods is for the history's words. Each step goes by the settings of the worker that runs it.
func (a *Activities) ReadPeriods(context.Context) (flow.RetentionPeriods, error) {
	return flow.RetentionPeriods(a.Keep), nil
}

// DeleteRawMessages counts messages.
func (a *Activities) DeleteRawMessages(ctx context.Context) (int64, error) {
	return inbox.DeleteAppliedBefore(ctx, a.DB, a.Now().Add(-a.Keep.Messages))
}

// DeleteResultVersions counts stays.
func (a *Activities) DeleteResultVersions(ctx context.Context) (int64, error) {
	return inbox.PruneVersions(ctx, a.DB, a.Now())
}

// DeleteIdempotencyKeys counts keys.
func (a *Activities) DeleteIdempotencyKeys(ctx context.Context) (int64, error) {
	return web.DeleteKeysBefore(ctx, a.DB, a.Now().Add(-a.Keep.IdempotencyKeys))
}

// DeleteReportResources counts reports.
func (a *Activities) DeleteReportResources(ctx context.Context) (int64, error) {
	return reporting.PruneFinishedBefore(ctx, a.DB, a.Now().Add(-a.Keep.ReportResources))
}

// RemoveExpiredStays counts stays.
func (a *Activities) RemoveExpiredStays(ctx context.Context) (int64, error) {
	if a.keepsStays() {
		return 0, nil
	}
	return expiry{period: a.Keep.Clinical, now: a.Now()}.removeStays(ctx, a.DB)
}

// DropEmptiedPartitions counts partitions.
func (a *Activities) DropEmptiedPartitions(ctx context.Context) (int64, error) {
	if a.keepsStays() {
		return 0, nil
	}
	return dropSpentPartitions(ctx, a.DB, a.Now())
}

// DeleteScoreChanges counts lists of changed scores.
func (a *Activities) DeleteScoreChanges(ctx context.Context) (int64, error) {
	if a.keepsStays() {
		return 0, nil
	}
	return scoring.DeleteChangesBefore(ctx, a.DB, a.Now().Add(-a.Keep.Clinical))
}

// DeleteRemovedStaysReadings counts stays.
func (a *Activities) DeleteRemovedStaysReadings(ctx context.Context) (int64, error) {
	return DeleteRemains(ctx, a.DB)
}

// keepsStays can be true in a step that needs a period, when another worker, with other settings, began the run.
func (a *Activities) keepsStays() bool { return a.Keep.Clinical == 0 }
