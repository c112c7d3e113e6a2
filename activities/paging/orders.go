package paging

import (
	"context"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/paging"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/temporal/orders"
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
	by := orders.Sender(order.By)
	err := a.DB.InTx(ctx, func(tx *postgres.Tx) error {
		tx.Now = a.Now()
		return act(ctx, tx, paging.Order{EpisodeID: order.EpisodeID, By: by, Reason: order.Reason, AfterCall: order.AfterCall})
	})
	return orders.FinalIfRefused(err)
}
