// Package paging is the workflow that calls people about an episode until one answers.
package paging

import (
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
	// orderTimeout is short, because the next step waits while an order is carried out.
	orderTimeout = 5 * time.Second
	noTimeout    = 0
)

var activities *activity.Activities

type paging struct {
	episode  uuid.UUID
	signals  flow.Signals
	decision activity.Decision
	// queued are the unsent pages that are in RabbitMQ, or on their way there.
	queued   []uuid.UUID
	queueing workflow.WaitGroup
}

// Workflow pages step after step until someone answers, and then waits for the patient to be reassessed.
func Workflow(ctx workflow.Context, input flow.PagingInput) error {
	p := &paging{episode: input.EpisodeID, queueing: workflow.NewWaitGroup(ctx)}
	p.signals.Orders = []flow.NamedOrder{
		{Name: flow.EscalateSignal, Handle: p.order("Escalate now", activities.Escalate)},
		{Name: flow.RedeliverSignal, Handle: p.order("Send the pages again", activities.Redeliver)},
	}
	if err := workflow.SetQueryHandler(ctx, flow.StatusQuery, p.status); err != nil {
		return err
	}
	p.signals.Take(ctx)
	for {
		if err := p.decide(ctx); err != nil {
			return err
		}
		p.send(ctx)
		if p.decision.Status.Phase == escalation.Closed && !p.decision.Correcting {
			p.queueing.Wait(ctx)
			if !flow.Signalled(ctx) {
				flow.Note(ctx, "%s", ended)
				return nil
			}
		}
		if err := p.wait(ctx); err != nil {
			return err
		}
		p.signals.Take(ctx)
		// The next run starts by reading Postgres, so it needs none of this one's hand-overs.
		if workflow.GetInfo(ctx).GetContinueAsNewSuggested() {
			return workflow.NewContinueAsNewError(ctx, flow.PagingWorkflow, input)
		}
	}
}

func step(ctx workflow.Context, summary string, timeout time.Duration) workflow.Context {
	return workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		Summary: summary, StartToCloseTimeout: 10 * time.Second, ScheduleToCloseTimeout: timeout,
		RetryPolicy: &temporal.RetryPolicy{MaximumInterval: 5 * time.Second},
	})
}

// decide records the call that is due, if one is. The backstop decides by the same code, so neither repeats the other.
func (p *paging) decide(ctx workflow.Context) error {
	var decision activity.Decision
	if err := flow.LocalActivity(step(ctx, "Is anyone to be paged?", noTimeout), activities.Decide, p.episode).Get(ctx, &decision); err != nil {
		return err
	}
	if decision.Last.Number > p.decision.Last.Number {
		noteCallWithoutPages(ctx, decision)
	}
	p.decision = decision
	status := decision.Status
	flow.Label(ctx, flow.Labels{Ward: status.Ward, Encounter: status.EncounterID, State: string(status.Phase)})
	workflow.SetCurrentDetails(ctx, details(ctx, decision)+p.signals.LastRefusal())
	return nil
}

// send waits only for a first try, so that a stuck page never holds up the next step.
func (p *paging) send(ctx workflow.Context) {
	before := p.queued
	p.queued = nil
	for _, call := range p.decision.Unsent {
		p.queued = append(p.queued, call.Pages...)
		pages := without(call.Pages, before)
		if len(pages) == 0 {
			continue
		}
		// The Web UI's timeline shows a note, but not the summary of a local activity.
		flow.Note(ctx, "%s", callLine(call))
		sent := flow.LocalActivity(step(ctx, flow.Line("To %s", list(call.Roles)), queueTimeout), activities.SendPages, pages)
		p.queueing.Go(ctx, func(ctx workflow.Context) {
			if err := sent.Get(ctx, nil); err != nil {
				flow.Note(ctx, "RabbitMQ did not take the pages of step %d, so they are left to the backstop", call.Step)
				p.queued = without(p.queued, pages)
			}
		})
	}
}

// wait lasts until a signal, or until the next move is due.
func (p *paging) wait(ctx workflow.Context) error {
	if p.decision.Correcting {
		return flow.Await(ctx, workflow.Now(ctx).Add(correctionPoll), "A correction waits for the scorers")
	}
	return flow.Await(ctx, p.decision.Status.NextAt, awaited(ctx, p.decision))
}

// order has an operator's signal recorded in Postgres, where the next decision finds it.
func (p *paging) order(what string, carryOut any) flow.OrderHandler {
	return flow.Handle(flow.OrderExample, func(ctx workflow.Context, order flow.Order) error {
		if err := order.Check(); err != nil {
			return err
		}
		if p.decision.Status.Phase == "" {
			if err := p.decide(ctx); err != nil {
				return err
			}
		}
		input := activity.Order{Order: order, EpisodeID: p.episode, AfterCall: p.decision.Last.Number}
		summary := flow.Line("%s, as %.40s asks: %s", what, order.By, order.Reason)
		return workflow.ExecuteActivity(step(ctx, summary, orderTimeout), carryOut, input).Get(ctx, nil)
	})
}

func (p *paging) status() (flow.PagingQuery, error) {
	return flow.PagingQuery{PagingStatus: p.decision.Status, Refused: p.signals.Refused}, nil
}

func without(pages, others []uuid.UUID) []uuid.UUID {
	return slices.DeleteFunc(slices.Clone(pages), func(id uuid.UUID) bool { return slices.Contains(others, id) })
}
