package worker

import (
	"context"
	"errors"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	activities "github.com/vigil-health/vigil/activities/lake"
	"github.com/vigil-health/vigil/internal/flow"
	workflows "github.com/vigil-health/vigil/workflows/lake"
)

// Lake is the queue on which the data lake is compacted. Each activity holds a table file in memory, so few run at once.
func Lake(effects *activities.Activities) Queue {
	return Queue{name: flow.LakeQueue, options: worker.Options{MaxConcurrentActivityExecutionSize: 2}, register: func(registry worker.Registry) {
		registry.RegisterWorkflowWithOptions(workflows.Compaction, workflow.RegisterOptions{Name: flow.CompactionWorkflow})
		registry.RegisterActivity(effects)
	}}
}

// ScheduleCompaction has Temporal compact the lake at an interval, counted from now. If the schedule
// is there already, only its interval can change: an operator's pause outlasts a restart.
func ScheduleCompaction(ctx context.Context, temporalClient client.Client, every time.Duration) error {
	phase := (time.Duration(time.Now().UnixNano()) % every).Truncate(time.Second)
	spec := client.ScheduleSpec{Intervals: []client.ScheduleIntervalSpec{{Every: every, Offset: phase}}}
	_, err := temporalClient.ScheduleClient().Create(ctx, client.ScheduleOptions{
		ID: flow.CompactionSchedule, Spec: spec, CatchupWindow: max(every, time.Minute),
		Action: &client.ScheduleWorkflowAction{
			ID: flow.CompactionSchedule, Workflow: flow.CompactionWorkflow, Args: []any{flow.Compaction{}}, TaskQueue: flow.LakeQueue,
		},
	})
	if !errors.Is(err, temporal.ErrScheduleAlreadyRunning) {
		return err
	}
	return temporalClient.ScheduleClient().GetHandle(ctx, flow.CompactionSchedule).Update(ctx, client.ScheduleUpdateOptions{
		DoUpdate: func(current client.ScheduleUpdateInput) (*client.ScheduleUpdate, error) {
			schedule := current.Description.Schedule
			if intervals := schedule.Spec.Intervals; len(intervals) == 1 && intervals[0].Every == every {
				return nil, temporal.ErrSkipScheduleUpdate
			}
			schedule.Spec = &spec
			return &client.ScheduleUpdate{Schedule: &schedule}, nil
		},
	})
}
