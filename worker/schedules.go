package worker

import (
	"context"
	"errors"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/vigil-health/vigil/internal/flow"
)

// Schedule has Temporal start a workflow at an interval. A run that falls due while the last is going is skipped.
type Schedule struct {
	run   flow.Process
	every time.Duration
	// unlisted is for runs that are too many for the Web UI's default list.
	unlisted bool
}

// RetentionSchedule has few runs, which are listed as the record of what went.
var RetentionSchedule = Schedule{
	run:   flow.Process{ID: flow.RetentionSchedule, Workflow: flow.RetentionWorkflow, Queue: flow.RetentionQueue, Summary: "Deletes what has expired"},
	every: 6 * time.Hour,
}

// CompactionSchedule compacts the lake.
func CompactionSchedule(every time.Duration) Schedule {
	run := flow.Process{
		ID: flow.CompactionSchedule, Workflow: flow.CompactionWorkflow, Queue: flow.LakeQueue, Input: flow.Compaction{},
		Summary: "Moves the lake's staged files into its tables",
	}
	return Schedule{run: run, every: every, unlisted: true}
}

// Ensure makes the schedule, or brings it up to date. An operator's pause outlasts that.
func (s Schedule) Ensure(ctx context.Context, workflows client.Client) error {
	err := s.put(ctx, workflows.ScheduleClient())
	if _, refused := errors.AsType[*serviceerror.InvalidArgument](err); refused && s.unlisted {
		s.unlisted = false
		return s.put(ctx, workflows.ScheduleClient())
	}
	return err
}

// RunNow starts a run, unless one is going or the schedule is paused.
func (s Schedule) RunNow(ctx context.Context, workflows client.Client) error {
	handle := workflows.ScheduleClient().GetHandle(ctx, s.run.ID)
	described, err := handle.Describe(ctx)
	if err != nil || described.Schedule.State.Paused {
		return err
	}
	return handle.Trigger(ctx, client.ScheduleTriggerOptions{Overlap: enums.SCHEDULE_OVERLAP_POLICY_SKIP})
}

func (s Schedule) put(ctx context.Context, schedules client.ScheduleClient) error {
	err := schedules.GetHandle(ctx, s.run.ID).Update(ctx, client.ScheduleUpdateOptions{DoUpdate: s.update})
	if _, absent := errors.AsType[*serviceerror.NotFound](err); !absent {
		return err
	}
	_, err = schedules.Create(ctx, client.ScheduleOptions{ID: s.run.ID, Spec: s.spec(), Action: s.action(), CatchupWindow: max(s.every, time.Minute)})
	if errors.Is(err, temporal.ErrScheduleAlreadyRunning) {
		return nil // another worker has just made it
	}
	return err
}

func (s Schedule) update(current client.ScheduleUpdateInput) (*client.ScheduleUpdate, error) {
	schedule := current.Description.Schedule
	intervals := schedule.Spec.Intervals
	sameInterval := len(intervals) == 1 && intervals[0].Every == s.every
	action, isWorkflow := schedule.Action.(*client.ScheduleWorkflowAction)
	sameListing := isWorkflow && action.TypedSearchAttributes.ContainsKey(flow.DivisionKey) == s.unlisted
	if sameInterval && sameListing {
		return nil, temporal.ErrSkipScheduleUpdate
	}
	if !sameInterval {
		spec := s.spec()
		schedule.Spec = &spec
	}
	schedule.Action = s.action()
	return &client.ScheduleUpdate{Schedule: &schedule}, nil
}

// spec counts the interval from now.
func (s Schedule) spec() client.ScheduleSpec {
	phase := (time.Duration(time.Now().UnixNano()) % s.every).Truncate(time.Second)
	return client.ScheduleSpec{Intervals: []client.ScheduleIntervalSpec{{Every: s.every, Offset: phase}}}
}

func (s Schedule) action() *client.ScheduleWorkflowAction {
	action := &client.ScheduleWorkflowAction{ID: s.run.ID, Workflow: s.run.Workflow, TaskQueue: s.run.Queue, StaticSummary: s.run.Summary}
	if s.run.Input != nil {
		action.Args = []any{s.run.Input}
	}
	if s.unlisted {
		action.TypedSearchAttributes = flow.Unlisted()
	}
	return action
}
