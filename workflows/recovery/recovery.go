// Package recovery is the workflow that retries the cases of one kind, and takes operators' signals about them.
package recovery

import (
	"errors"
	"strings"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	activity "github.com/vigil-health/vigil/activities/recovery"
	"github.com/vigil-health/vigil/internal/flow"
)

var activities *activity.Activities

type recovery struct {
	kind     flow.CaseKind
	signals  flow.Signals
	cases    activity.Review
	reviewed bool
	// decision and retry are the latest of each, if there has been one.
	decision *flow.CaseDecision
	retry    *flow.CaseRetry
	// outcome is the state to end in, if no case is left. One that goes with no decision and no retry has been resolved.
	outcome string
	// awaited is the history's latest line, if that says that an operator is awaited.
	awaited string
}

// Workflow runs for as long as its kind has an open case. Postgres holds the cases, so it can start afresh at any time.
func Workflow(ctx workflow.Context, kind flow.CaseKind) error {
	r, err := newRecovery(ctx, kind)
	if err != nil {
		return err
	}
	for {
		r.signals.Take(ctx)
		if workflow.GetInfo(ctx).GetContinueAsNewSuggested() {
			return workflow.NewContinueAsNewError(ctx, flow.RecoveryWorkflow, kind)
		}
		if err := r.reviewCases(ctx); err != nil {
			return err
		}
		switch {
		case r.cases.Due > 0:
			err = r.retryCases(ctx)
		case r.cases.Retrying > 0:
			err = r.awaitNextRetry(ctx)
		case r.cases.Waiting > 0:
			err = r.awaitOperator(ctx)
		case !flow.Signalled(ctx):
			flow.Note(ctx, "%s", r.standing(ctx))
			return nil
		}
		if err != nil {
			return err
		}
	}
}

func newRecovery(ctx workflow.Context, kind flow.CaseKind) (*recovery, error) {
	r := &recovery{kind: kind, outcome: stateResolved}
	r.signals.Orders = []flow.NamedOrder{
		// Of two that come together, the retry goes first, since it can lose nothing.
		{Name: flow.RetrySignal, Handle: r.order(activities.RequestRetry, "asks to retry")},
		{Name: flow.DiscardSignal, Handle: r.order(activities.DiscardCases, "discards")},
	}
	return r, workflow.SetQueryHandler(ctx, flow.StatusQuery, r.status)
}

// step is tried for as long as a server that it needs is away.
func step(ctx workflow.Context, format string, args ...any) workflow.Context {
	return workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		Summary: flow.Line(format, args...), StartToCloseTimeout: activity.Timeout,
		RetryPolicy: &temporal.RetryPolicy{MaximumInterval: 5 * time.Second},
	})
}

func (r *recovery) order(carryOut any, verb string) flow.OrderHandler {
	return flow.Handle(flow.CaseOrderExample, func(ctx workflow.Context, order flow.CaseOrder) error {
		if err := order.Check(); err != nil {
			return err
		}
		ctx = step(ctx, "%.60s %s %s", order.By, verb, casesNamedBy(order))
		return workflow.ExecuteActivity(ctx, carryOut, activity.Order{Kind: r.kind, CaseOrder: order}).Get(ctx, nil)
	})
}

// reviewCases reads where the cases stand, and tells each decision about them, wherever it was made.
func (r *recovery) reviewCases(ctx workflow.Context) error {
	asked := activity.Reviewing{Kind: r.kind, Started: workflow.GetInfo(ctx).WorkflowStartTime}
	if r.decision != nil {
		asked.LastDecision = r.decision.Number
	}
	var review activity.Review
	if err := flow.LocalActivity(step(ctx, "Review the open cases"), activities.ReviewCases, asked).Get(ctx, &review); err != nil {
		return err
	}
	r.cases = review
	r.reviewed = true
	for _, decision := range review.Decisions {
		flow.Note(ctx, "%s", describeDecision(ctx, decision))
		r.decision = &decision
		r.awaited = ""
		if decision.Verdict == flow.DiscardSignal {
			r.outcome = stateDiscarded
		}
	}
	r.showStatus(ctx)
	return nil
}

// retryCases hears operators meanwhile, because an outage can keep its activity pending for long.
func (r *recovery) retryCases(ctx workflow.Context) error {
	r.awaited = ""
	batch := flow.CountCases(min(r.cases.Due, activity.CasesPerRetry))
	retry := workflow.ExecuteActivity(step(ctx, "Retry %s in %s", batch, r.kind.Group), activities.RetryCases, r.kind)
	for {
		if err := workflow.Await(ctx, func() bool { return retry.IsReady() || flow.Signalled(ctx) }); err != nil {
			return err
		}
		if retry.IsReady() {
			return r.recordRetry(ctx, retry)
		}
		r.signals.Take(ctx)
		if workflow.GetInfo(ctx).GetContinueAsNewSuggested() {
			return workflow.NewContinueAsNewError(ctx, flow.RecoveryWorkflow, r.kind)
		}
		if err := r.reviewCases(ctx); err != nil {
			return err
		}
	}
}

func (r *recovery) recordRetry(ctx workflow.Context, retry workflow.Future) error {
	var done flow.CaseRetry
	err := retry.Get(ctx, &done)
	if failure, failed := errors.AsType[*temporal.ApplicationError](err); failed && failure.Type() == activity.RetryFailed {
		err = failure.Details(&done)
	}
	if err != nil || done.Resolved+done.Failed+done.HandedBack == 0 {
		return err
	}
	done.At = workflow.Now(ctx)
	r.retry = &done
	r.outcome = stateResolved
	if done.HandedBack > 0 {
		r.outcome = stateHandedBack
	}
	if len(done.MovedTo) > 0 {
		flow.Note(ctx, "What failed for a new cause has moved to %s", strings.Join(done.MovedTo, " and "))
		r.outcome = stateMoved
	}
	return nil
}

func (r *recovery) awaitNextRetry(ctx workflow.Context) error {
	r.awaited = ""
	r.outcome = stateResolved
	return flow.Await(ctx, r.cases.NextRetryAt, r.standing(ctx))
}

// awaitOperator says what it waits for, unless it has just said so.
func (r *recovery) awaitOperator(ctx workflow.Context) error {
	r.outcome = stateResolved
	standing := r.standing(ctx)
	if standing != r.awaited {
		flow.Note(ctx, "%s", standing)
		r.awaited = standing
	}
	return workflow.Await(ctx, func() bool { return flow.Signalled(ctx) })
}
