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
	"github.com/vigil-health/vigil/internal/reporting/facility"
)

// ScheduleFacility makes Temporal's two schedules for a facility agree with its settings.
func ScheduleFacility(ctx context.Context, temporalClient client.Client, f facility.Facility) error {
	var reports, census string
	if len(f.Measures.Daily)+len(f.Measures.Weekly)+len(f.Measures.Monthly) > 0 && !f.Paused {
		// Also at one, because some zones skip midnight when the clocks change. A second firing changes nothing.
		reports = "0 0,1 * * *"
	}
	if f.Census != nil && !f.Paused {
		census = f.Census.Cron
	}
	schedules := temporalClient.ScheduleClient()
	return errors.Join(
		schedule(ctx, schedules, flow.ReportTick{FacilityID: f.ID}, reports, f.TimeZone, 365*24*time.Hour),
		// A census that was missed is of no use later: only the lists as they are now can be read.
		schedule(ctx, schedules, flow.ReportTick{FacilityID: f.ID, Census: true}, census, f.TimeZone, time.Minute),
	)
}

// schedule removes the schedule if there is no cron.
func schedule(ctx context.Context, schedules client.ScheduleClient, tick flow.ReportTick, cron, zone string, catchUp time.Duration) error {
	handle := schedules.GetHandle(ctx, tick.ScheduleID())
	if cron == "" {
		err := handle.Delete(ctx)
		if _, absent := errors.AsType[*serviceerror.NotFound](err); absent {
			return nil
		}
		return err
	}
	spec := client.ScheduleSpec{CronExpressions: []string{cron}, TimeZoneName: zone}
	_, err := schedules.Create(ctx, client.ScheduleOptions{
		ID: tick.ScheduleID(), Spec: spec, CatchupWindow: catchUp, Overlap: enums.SCHEDULE_OVERLAP_POLICY_ALLOW_ALL,
		Action: &client.ScheduleWorkflowAction{ID: tick.ScheduleID(), Workflow: flow.ReportTickWorkflow, Args: []any{tick}, TaskQueue: flow.ReportQueue},
	})
	if !errors.Is(err, temporal.ErrScheduleAlreadyRunning) {
		return err
	}
	return handle.Update(ctx, client.ScheduleUpdateOptions{DoUpdate: func(current client.ScheduleUpdateInput) (*client.ScheduleUpdate, error) {
		current.Description.Schedule.Spec = &spec
		return &client.ScheduleUpdate{Schedule: &current.Description.Schedule}, nil
	}})
}
