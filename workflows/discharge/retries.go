package discharge

import (
	"errors"
	"slices"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	activity "github.com/vigil-health/vigil/activities/discharge"
	"github.com/vigil-health/vigil/internal/flow"
)

const attempts = 5

// A step runs under aFewTimes, and under throughOutage while a server is away, so that an outage spends none of its attempts.
var (
	aFewTimes = temporal.RetryPolicy{
		InitialInterval: 500 * time.Millisecond, MaximumAttempts: attempts, NonRetryableErrorTypes: []string{activity.Outage},
	}
	throughOutage = temporal.RetryPolicy{MaximumInterval: time.Minute, NonRetryableErrorTypes: []string{activity.StepFailed}}
	untilScored   = temporal.RetryPolicy{MaximumInterval: 30 * time.Second}
	untilItWorks  = temporal.RetryPolicy{MaximumInterval: time.Minute}
)

// outage is a step that waits for a server.
type outage struct {
	step  activity.Step
	cause string
}

// take runs a step that changes the summary, and opens a case if it spends its retries.
func (s *summary) take(ctx workflow.Context, run any, step activity.Step) error {
	var standing activity.Standing
	if failure := s.attempt(ctx, run, step, &standing); failure != nil {
		return s.park(ctx, step, failure)
	}
	s.learn(ctx, standing)
	return nil
}

// attempt fails only once a step has spent its attempts with every server there.
func (s *summary) attempt(ctx workflow.Context, run any, step activity.Step, result any) error {
	for {
		err := workflow.ExecuteActivity(withOptions(ctx, s.words(step), aFewTimes), run, step).Get(ctx, result)
		if !isOutage(err) {
			return err
		}
		s.outages = append(s.outages, outage{step: step, cause: flow.Cause(err)})
		s.describe(ctx)
		err = workflow.ExecuteActivity(withOptions(ctx, s.words(step)+", once the outage is over", throughOutage), run, step).Get(ctx, result)
		s.outages = slices.DeleteFunc(s.outages, func(o outage) bool { return o.step == step })
		if err == nil || temporal.IsCanceledError(err) {
			return err
		}
	}
}

// isOutage counts a timeout, which means that the worker has gone: a step gives up by itself before that.
func isOutage(err error) bool {
	if temporal.IsTimeoutError(err) {
		return true
	}
	failure, isOwn := errors.AsType[*temporal.ApplicationError](err)
	return isOwn && failure.Type() == activity.Outage
}

// park opens a case. The other steps go on.
func (s *summary) park(ctx workflow.Context, step activity.Step, failure error) error {
	if temporal.IsCanceledError(failure) {
		return failure
	}
	opening := withOptions(ctx, "Open a case for an operator's retry or discard: "+s.words(step), untilItWorks)
	spent := activity.Failure{Step: step, Cause: flow.Cause(failure), Attempts: attempts}
	var parked activity.ParkedStep
	if err := workflow.ExecuteActivity(opening, activities.OpenCase, spent).Get(ctx, &parked); err != nil {
		return err
	}
	s.drop(step)
	if !s.hasFailed(step) {
		s.standing.Parked = append(s.standing.Parked, parked)
	}
	if step.Kind == activity.RemindStep {
		s.standing.RemindAt = time.Time{}
	}
	return nil
}

// drop notes that a step is no longer due.
func (s *summary) drop(step activity.Step) {
	s.standing.Due = slices.DeleteFunc(s.standing.Due, func(due activity.Step) bool { return due == step })
}

func (s *summary) hasFailed(step activity.Step) bool {
	return slices.ContainsFunc(s.standing.Parked, func(parked activity.ParkedStep) bool { return parked.Step == step })
}

// orders are the signals that operators may send. Each decides all of this summary's cases.
func (s *summary) orders() []flow.NamedOrder {
	return []flow.NamedOrder{
		{Name: flow.RetrySignal, Handle: flow.Handle(flow.OrderExample, s.decide(flow.RetrySignal))},
		{Name: flow.DiscardSignal, Handle: flow.Handle(flow.OrderExample, s.decide(flow.DiscardSignal))},
	}
}

func (s *summary) decide(verdict string) func(workflow.Context, flow.Order) error {
	return func(ctx workflow.Context, order flow.Order) error {
		if err := order.Check(); err != nil {
			return err
		}
		if len(s.standing.Parked) == 0 {
			return errors.New("no step of this summary is waiting for an operator")
		}
		for _, parked := range s.standing.Parked {
			deciding := withOptions(ctx, "Carry out the operator's "+verdict+": "+s.words(parked.Step), untilItWorks)
			decision := activity.Decision{Order: order, CaseID: parked.CaseID, Verdict: verdict}
			if err := workflow.ExecuteActivity(deciding, activities.DecideCase, decision).Get(ctx, nil); err != nil {
				return err
			}
		}
		return nil
	}
}
