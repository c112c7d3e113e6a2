// Package discharge is the workflow that sees a discharge summary through to its signature.
package discharge

import (
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	activity "github.com/vigil-health/vigil/activities/discharge"
	"github.com/vigil-health/vigil/internal/flow"
)

// The pause between looks at lagging scorers, or at a server that is down, doubles from the first to the longest.
const firstPause, longestPause = time.Second, time.Minute

// Workflow runs until the summary is signed or withdrawn, and the record system has been told.
// A later change starts it again. Signals only wake it: Postgres says what is so.
func Workflow(ctx workflow.Context, input flow.SummaryInput) (activity.Progress, error) {
	var progress activity.Progress
	if err := workflow.SetQueryHandler(ctx, flow.StatusQuery, func() (activity.Progress, error) { return progress, nil }); err != nil {
		return progress, err
	}
	wake := workflow.GetSignalChannel(ctx, flow.WakeSignal)
	pause := firstPause
	for {
		for wake.ReceiveAsync(nil) {
		}
		if workflow.GetInfo(ctx).GetContinueAsNewSuggested() {
			return progress, workflow.NewContinueAsNewError(ctx, flow.SummaryWorkflow, input)
		}
		if err := advance(ctx, input, &progress); err != nil {
			return progress, err
		}
		state := string(progress.Status)
		until := progress.RemindAt
		waiting := "Until the next reminder to sign"
		switch {
		case progress.AwaitsScoring:
			state = "awaiting_scoring"
			waiting = "Until scoring may have caught up"
		case progress.Unpublished:
			state = "unpublished"
			waiting = "Until the next try at the object store and the queue"
		}
		if progress.AwaitsScoring || progress.Unpublished {
			until = workflow.Now(ctx).Add(pause)
			pause = min(2*pause, longestPause)
		} else {
			pause = firstPause
		}
		flow.Label(ctx, flow.Labels{Ward: progress.Ward, Encounter: input.EncounterID, State: state})
		if until.IsZero() && wake.Len() == 0 {
			return progress, nil
		}
		if err := flow.AwaitWake(ctx, until, waiting); err != nil {
			return progress, err
		}
	}
}

func advance(ctx workflow.Context, input flow.SummaryInput, progress *activity.Progress) error {
	var activities *activity.Activities
	preparing := workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		Summary: "Bring the summary up to date with the stay", StartToCloseTimeout: 30 * time.Second,
		RetryPolicy: &temporal.RetryPolicy{MaximumInterval: longestPause},
	})
	var prepared activity.Progress
	if err := flow.LocalActivity(preparing, activities.PrepareSummary, input.EncounterID).Get(ctx, &prepared); err != nil {
		return err
	}
	*progress = prepared
	if !progress.Unpublished {
		return nil
	}
	// No retries here: the loop retries, so that an object store that is down holds up no new version, withdrawal or reminder.
	publishing := workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		Summary: "Store the summary, and announce it", StartToCloseTimeout: 30 * time.Second,
		RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: 1},
	})
	if err := flow.LocalActivity(publishing, activities.PublishSummary, input.EncounterID).Get(ctx, nil); err != nil {
		workflow.GetLogger(ctx).Warn("could not publish the discharge summary", "error", err)
		return nil
	}
	progress.Unpublished = false
	return nil
}
