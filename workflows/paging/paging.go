// Package paging is the workflow that calls people about an episode until one answers.
package paging

import (
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	activity "github.com/vigil-health/vigil/activities/paging"
	"github.com/vigil-health/vigil/internal/flow"
)

// Workflow runs for as long as its episode is open. Signals only wake it: Postgres says what is so.
func Workflow(ctx workflow.Context, input flow.PagingInput) error {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: 10 * time.Second, RetryPolicy: &temporal.RetryPolicy{MaximumInterval: 5 * time.Second},
	})
	var activities *activity.Activities
	wake := workflow.GetSignalChannel(ctx, flow.WakeSignal)
	call := activity.Call{EpisodeID: input.EpisodeID}
	var deadline time.Time
	for {
		for wake.ReceiveAsync(nil) {
		}
		var episode activity.Episode
		if err := workflow.ExecuteActivity(ctx, activities.ReadEpisode, input.EpisodeID).Get(ctx, &episode); err != nil {
			return err
		}
		switch expired := !workflow.Now(ctx).Before(deadline); {
		case episode.Closed && wake.Len() == 0:
			return nil
		case episode.Closed:
			continue
		case episode.Answered >= episode.Summons:
			call.Step = 0
			wake.Receive(ctx, nil)
			continue
		case expired || call.Step == 0 || episode.Summons > call.Summons:
			if call.Summons = episode.Summons; expired || call.Step == 0 {
				call.Step++
			}
			var wait time.Duration
			if err := workflow.ExecuteActivity(ctx, activities.SendPages, call).Get(ctx, &wait); err != nil {
				return err
			}
			deadline = workflow.Now(ctx).Add(wait)
		}
		wake.ReceiveWithTimeout(ctx, deadline.Sub(workflow.Now(ctx)), nil)
	}
}
