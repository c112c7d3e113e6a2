// Package recovery holds the side effects of the recovery workflow.
package recovery

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"go.temporal.io/sdk/temporal"

	"github.com/vigil-health/vigil/internal/consume"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/recovery"
	"github.com/vigil-health/vigil/internal/recovery/recoverydb"
)

const (
	// Timeout is how long the workflow waits for an activity, and so for a worker that has died.
	Timeout      = 30 * time.Second
	retryTimeout = 20 * time.Second
	outagePause  = 5 * time.Second
	listedCases  = 20
)

// Activities are safe to repeat.
type Activities struct {
	Cases  recovery.Cases
	Groups []consume.Group
}

// Progress is where a kind's cases stand.
type Progress struct {
	flow.OpenCases
	// NextRetry is the wait until one is due, if any is retrying.
	NextRetry time.Duration `json:"next_retry"`
}

// RetryCases retries one batch of those that are due. An outage is no error, so that the workflow still hears operators.
func (a *Activities) RetryCases(ctx context.Context, kind flow.CaseKind) (Progress, error) {
	var pause time.Duration
	if err := a.retryDue(ctx, kind); err != nil {
		slog.Warn("cases are waiting for a dependency", "group", kind.Group, "topic", kind.Topic, "error", err)
		pause = outagePause
	}
	now := postgres.Now()
	state, err := recoverydb.New(a.Cases.DB).StateOfKind(ctx, recoverydb.StateOfKindParams{
		ConsumerGroup: kind.Group, Topic: kind.Topic, CauseCode: kind.CauseCode, Now: now,
	})
	if err != nil {
		return Progress{}, fmt.Errorf("count cases: %w", err)
	}
	progress := Progress{
		OpenCases: flow.OpenCases{Retrying: int(state.Retrying), Waiting: int(state.Waiting)},
		NextRetry: max(state.NextRetryAt.Sub(now), pause),
	}
	waiting, err := a.Cases.List(ctx, recovery.OfKind(kind, recovery.Waiting), 0, listedCases)
	if err != nil {
		return Progress{}, err
	}
	for _, listed := range waiting {
		progress.WaitingCases = append(progress.WaitingCases, flow.WaitingCase{ID: listed.ID, Cause: listed.Cause, ParkedAt: listed.ParkedAt})
	}
	return progress, nil
}

func (a *Activities) retryDue(ctx context.Context, kind flow.CaseKind) error {
	found := slices.IndexFunc(a.Groups, func(group consume.Group) bool { return group.Name == kind.Group })
	if found < 0 {
		return errors.New("this worker is not set up for the group; give it the same settings as the consumers")
	}
	ctx, cancel := context.WithTimeout(ctx, retryTimeout)
	defer cancel()
	return a.Cases.RetryDue(ctx, kind, a.Groups[found])
}

// Order is a signal that was well formed.
type Order struct {
	Kind   flow.CaseKind `json:"kind"`
	Signal string        `json:"signal"`
	flow.CaseOrder
}

// DecideCases carries out a signal, and counts the cases that it changed. An order that cannot be carried out is not tried again.
func (a *Activities) DecideCases(ctx context.Context, order Order) (int, error) {
	count, err := a.decide(ctx, order)
	if refusal, refused := errors.AsType[*problem.Error](err); refused {
		return 0, temporal.NewApplicationErrorWithOptions(refusal.Error(), "SignalRefused", temporal.ApplicationErrorOptions{
			NonRetryable: true, Category: temporal.ApplicationErrorCategoryBenign,
		})
	}
	return count, err
}

func (a *Activities) decide(ctx context.Context, order Order) (int, error) {
	if err := problem.Require("by", order.By); err != nil {
		return 0, err
	}
	// Vigil has only the sender's word for the name, and the audit trail should show that.
	by := auth.Principal{Name: order.By + " (by Temporal signal)", Role: auth.Operator}
	decision := recovery.Decision{Verdict: recovery.Verdict(order.Signal), By: by, Reason: order.Reason, EditID: order.EditID}
	if order.All {
		return a.Cases.DecideAll(ctx, recovery.OfKind(order.Kind, recovery.Waiting), decision)
	}
	named, err := a.Cases.Get(ctx, order.CaseID)
	if err != nil {
		return 0, err
	}
	if named.WorkflowID != flow.RecoveryID(order.Kind) {
		return 0, problem.Invalid("case_id", "case %s belongs to the workflow %s", named.ID, named.WorkflowID)
	}
	if _, err := a.Cases.Decide(ctx, order.CaseID, decision); err != nil {
		return 0, err
	}
	return 1, nil
}
