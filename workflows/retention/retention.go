// Package retention is the workflow that deletes what has expired.
package retention

import (
	"fmt"
	"strings"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/vigil-health/vigil/internal/flow"
)

const day = 24 * time.Hour

// step is one activity, with the words that go before it and before its count.
type step struct{ activity, summary, counted string }

func steps(keep flow.RetentionPeriods) []step {
	all := []step{
		{"DeleteRawMessages", "Delete raw messages older than " + span(keep.Messages), "Raw messages deleted"},
		{"DeleteResultVersions", "Delete old stays' versions of monitor results", "Stays whose versions were deleted"},
		{"DeleteIdempotencyKeys", "Delete idempotency keys older than " + span(keep.IdempotencyKeys), "Idempotency keys deleted"},
		{"DeleteReportResources", "Delete reports' resources older than " + span(keep.ReportResources), "Reports whose resources were deleted"},
	}
	if keep.Clinical != 0 {
		all = append(all,
			step{"RemoveExpiredStays", "Remove stays that ended over " + span(keep.Clinical) + " ago", "Stays removed"},
			step{"DropEmptiedPartitions", "Drop partitions that have no stay left", "Partitions dropped"},
			step{"DeleteScoreChanges", "Delete removed stays' lists of changed scores", "Lists of changed scores deleted"},
		)
	}
	// Even with no period, since there may have been one before a restart.
	return append(all, step{"DeleteRemovedStaysReadings", "Delete removed stays' readings and scores", "Stays whose readings were deleted"})
}

// Workflow takes each step once. One that fails holds up no other, and fails the run at its end.
func Workflow(ctx workflow.Context) (flow.Deleted, error) {
	deleted := flow.Deleted{}
	if err := workflow.SetQueryHandler(ctx, flow.StatusQuery, func() (flow.Deleted, error) { return deleted, nil }); err != nil {
		return nil, err
	}
	var keep flow.RetentionPeriods
	if err := workflow.ExecuteActivity(named(ctx, "Read how long things are kept"), "ReadPeriods").Get(ctx, &keep); err != nil {
		return nil, err
	}

	var done string
	var failed []string
	for _, step := range steps(keep) {
		workflow.SetCurrentDetails(ctx, done+"- **Now:** "+step.summary)
		var count int64
		err := workflow.ExecuteActivity(named(ctx, step.summary), step.activity).Get(ctx, &count)
		if temporal.IsCanceledError(err) {
			return nil, err
		}
		if err != nil {
			failed = append(failed, step.activity+": "+flow.Cause(err))
			done += "- **Failed:** " + step.summary + "\n"
			continue
		}
		deleted[step.activity] = count
		flow.Note(ctx, "%s: %d", step.counted, count)
		done += fmt.Sprintf("- %s: %d\n", step.counted, count)
	}
	workflow.SetCurrentDetails(ctx, done)
	if len(failed) > 0 {
		return nil, fmt.Errorf("the next run will try again what failed: %s", strings.Join(failed, "; "))
	}
	return deleted, nil
}

// named gives few attempts, because the next run takes up whatever this one leaves.
func named(ctx workflow.Context, summary string) workflow.Context {
	return workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		Summary: summary, StartToCloseTimeout: day, HeartbeatTimeout: 30 * time.Second,
		RetryPolicy: &temporal.RetryPolicy{InitialInterval: 5 * time.Second, MaximumAttempts: 5},
	})
}

func span(period time.Duration) string {
	if period < 2*day || period%day != 0 {
		return fmt.Sprintf("%g h", period.Round(time.Hour/10).Hours())
	}
	return fmt.Sprintf("%d days", period/day)
}
