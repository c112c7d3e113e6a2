// Package reporting holds the workflows that keep reporting's clocks.
package reporting

import (
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	activity "github.com/vigil-health/vigil/activities/reporting"
	"github.com/vigil-health/vigil/internal/flow"
)

var activities *activity.Activities

// Job sees a report, a patient, a census or a discharge's lag to its end. Signals only wake it: Postgres says what is so.
func Job(ctx workflow.Context, job flow.ReportJob) error {
	var progress flow.ReportProgress
	if err := workflow.SetQueryHandler(ctx, flow.StatusQuery, func() (flow.ReportProgress, error) { return progress, nil }); err != nil {
		return err
	}
	// A step that fails becomes a case, so only an outage is retried here.
	advancing := workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		Summary: "Take every step that is due", StartToCloseTimeout: time.Hour, HeartbeatTimeout: activity.HeartbeatTimeout,
		RetryPolicy: &temporal.RetryPolicy{MaximumInterval: 30 * time.Second},
	})
	wake := workflow.GetSignalChannel(ctx, flow.WakeSignal)
	for {
		// One look at Postgres answers every signal so far.
		for wake.ReceiveAsync(nil) {
		}
		if workflow.GetInfo(ctx).GetContinueAsNewSuggested() {
			return workflow.NewContinueAsNewError(ctx, string(job.Workflow), job)
		}
		progress = flow.ReportProgress{State: "working"}
		if err := workflow.ExecuteActivity(advancing, activities.AdvanceReport, job).Get(ctx, &progress); err != nil {
			return err
		}
		flow.Label(ctx, flow.Labels{State: progress.State})
		if progress.Done {
			return nil
		}
		if err := flow.AwaitWake(ctx, progress.NextAt, "Until it is due, or woken"); err != nil {
			return err
		}
	}
}

var scheduledAt = temporal.NewSearchAttributeKeyTime("TemporalScheduledStartTime")

// Tick announces what a schedule fired for. It goes by when that was due, so one that runs late still has its own period.
func Tick(ctx workflow.Context, tick flow.ReportTick) error {
	at, scheduled := workflow.GetTypedSearchAttributes(ctx).GetTime(scheduledAt)
	if !scheduled {
		at = workflow.GetInfo(ctx).WorkflowStartTime
	}
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{StartToCloseTimeout: 30 * time.Second})
	return workflow.ExecuteActivity(ctx, activities.AnnounceTick, tick, at).Get(ctx, nil)
}
