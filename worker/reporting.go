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

const scheduleTimeout = 30 * time.Second

// facilitySchedule is one of a facility's two. One that it should not have has no cron.
type facilitySchedule struct {
	flow.ReportTick
	cron, zone string
	catchUp    time.Duration
}

func schedulesOf(f facility.Facility) (reports, census facilitySchedule) {
	reports = facilitySchedule{ReportTick: flow.ReportTick{FacilityID: f.ID}, zone: f.TimeZone, catchUp: 365 * 24 * time.Hour}
	if len(f.Measures.Daily)+len(f.Measures.Weekly)+len(f.Measures.Monthly) > 0 && !f.Paused {
		// Also at one, because some zones skip midnight when the clocks change. A second firing changes nothing.
		reports.cron = "0 0,1 * * *"
	}
	// A census that was missed is of no use later: only the lists as they are now can be read.
	census = facilitySchedule{ReportTick: flow.ReportTick{FacilityID: f.ID, Census: true}, zone: f.TimeZone, catchUp: time.Minute}
	if f.Census != nil && !f.Paused {
		census.cron = f.Census.Cron
	}
	return reports, census
}

// ScheduleFacility makes Temporal's two schedules for a facility agree with its settings.
func ScheduleFacility(ctx context.Context, temporalClient client.Client, f facility.Facility) error {
	ctx, cancel := context.WithTimeout(ctx, scheduleTimeout)
	defer cancel()
	reports, census := schedulesOf(f)
	return errors.Join(reports.apply(ctx, temporalClient.ScheduleClient()), census.apply(ctx, temporalClient.ScheduleClient()))
}

// NoteLostSchedules marks each facility that lacks a schedule, so that it is scheduled again. That does no harm if the list was only behind.
func NoteLostSchedules(ctx context.Context, temporalClient client.Client, db postgres.Querier) error {
	listed, err := listSchedules(ctx, temporalClient)
	if err != nil {
		return fmt.Errorf("list the schedules: %w", err)
	}
	isLost := func(s facilitySchedule) bool { return s.cron != "" && !listed[s.ScheduleID()] }
	return reporting.Reschedule(ctx, db, func(f facility.Facility) bool {
		reports, census := schedulesOf(f)
		return isLost(reports) || isLost(census)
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

func (s facilitySchedule) apply(ctx context.Context, schedules client.ScheduleClient) error {
	handle := schedules.GetHandle(ctx, s.ScheduleID())
	if s.cron == "" {
		err := handle.Delete(ctx)
		if _, absent := errors.AsType[*serviceerror.NotFound](err); absent {
			return nil
		}
		return err
	}
	spec := client.ScheduleSpec{CronExpressions: []string{s.cron}, TimeZoneName: s.zone}
	_, err := schedules.Create(ctx, client.ScheduleOptions{
		ID: s.ScheduleID(), Spec: spec, CatchupWindow: s.catchUp, Overlap: enums.SCHEDULE_OVERLAP_POLICY_ALLOW_ALL,
		Action: &client.ScheduleWorkflowAction{ID: s.ScheduleID(), Workflow: flow.ReportTickWorkflow, Args: []any{s.ReportTick}, TaskQueue: flow.ReportQueue},
	})
	if !errors.Is(err, temporal.ErrScheduleAlreadyRunning) {
		return err
	}
	return handle.Update(ctx, client.ScheduleUpdateOptions{DoUpdate: func(current client.ScheduleUpdateInput) (*client.ScheduleUpdate, error) {
		current.Description.Schedule.Spec = &spec
		return &client.ScheduleUpdate{Schedule: &current.Description.Schedule}, nil
	}})
}
