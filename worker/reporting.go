package worker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/reporting"
	"github.com/vigil-health/vigil/internal/reporting/facility"
)

// scheduleTimeout is short because the facility is locked meanwhile, in a transaction that Postgres ends after 5 s.
const scheduleTimeout = 4 * time.Second

// crons are those of a facility's two schedules. One that it should not have is empty.
func crons(f facility.Facility) (reports, census string) {
	if len(f.Measures.Daily)+len(f.Measures.Weekly)+len(f.Measures.Monthly) > 0 && !f.Paused {
		// Also at one, because some zones skip midnight when the clocks change. A second firing changes nothing.
		reports = "0 0,1 * * *"
	}
	if f.Census != nil && !f.Paused {
		census = f.Census.Cron
	}
	return reports, census
}

// ScheduleFacility makes Temporal's two schedules for a facility agree with its settings.
func ScheduleFacility(ctx context.Context, temporalClient client.Client, f facility.Facility) error {
	ctx, cancel := context.WithTimeout(ctx, scheduleTimeout)
	defer cancel()
	reports, census := crons(f)
	schedules := temporalClient.ScheduleClient()
	return errors.Join(
		schedule(ctx, schedules, flow.ReportTick{FacilityID: f.ID}, reports, f.TimeZone, 365*24*time.Hour),
		// A census that was missed is of no use later: only the lists as they are now can be read.
		schedule(ctx, schedules, flow.ReportTick{FacilityID: f.ID, Census: true}, census, f.TimeZone, time.Minute),
	)
}

// NoteLostSchedules marks each facility that lacks a schedule, so that it is scheduled again.
func NoteLostSchedules(ctx context.Context, temporalClient client.Client, db postgres.Querier) error {
	listed, err := listSchedules(ctx, temporalClient)
	if err != nil {
		return fmt.Errorf("list the schedules: %w", err)
	}
	lost := func(tick flow.ReportTick, cron string) (bool, error) {
		if cron == "" || listed[tick.ScheduleID()] {
			return false, nil
		}
		// The list can be behind.
		_, err := temporalClient.ScheduleClient().GetHandle(ctx, tick.ScheduleID()).Describe(ctx)
		if isAbsent(err) {
			return true, nil
		}
		return false, err
	}
	return reporting.Reschedule(ctx, db, func(f facility.Facility) (bool, error) {
		reports, census := crons(f)
		isLost, err := lost(flow.ReportTick{FacilityID: f.ID}, reports)
		if isLost || err != nil {
			return isLost, err
		}
		return lost(flow.ReportTick{FacilityID: f.ID, Census: true}, census)
	})
}

func listSchedules(ctx context.Context, temporalClient client.Client) (map[string]bool, error) {
	entries, err := temporalClient.ScheduleClient().List(ctx, client.ScheduleListOptions{PageSize: 1000})
	if err != nil {
		return nil, err
	}
	listed := map[string]bool{}
	for entries.HasNext() {
		entry, err := entries.Next()
		if err != nil {
			return nil, err
		}
		listed[entry.ID] = true
	}
	return listed, nil
}

func isAbsent(err error) bool {
	_, absent := errors.AsType[*serviceerror.NotFound](err)
	return absent
}

// schedule removes the schedule if there is no cron.
func schedule(ctx context.Context, schedules client.ScheduleClient, tick flow.ReportTick, cron, zone string, catchUp time.Duration) error {
	handle := schedules.GetHandle(ctx, tick.ScheduleID())
	if cron == "" {
		err := handle.Delete(ctx)
		if isAbsent(err) {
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
