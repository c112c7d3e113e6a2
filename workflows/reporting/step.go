package reporting

import (
	"errors"
	"strings"
	"time"

	"github.com/google/uuid"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	activity "github.com/vigil-health/vigil/activities/reporting"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/reporting/state"
)

// heartbeatTimeout is how soon a dead worker's step goes to another.
const heartbeatTimeout = 10 * time.Second

// step is an activity, with its input and its summary.
type step struct {
	activity, input any
	summary         string
	execute         func(ctx workflow.Context, activity any, input any) workflow.Future
}

// quick is for a step that takes milliseconds, and so is first tried as a local activity.
func quick(activity, input any, summary string) step {
	return step{activity, input, summary, flow.LocalActivity[any]}
}

func slow(activity, input any, summary string) step {
	return step{activity, input, summary, func(ctx workflow.Context, activity, input any) workflow.Future {
		return workflow.ExecuteActivity(ctx, activity, input)
	}}
}

// run sets no limit on attempts, since throttling and outages must spend none. A failure names its own delay, or says that it is the last.
func (s step) run(ctx workflow.Context, result any) error {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		Summary: s.summary, StartToCloseTimeout: time.Hour, HeartbeatTimeout: heartbeatTimeout,
		RetryPolicy: &temporal.RetryPolicy{MaximumInterval: 30 * time.Second, NonRetryableErrorTypes: []string{activity.NeedsOperator}},
	})
	return s.execute(ctx, s.activity, s.input).Get(ctx, result)
}

// process is what every job's workflow shows to operators, and takes from them.
type process struct {
	job      flow.ReportJob
	progress flow.ReportProgress
	signals  flow.Signals
	// decided is set by the news that an operator has decided the job's case.
	decided bool
}

func begin(ctx workflow.Context, job flow.ReportJob) (*process, error) {
	p := &process{job: job}
	for _, signal := range []string{flow.RetrySignal, flow.DiscardSignal} {
		decide := func(ctx workflow.Context, order flow.CaseOrder) error { return p.decide(ctx, signal, order) }
		p.signals.Orders = append(p.signals.Orders, flow.NamedOrder{Name: signal, Handle: flow.Handle(flow.OrderExample, decide)})
	}
	for _, news := range []flow.News{flow.CaseRetried, flow.CaseDiscarded} {
		workflow.Go(ctx, func(ctx workflow.Context) {
			for flow.Channel(ctx, news).Receive(ctx, nil) {
				p.decided = true
			}
		})
	}
	return p, workflow.SetQueryHandler(ctx, flow.StatusQuery, func() (flow.ReportProgress, error) { return p.progress, nil })
}

func (p *process) decide(ctx workflow.Context, signal string, order flow.CaseOrder) error {
	if err := (flow.Order{By: order.By, Reason: order.Reason}).Check(); err != nil {
		return err
	}
	if order.All && (order.CaseID != uuid.Nil || order.EditID != uuid.Nil) {
		return errors.New(`"all" goes with neither case_id nor correction_id`)
	}
	decision := activity.Order{Job: p.job.ID, Signal: signal, CaseOrder: order}
	return slow(activities.DecideCases, decision, flow.Line("Record the order to %s, from %s", signal, order.By)).run(ctx, nil)
}

func (p *process) show(ctx workflow.Context, label string, waitingFor ...string) {
	p.progress.State = label
	p.progress.WaitingFor = waitingFor
	p.progress.Refused = p.signals.Refused
	flow.Label(ctx, flow.Labels{State: label})
	var details strings.Builder
	for _, awaited := range waitingFor {
		details.WriteString("- Waiting for " + flow.Plain(awaited) + "\n")
	}
	if label == waiting {
		details.WriteString("\nSignal `retry` or `discard` with `" + flow.OrderExample + "`. To a report, add a `case_id` or `\"all\": true`.")
	}
	workflow.SetCurrentDetails(ctx, details.String()+p.signals.LastRefusal())
}

func (p *process) finish(ctx workflow.Context, label string) error {
	p.signals.Take(ctx)
	p.show(ctx, label)
	p.progress.Done = true
	return nil
}

// The values of VigilState, beside a report's statuses.
const (
	working   = "working"
	waiting   = "waiting"
	discarded = "discarded"
)

// errDiscarded ends a step that an operator has given up.
var errDiscarded = errors.New("the step's case was discarded")

func takeSteps(ctx workflow.Context, job flow.ReportJob, steps ...step) error {
	p, err := begin(ctx, job)
	if err != nil {
		return err
	}
	for _, next := range steps {
		var result activity.Result
		err := p.take(ctx, next, &result)
		if errors.Is(err, errDiscarded) {
			return p.finish(ctx, discarded)
		}
		if err != nil {
			return err
		}
		if result.Finished {
			break
		}
	}
	return p.finish(ctx, string(state.Done))
}

// take returns once a step has worked, or has nothing left to do. When its retries are spent, it waits for an operator.
func (p *process) take(ctx workflow.Context, s step, result any) error {
	for isFirst := true; ; isFirst = false {
		p.signals.Take(ctx)
		p.decided = false
		if !isFirst {
			if err := p.heedDiscard(ctx, s); err != nil {
				return err
			}
		}
		var ended bool
		var failure error
		attempts, cancel := workflow.WithCancel(ctx)
		workflow.Go(attempts, func(ctx workflow.Context) {
			failure = s.run(ctx, result)
			ended = true
		})
		// An operator's decision does not wait for the next retry.
		err := p.await(ctx, func() bool { return ended || p.decided }, working, "this step: "+s.summary)
		cancel()
		if err != nil {
			return err
		}
		if !ended {
			continue
		}
		if spent, isOwn := errors.AsType[*temporal.ApplicationError](failure); !isOwn || spent.Type() != activity.NeedsOperator {
			return failure
		}
		flow.Note(ctx, "Waiting for an operator to retry or discard: %s", flow.Cause(failure))
		isWoken := func() bool { return p.decided || flow.Channel(ctx, flow.WakeSignal).Len() > 0 }
		if err := p.await(ctx, isWoken, waiting, "an operator, as this step failed: "+s.summary+": "+flow.Cause(failure)); err != nil {
			return err
		}
	}
}

// heedDiscard keeps a step that was given up from running again, which would find nothing to do and look like a success.
func (p *process) heedDiscard(ctx workflow.Context, s step) error {
	var isDiscarded bool
	err := quick(activities.IsDiscarded, p.job.ID, "Was the case discarded?").run(ctx, &isDiscarded)
	if err != nil || !isDiscarded {
		return err
	}
	flow.Note(ctx, "Given up, as an operator discarded its case: %s", s.summary)
	return errDiscarded
}

// await takes operators' orders until a condition holds.
func (p *process) await(ctx workflow.Context, holds func() bool, label, waitingFor string) error {
	for {
		p.show(ctx, label, waitingFor)
		if err := workflow.Await(ctx, func() bool { return holds() || flow.Signalled(ctx) }); err != nil {
			return err
		}
		if holds() {
			return nil
		}
		p.signals.Take(ctx)
	}
}
