// Package paging is the workflow that calls people about an episode until one answers.
package paging

import (
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	activity "github.com/vigil-health/vigil/activities/paging"
	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/flow"
)

const (
	// queueTimeout ends a hand-over to RabbitMQ. The backstop, or the next turn, takes the pages from there.
	queueTimeout = time.Minute
	// correctionPoll is needed because a scorer that changes no alert sends no signal.
	correctionPoll = time.Second
)

var activities *activity.Activities

type paging struct {
	input    flow.PagingInput
	wake     workflow.ReceiveChannel
	progress activity.Progress
	// queued are the unsent pages that are in RabbitMQ, or on their way there.
	queued   []uuid.UUID
	queueing workflow.WaitGroup
}

// Workflow keeps an episode's clock for as long as it is open. Signals only wake it: Postgres says what is so.
func Workflow(ctx workflow.Context, input flow.PagingInput) error {
	p := &paging{input: input, wake: workflow.GetSignalChannel(ctx, flow.WakeSignal), queueing: workflow.NewWaitGroup(ctx)}
	if err := workflow.SetQueryHandler(ctx, flow.StatusQuery, func() (flow.PagingStatus, error) { return p.progress.Status, nil }); err != nil {
		return err
	}
	for {
		if err := p.advance(ctx); err != nil {
			return err
		}
		if p.progress.Status.Phase == escalation.Closed && !p.progress.Correcting {
			p.queueing.Wait(ctx)
			if p.wake.Len() == 0 {
				return nil
			}
			continue
		}
		if err := p.sleep(ctx); err != nil {
			return err
		}
		// The next run starts by reading Postgres, so it needs neither the signals nor the hand-overs of this one.
		if workflow.GetInfo(ctx).GetContinueAsNewSuggested() {
			return workflow.NewContinueAsNewError(ctx, flow.PagingWorkflow, input)
		}
	}
}

func options(ctx workflow.Context, summary string, timeout time.Duration) workflow.Context {
	return workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		Summary: summary, StartToCloseTimeout: 10 * time.Second, ScheduleToCloseTimeout: timeout,
		RetryPolicy: &temporal.RetryPolicy{MaximumInterval: 5 * time.Second},
	})
}

func (p *paging) advance(ctx workflow.Context) error {
	for p.wake.ReceiveAsync(nil) {
	}
	const forever = 0
	var progress activity.Progress
	advancing := flow.LocalActivity(options(ctx, "Make any call that is due", forever), activities.Advance, p.input.EpisodeID)
	if err := advancing.Get(ctx, &progress); err != nil {
		return err
	}
	p.progress = progress
	fresh := without(progress.Unsent, p.queued)
	p.queued = progress.Unsent
	if len(fresh) > 0 {
		p.queue(ctx, fresh)
	}
	status := progress.Status
	flow.Label(ctx, flow.Labels{Ward: status.Ward, Encounter: status.EncounterID, State: string(status.Phase)})
	workflow.SetCurrentDetails(ctx, describe(status))
	return nil
}

// queue does not wait, so that a stuck page never holds up the next step.
func (p *paging) queue(ctx workflow.Context, pages []uuid.UUID) {
	summary := describe(p.progress.Status)
	p.queueing.Go(ctx, func(ctx workflow.Context) {
		if err := flow.LocalActivity(options(ctx, summary, queueTimeout), activities.QueuePages, pages).Get(ctx, nil); err != nil {
			workflow.GetLogger(ctx).Warn("could not queue pages", "error", err)
			p.queued = without(p.queued, pages)
		}
	})
}

// sleep lasts until a signal, or until the next move is due.
func (p *paging) sleep(ctx workflow.Context) error {
	switch {
	case p.wake.Len() > 0:
		return nil
	case p.progress.Correcting:
		return flow.AwaitWake(ctx, workflow.Now(ctx).Add(correctionPoll), "A correction is waiting for the scorers")
	default:
		return flow.AwaitWake(ctx, p.progress.Status.NextAt, describe(p.progress.Status))
	}
}

func describe(status flow.PagingStatus) string {
	switch status.Phase {
	case escalation.Escalating:
		return fmt.Sprintf("Step %d: awaiting an answer from %q", status.Step, status.Roles)
	case escalation.AwaitingReassessment:
		return "Answered: awaiting a new set of observations"
	case escalation.Answered:
		return "Answered"
	default:
		return "Closed"
	}
}

func without(pages, others []uuid.UUID) []uuid.UUID {
	return slices.DeleteFunc(slices.Clone(pages), func(id uuid.UUID) bool { return slices.Contains(others, id) })
}
