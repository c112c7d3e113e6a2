// Package reporting holds the workflows of quality reporting. Postgres says how far each has come, so any can start afresh.
package reporting

import (
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	activity "github.com/vigil-health/vigil/activities/reporting"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/reporting/state"
)

var activities *activity.Activities

// Patient takes one patient through a report. One who is outside the population finishes at the first evaluation.
func Patient(ctx workflow.Context, job flow.ReportJob) error {
	initial := activity.Step{Work: job.ID, Phase: state.Initial}
	supplemental := activity.Step{Work: job.ID, Phase: state.Supplemental}
	return takeSteps(ctx, job,
		slow(activities.Acquire, initial, "Acquire the patient and their stays"),
		quick(activities.Normalize, initial, "Normalize them"),
		quick(activities.Evaluate, initial, "Evaluate whether the patient is in the population"),
		slow(activities.Acquire, supplemental, "Acquire their results and treatment"),
		quick(activities.Normalize, supplemental, "Normalize those"),
		quick(activities.Evaluate, supplemental, "Evaluate the measure"),
		quick(activities.Record, supplemental, "Write the patient's file"),
		quick(activities.Validate, supplemental, "Validate the file, and have it submitted"),
	)
}

// Census reads a facility's lists once, or searches for the stays of a period that those do not cover.
func Census(ctx workflow.Context, job flow.ReportJob) error {
	return takeSteps(ctx, job, slow(activities.Acquire, activity.Step{Work: job.ID, Phase: state.Census}, "Ask the facility who is in hospital"))
}

// DischargeLag lets a discharged patient's results settle, and then asks for their data.
func DischargeLag(ctx workflow.Context, job flow.ReportJob) error {
	p, err := begin(ctx, job)
	if err != nil {
		return err
	}
	var due time.Time
	if err := quick(activities.FindEndOfLag, job.ID, "Find when the discharge lag ends").run(ctx, &due); err != nil {
		return err
	}
	p.progress.NextAt = due
	for workflow.Now(ctx).Before(due) {
		p.signals.Take(ctx)
		p.show(ctx, string(state.AwaitLag), "the discharge lag to end, at "+due.UTC().Format(time.RFC3339))
		if err := flow.Await(ctx, due, "The discharge lag ends"); err != nil {
			return err
		}
	}
	if err := quick(activities.RequestPatient, job.ID, "Request the patient, for each report that has them").run(ctx, nil); err != nil {
		return err
	}
	return p.finish(ctx, string(state.Done))
}

var scheduledAt = temporal.NewSearchAttributeKeyTime("TemporalScheduledStartTime")

// Tick announces what a schedule fired for. It goes by when that was due, so one that runs late still has its own period.
func Tick(ctx workflow.Context, tick flow.ReportTick) error {
	at, scheduled := workflow.GetTypedSearchAttributes(ctx).GetTime(scheduledAt)
	if !scheduled {
		at = workflow.GetInfo(ctx).WorkflowStartTime
	}
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{Summary: "Announce what is due", StartToCloseTimeout: 30 * time.Second})
	return workflow.ExecuteActivity(ctx, activities.AnnounceTick, tick, at).Get(ctx, nil)
}
