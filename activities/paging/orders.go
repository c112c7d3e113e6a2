package paging

import (
	"context"
	"errors"

	"github.com/google/uuid"
	"go.temporal.io/sdk/temporal"

	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/paging"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
)

// Order is an operator's signal, with the last call that the workflow then knew of.
type Order struct {
	flow.Order
	EpisodeID uuid.UUID `json:"episode_id"`
	AfterCall int       `json:"after_call"`
}

// Escalate has the next step called now.
func (a *Activities) Escalate(ctx context.Context, order Order) error {
	return a.carryOut(ctx, order, a.Paging.EscalateAfter)
}

// Redeliver pages everyone up to the present step again.
func (a *Activities) Redeliver(ctx context.Context, order Order) error {
	return a.carryOut(ctx, order, a.Paging.Redeliver)
}

func (a *Activities) carryOut(ctx context.Context, order Order, act func(context.Context, *postgres.Tx, paging.Order) error) error {
	// Vigil has only the sender's word for the name, and the record should show that.
	by := auth.Principal{Name: order.By + " (by Temporal signal)", Role: auth.Operator}
	err := a.DB.InTx(ctx, func(tx *postgres.Tx) error {
		tx.Now = a.Now()
		return act(ctx, tx, paging.Order{EpisodeID: order.EpisodeID, By: by, Reason: order.Reason, AfterCall: order.AfterCall})
	})
	if refusal, refused := errors.AsType[*problem.Error](err); refused {
		return temporal.NewApplicationErrorWithOptions(refusal.Error(), "SignalRefused", temporal.ApplicationErrorOptions{
			NonRetryable: true, Category: temporal.ApplicationErrorCategoryBenign,
		})
	}
	return err
}
