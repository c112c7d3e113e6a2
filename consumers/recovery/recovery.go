// Package recovery is the consumer group that starts and wakes recovery workflows.
package recovery

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"
	"go.temporal.io/sdk/client"
	"golang.org/x/time/rate"

	"github.com/vigil-health/vigil/internal/consume"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/platform/temporal"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/recovery"
	"github.com/vigil-health/vigil/internal/recovery/recoverydb"
)

const causeUnknownCase problem.CauseCode = "unknown_case"

// wakesPerSecond leaves most of what Temporal can do to paging.
const wakesPerSecond, wakesAtOnce = 5, 16

// Waker tells workflows that their cases have changed.
type Waker struct {
	cases    recovery.Cases
	temporal client.Client
	limiter  *rate.Limiter
}

// NewWaker is safe for concurrent use.
func NewWaker(cases recovery.Cases, temporal client.Client) *Waker {
	return &Waker{cases: cases, temporal: temporal, limiter: rate.NewLimiter(wakesPerSecond, wakesAtOnce)}
}

// Group reads the announcements beside each of the topics.
func (w *Waker) Group(topics []events.Topic) consume.Group {
	group := consume.Group{Name: "recovery", Handler: w, Healthy: w.cases.DB.Ping}
	for _, topic := range topics {
		group.Topics = append(group.Topics, topic.Retry(), topic.Error())
	}
	return group
}

// Handle wakes each workflow once, however many of its cases the batch announces.
func (w *Waker) Handle(ctx context.Context, batch []*consume.Record) ([]*consume.Record, error) {
	ids := make([]uuid.UUID, len(batch))
	for i, record := range batch {
		ids[i], _ = uuid.ParseBytes(record.Value) // what is no id names no case, and is refused below
	}
	rows, err := recoverydb.New(w.cases.DB).KindsOfCases(ctx, ids)
	if err != nil {
		return nil, fmt.Errorf("read the announced cases: %w", err)
	}
	known := map[uuid.UUID]bool{}
	hasOpenCase := map[flow.CaseKind]bool{}
	for _, row := range rows {
		kind := flow.CaseKind{Group: row.ConsumerGroup, Topic: row.Topic, CauseCode: row.CauseCode}
		known[row.ID] = true
		hasOpenCase[kind] = hasOpenCase[kind] || row.Open
	}
	refusals := consume.Refusals{}
	for i, record := range batch {
		if !known[ids[i]] {
			refusals[record] = problem.Permanent(causeUnknownCase, errors.New("the value is not the id of a case"))
		}
	}
	if len(refusals) > 0 {
		return nil, refusals
	}
	for kind, start := range hasOpenCase {
		if err := w.wake(ctx, kind, start); err != nil {
			return nil, problem.Outage(err)
		}
	}
	return batch, nil
}

// WakeAll serves the cases whose announcement cannot arrive, and those whose workflow was terminated or lost.
func (w *Waker) WakeAll(ctx context.Context) error {
	counts, err := w.cases.Count(ctx)
	if err != nil {
		return err
	}
	woken := map[flow.CaseKind]bool{}
	for _, count := range counts {
		if woken[count.CaseKind] {
			continue
		}
		woken[count.CaseKind] = true
		if err := w.wake(ctx, count.CaseKind, true); err != nil {
			return err
		}
	}
	return nil
}

func (w *Waker) wake(ctx context.Context, kind flow.CaseKind, start bool) error {
	if err := w.limiter.Wait(ctx); err != nil {
		return err
	}
	if !start {
		return temporal.WakeIfRunning(ctx, w.temporal, flow.RecoveryID(kind))
	}
	options := client.StartWorkflowOptions{ID: flow.RecoveryID(kind), TaskQueue: flow.RecoveryQueue}
	return temporal.Wake(ctx, w.temporal, options, flow.RecoveryWorkflow, kind)
}
