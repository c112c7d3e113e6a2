// Package reporting holds the side effects of the reporting workflows.
package reporting

import (
	"context"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"

	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/ticker"
	"github.com/vigil-health/vigil/internal/reporting"
)

// HeartbeatTimeout is how soon a dead worker's job goes to another.
const HeartbeatTimeout = 10 * time.Second

// Activities are safe to repeat.
type Activities struct{ Pipeline *reporting.Pipeline }

// AdvanceReport runs every step of a job that can run now, and so all of a phase's queries.
func (a *Activities) AdvanceReport(ctx context.Context, job flow.ReportJob) (flow.ReportProgress, error) {
	beating, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		for ticker.Sleep(beating, HeartbeatTimeout/4) {
			activity.RecordHeartbeat(beating)
		}
	}()
	progress, err := a.Pipeline.Advance(ctx, job)
	if postgres.IsNoRows(err) {
		return progress, temporal.NewNonRetryableApplicationError("there is no such job", "UnknownJob", nil)
	}
	return progress, err
}

// AnnounceTick publishes what was due at a time.
func (a *Activities) AnnounceTick(ctx context.Context, tick flow.ReportTick, at time.Time) error {
	return a.Pipeline.Tick(ctx, tick, at)
}
