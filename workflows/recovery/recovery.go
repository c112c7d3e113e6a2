// Package recovery is the workflow that retries cases, and takes operators' signals about them.
package recovery

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	activity "github.com/vigil-health/vigil/activities/recovery"
	"github.com/vigil-health/vigil/internal/flow"
)

const (
	// passInterval spaces out the passes, so that a flood of wake-ups is a few activities.
	passInterval = 500 * time.Millisecond
	refusalsKept = 10
)

var activities *activity.Activities

type recovery struct {
	kind   flow.CaseKind
	status flow.RecoveryStatus
}

// Workflow runs for as long as its kind has an open case. Postgres holds the cases, so it can start afresh at any time.
func Workflow(ctx workflow.Context, kind flow.CaseKind) error {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: activity.Timeout, RetryPolicy: &temporal.RetryPolicy{MaximumInterval: 5 * time.Second},
	})
	r := &recovery{kind: kind}
	if err := workflow.SetQueryHandler(ctx, flow.StatusQuery, func() (flow.RecoveryStatus, error) { return r.status, nil }); err != nil {
		return err
	}
	for {
		r.takeSignals(ctx)
		if workflow.GetInfo(ctx).GetContinueAsNewSuggested() {
			return workflow.NewContinueAsNewError(ctx, flow.RecoveryWorkflow, kind)
		}
		var progress activity.Progress
		if err := workflow.ExecuteActivity(ctx, activities.RetryCases, kind).Get(ctx, &progress); err != nil {
			return err
		}
		r.status.OpenCases = progress.OpenCases
		r.showStatus(ctx)
		if progress.Retrying+progress.Waiting == 0 && !hasSignal(ctx) {
			return nil
		}
		if err := awaitNextPass(ctx, progress); err != nil {
			return err
		}
	}
}

func hasSignal(ctx workflow.Context) bool { return len(workflow.GetUnhandledSignalNames(ctx)) > 0 }

// awaitNextPass returns when a retry is due or a signal has come, and no sooner than passInterval.
func awaitNextPass(ctx workflow.Context, progress activity.Progress) error {
	if err := workflow.Sleep(ctx, passInterval); err != nil {
		return err
	}
	signalled := func() bool { return hasSignal(ctx) }
	if progress.Retrying == 0 {
		return workflow.Await(ctx, signalled)
	}
	if progress.NextRetry <= passInterval {
		return nil
	}
	_, err := workflow.AwaitWithTimeout(ctx, progress.NextRetry-passInterval, signalled)
	return err
}

// takeSignals returns with none unread. It reads every name, so that a mistyped one is refused and not ignored.
func (r *recovery) takeSignals(ctx workflow.Context) {
	for {
		names := workflow.GetUnhandledSignalNames(ctx)
		if len(names) == 0 {
			return
		}
		// The order across names is unknown. This one puts retry before discard, which can lose nothing.
		name := slices.Max(names)
		var payload converter.RawValue
		received := workflow.GetSignalChannel(ctx, name).ReceiveAsync(&payload)
		if !received || name == flow.WakeSignal {
			continue
		}
		if err := r.carryOut(ctx, name, payload); err != nil {
			r.refuse(ctx, name, err)
		}
	}
}

func (r *recovery) carryOut(ctx workflow.Context, signal string, payload converter.RawValue) error {
	order, err := readOrder(signal, payload)
	if err != nil {
		return err
	}
	return workflow.ExecuteActivity(ctx, activities.DecideCases, activity.Order{Kind: r.kind, Signal: signal, CaseOrder: order}).Get(ctx, nil)
}

func (r *recovery) refuse(ctx workflow.Context, signal string, err error) {
	why := err.Error()
	if refusal, refused := errors.AsType[*temporal.ApplicationError](err); refused {
		why = refusal.Message()
	}
	workflow.GetLogger(ctx).Warn("refused a signal; the workflow's status query says why")
	r.status.Refused = append(r.status.Refused, flow.RefusedSignal{Signal: signal, At: workflow.Now(ctx), Why: why})
	r.status.Refused = r.status.Refused[max(len(r.status.Refused)-refusalsKept, 0):]
}

// showStatus puts the state, and the latest refusal, where the Web UI shows them without being asked.
func (r *recovery) showStatus(ctx workflow.Context) {
	state := "resolved"
	if r.status.Waiting > 0 {
		state = "waiting"
	} else if r.status.Retrying > 0 {
		state = "retrying"
	}
	flow.Label(ctx, flow.Labels{State: state})
	details := fmt.Sprintf("Waiting for an operator: %d. Retrying: %d. Signal `retry` or `discard` with `%s`.",
		r.status.Waiting, r.status.Retrying, example)
	if count := len(r.status.Refused); count > 0 {
		last := r.status.Refused[count-1]
		details += fmt.Sprintf("\n\n**A signal was refused** at %s:\n\n    %q", last.At.UTC().Format(time.RFC3339), last.Why)
	}
	workflow.SetCurrentDetails(ctx, details)
}
