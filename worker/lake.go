package worker

import (
	"context"
	"errors"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/vigil-health/vigil/internal/flow"
)

// ScheduleCompaction has Temporal compact the lake at an interval, counted from now. If the schedule
// is there already, only its interval can change: an operator's pause outlasts a restart.
func ScheduleCompaction(ctx context.Context, temporalClient client.Client, every time.Duration) error {
	phase := (time.Duration(time.Now().UnixNano()) % every).Truncate(time.Second)
	spec := client.ScheduleSpec{Intervals: []client.ScheduleIntervalSpec{{Every: every, Offset: phase}}}
	err := temporalClient.ScheduleClient().GetHandle(ctx, flow.CompactionSchedule).Update(ctx, client.ScheduleUpdateOptions{
		DoUpdate: func(current client.ScheduleUpdateInput) (*client.ScheduleUpdate, error) {
			schedule := current.Description.Schedule
			if intervals := schedule.Spec.Intervals; len(intervals) == 1 && intervals[0].Every == every {
				return nil, temporal.ErrSkipScheduleUpdate
			}
			schedule.Spec = &spec
			return &client.ScheduleUpdate{Schedule: &schedule}, nil
		},
	})
	if !isAbsent(err) {
		return err
	}
	_, err = temporalClient.ScheduleClient().Create(ctx, client.ScheduleOptions{
		ID: flow.CompactionSchedule, Spec: spec, CatchupWindow: max(every, time.Minute),
		Action: &client.ScheduleWorkflowAction{
			ID: flow.CompactionSchedule, Workflow: flow.CompactionWorkflow, Args: []any{flow.Compaction{}}, TaskQueue: flow.LakeQueue,
		},
	})
	if errors.Is(err, temporal.ErrScheduleAlreadyRunning) {
		return nil // another worker has just made it
	}
	return err
}
