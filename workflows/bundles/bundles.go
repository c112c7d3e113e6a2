// Package bundles is the workflow that keeps a sepsis bundle's deadlines.
package bundles

import (
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	activity "github.com/vigil-health/vigil/activities/bundles"
	"github.com/vigil-health/vigil/internal/clinical/sepsis"
	"github.com/vigil-health/vigil/internal/flow"
)

// Workflow runs while its bundle is open, and returns how it ended. Timers and signals only wake it: Postgres says what is so.
func Workflow(ctx workflow.Context, input flow.BundleInput) (sepsis.Status, error) {
	var progress activity.Progress
	if err := workflow.SetQueryHandler(ctx, flow.StatusQuery, func() (activity.Progress, error) { return progress, nil }); err != nil {
		return "", err
	}
	reviewing := workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		Summary:             "Review the bundle against the chart and the clock",
		StartToCloseTimeout: 10 * time.Second, RetryPolicy: &temporal.RetryPolicy{MaximumInterval: 5 * time.Second},
	})
	var activities *activity.Activities
	wake := workflow.GetSignalChannel(ctx, flow.WakeSignal)
	for {
		for wake.ReceiveAsync(nil) {
		}
		if workflow.GetInfo(ctx).GetContinueAsNewSuggested() {
			return "", workflow.NewContinueAsNewError(ctx, flow.BundleWorkflow, input)
		}
		var reviewed activity.Progress
		if err := workflow.ExecuteActivity(reviewing, activities.ReviewBundle, input.BundleID).Get(ctx, &reviewed); err != nil {
			return "", err
		}
		progress = reviewed
		state := string(progress.Status)
		if progress.Overdue > 0 {
			state = "overdue"
		}
		flow.Label(ctx, flow.Labels{Ward: progress.Ward, Encounter: progress.EncounterID, State: state})
		if progress.Status != sepsis.Open && wake.Len() == 0 {
			return progress.Status, nil
		}
		if err := flow.AwaitWake(ctx, progress.NextReview, "Until the next reminder or deadline"); err != nil {
			return "", err
		}
	}
}
