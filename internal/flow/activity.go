package flow

import (
	"errors"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"
)

// localTimeout is short because a workflow's timers and signals wait on a local activity.
const localTimeout = 3 * time.Second

// LocalActivity tries an activity once inside the workflow's own task, which saves Temporal two tasks.
// If that fails, it runs as an ordinary activity under ctx's options, with retries that an operator can see.
func LocalActivity[Input any](ctx workflow.Context, activity any, input Input) workflow.Future {
	local := workflow.ExecuteLocalActivity(workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{
		Summary: workflow.GetActivityOptions(ctx).Summary, StartToCloseTimeout: localTimeout, RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: 1},
	}), activity, input)
	err := local.Get(ctx, nil)
	if err == nil {
		return local
	}
	// The try counts as the first attempt, so a failure that asks for a delay gets it.
	if failure, isOwn := errors.AsType[*temporal.ApplicationError](err); isOwn && failure.NextRetryDelay() > 0 {
		retry := workflow.TimerOptions{Summary: Line("Try again: %s", workflow.GetActivityOptions(ctx).Summary)}
		if timer := workflow.NewTimerWithOptions(ctx, failure.NextRetryDelay(), retry); timer.Get(ctx, nil) != nil {
			return timer
		}
	}
	return workflow.ExecuteActivity(ctx, activity, input)
}
