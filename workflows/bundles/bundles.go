// Package bundles is the workflow that keeps a care bundle's deadlines, whatever its kind.
package bundles

import (
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	activity "github.com/vigil-health/vigil/activities/bundles"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/care"
	"github.com/vigil-health/vigil/internal/flow"
)

// Status answers the status query.
type Status struct {
	activity.Checklist
	RefusedSignals []flow.RefusedSignal `json:"refused_signals,omitempty"`
}

type run struct {
	input     flow.BundleInput
	checklist activity.Checklist
	signals   flow.Signals
}

var activities *activity.Activities

// Workflow runs while its bundle is open, and returns how it ended. A signal says what happened, and Postgres what is so.
func Workflow(ctx workflow.Context, input flow.BundleInput) (care.Status, error) {
	r := &run{input: input}
	if err := workflow.SetQueryHandler(ctx, flow.StatusQuery, r.status); err != nil {
		return "", err
	}
	if err := r.readChecklist(ctx); err != nil {
		return "", err
	}
	for r.checklist.Status == care.Open || flow.Signalled(ctx) {
		next := r.checklist.Next
		if err := flow.Await(ctx, next.At, r.awaited(ctx)); err != nil {
			return "", err
		}
		if workflow.GetInfo(ctx).GetContinueAsNewSuggested() {
			return "", workflow.NewContinueAsNewError(ctx, flow.BundleWorkflow, input)
		}
		var err error
		switch {
		case flow.Signalled(ctx):
			err = r.readChecklist(ctx)
		case next.IsReminder:
			err = r.step(ctx, activities.RemindWard, "Remind the ward: "+dueBy(ctx, next))
		case next.Severity == clinical.Warning:
			err = r.step(ctx, activities.WarnOverdue, "Warn the ward: "+list(next.Labels)+" overdue")
		default:
			err = r.step(ctx, activities.PageOverdue, "Page the ward: "+list(next.Labels)+" overdue")
		}
		if err != nil {
			return "", err
		}
	}
	return r.checklist.Status, nil
}

func (r *run) status() (Status, error) { return Status{r.checklist, r.signals.Refused}, nil }

func (r *run) readChecklist(ctx workflow.Context) error {
	r.signals.Take(ctx)
	return r.step(ctx, activities.ReadChecklist, "Read the checklist")
}

// step retries for good: giving up would drop a deadline. It then shows what it found.
func (r *run) step(ctx workflow.Context, work any, summary string) error {
	options := workflow.ActivityOptions{
		Summary:             flow.Line("%s", summary),
		StartToCloseTimeout: 10 * time.Second,
		RetryPolicy:         &temporal.RetryPolicy{MaximumInterval: 5 * time.Second},
	}
	var found activity.Checklist
	if err := workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, options), work, r.input.BundleID).Get(ctx, &found); err != nil {
		return err
	}
	for _, line := range news(ctx, r.checklist, found) {
		flow.Note(ctx, "%s", line)
	}
	r.checklist = found
	state := string(found.Status)
	if found.Overdue > 0 {
		state = "overdue"
	}
	flow.Label(ctx, flow.Labels{Ward: found.Ward, Encounter: found.EncounterID, State: state})
	workflow.SetCurrentDetails(ctx, r.details(ctx))
	return nil
}
