// Package lake is the workflow that compacts the data lake.
package lake

import (
	"fmt"
	"strings"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	activity "github.com/vigil-health/vigil/activities/lake"
	"github.com/vigil-health/vigil/internal/flow"
)

// Compaction stages new scores and pages, and passes once over the shards that have staged files. One that fails holds up no other, and fails the run at its end.
func Compaction(ctx workflow.Context, progress flow.Compaction) (flow.Compaction, error) {
	progress, err := compact(ctx, progress)
	if err != nil && !workflow.IsContinueAsNewError(err) {
		flow.List(ctx)
	}
	return progress, err
}

func compact(ctx workflow.Context, progress flow.Compaction) (flow.Compaction, error) {
	if err := workflow.SetQueryHandler(ctx, flow.StatusQuery, func() (flow.Compaction, error) { return progress, nil }); err != nil {
		return progress, err
	}
	var activities *activity.Activities
	exports := workflow.GetVersion(ctx, "scores and pages", workflow.DefaultVersion, 1) == 1
	if exports && progress.After == "" {
		staging := named(ctx, "Stage the scores and pages that have changed")
		err := workflow.ExecuteActivity(staging, activities.StageScoresAndPages).Get(ctx, nil)
		if temporal.IsCanceledError(err) {
			return progress, err
		}
		if err != nil {
			progress.ExportFailure = flow.Cause(err)
		}
	}
	for !workflow.GetInfo(ctx).GetContinueAsNewSuggested() {
		var shards []activity.Shard
		finding := named(ctx, "Find shards that have staged files")
		if err := workflow.ExecuteActivity(finding, activities.PendingShards, activity.Shard(progress.After)).Get(ctx, &shards); err != nil {
			return progress, err
		}
		if len(shards) == 0 {
			return progress, outcome(progress)
		}
		for _, shard := range shards {
			var done activity.Compacted
			compacting := named(ctx, "Compact "+shardWords.Replace(string(shard)))
			err := workflow.ExecuteActivity(compacting, activities.CompactShard, shard).Get(ctx, &done)
			if temporal.IsCanceledError(err) {
				return progress, err
			}
			if err != nil {
				progress.Failed++
				progress.Failure = flow.Cause(err)
			}
			progress.After = string(shard)
			progress.Files += done.Files
			progress.Rows += done.Rows
			workflow.SetCurrentDetails(ctx, fmt.Sprintf("Staged files moved: %d. New rows: %d. Shards that failed: %d.", progress.Files, progress.Rows, progress.Failed))
		}
	}
	return progress, workflow.NewContinueAsNewError(ctx, flow.CompactionWorkflow, progress)
}

var shardWords = strings.NewReplacer("kind=", "", "/date=", " of ", "/hour-", ", hour ", "-partition-", ", partition ")

// named gives few attempts, because the next run takes up whatever this one leaves.
func named(ctx workflow.Context, summary string) workflow.Context {
	return workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		Summary: summary, StartToCloseTimeout: 10 * time.Minute, HeartbeatTimeout: 30 * time.Second,
		RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: 4},
	})
}

func outcome(progress flow.Compaction) error {
	switch {
	case progress.Failed > 0:
		return fmt.Errorf("staged files remain in %d of the shards, the last because: %s", progress.Failed, progress.Failure)
	case progress.ExportFailure != "":
		return fmt.Errorf("scores and pages were not staged: %s", progress.ExportFailure)
	default:
		return nil
	}
}
