// Package lake is the workflow that compacts the data lake.
package lake

import (
	"errors"
	"fmt"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	activity "github.com/vigil-health/vigil/activities/lake"
	"github.com/vigil-health/vigil/internal/flow"
)

// Compaction passes once over the shards that have staged files. One that fails holds up no other, and fails the run at its end.
func Compaction(ctx workflow.Context, progress flow.Compaction) (flow.Compaction, error) {
	if err := workflow.SetQueryHandler(ctx, flow.StatusQuery, func() (flow.Compaction, error) { return progress, nil }); err != nil {
		return progress, err
	}
	// Attempts are few, because the next run takes up whatever this one leaves.
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: 10 * time.Minute, RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: 4},
	})
	var activities *activity.Activities
	for !workflow.GetInfo(ctx).GetContinueAsNewSuggested() {
		var shards []activity.Shard
		if err := workflow.ExecuteActivity(ctx, activities.PendingShards, activity.Shard(progress.After)).Get(ctx, &shards); err != nil {
			return progress, err
		}
		if len(shards) == 0 {
			return progress, outcome(progress)
		}
		for _, shard := range shards {
			var done activity.Compacted
			err := workflow.ExecuteActivity(ctx, activities.CompactShard, shard).Get(ctx, &done)
			if temporal.IsCanceledError(err) {
				return progress, err
			}
			if err != nil {
				progress.Failed++
				progress.Failure = cause(err)
			}
			progress.After = string(shard)
			progress.Files += done.Files
			progress.Rows += done.Rows
		}
	}
	return progress, workflow.NewContinueAsNewError(ctx, flow.CompactionWorkflow, progress)
}

func cause(err error) string {
	if failure, ok := errors.AsType[*temporal.ApplicationError](err); ok {
		return failure.Message()
	}
	return err.Error()
}

func outcome(progress flow.Compaction) error {
	if progress.Failed == 0 {
		return nil
	}
	return fmt.Errorf("staged files remain in %d of the shards, the last because: %s", progress.Failed, progress.Failure)
}
