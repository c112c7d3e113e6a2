// Package canary is the workflow that stands in for paging on the canary's way.
package canary

import (
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	activity "github.com/vigil-health/vigil/activities/canary"
)

// Workflow hands one canary on. It gives up in the end, as others will follow.
func Workflow(ctx workflow.Context, sentAt time.Time) error {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		Summary:             "Hand the canary to the pages' queue",
		StartToCloseTimeout: 10 * time.Second, ScheduleToCloseTimeout: 5 * time.Minute, RetryPolicy: &temporal.RetryPolicy{MaximumInterval: 5 * time.Second},
		// The queue's pollers of activities are on a page's way too.
		DisableEagerExecution: true,
	})
	var activities *activity.Activities
	return workflow.ExecuteActivity(ctx, activities.QueueCanary, sentAt).Get(ctx, nil)
}
