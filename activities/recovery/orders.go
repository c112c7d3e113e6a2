package recovery

import (
	"context"

	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/platform/temporal/orders"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/recovery"
)

// Order is a signal that was well formed.
type Order struct {
	Kind flow.CaseKind `json:"kind"`
	flow.CaseOrder
}

// RequestRetry makes the cases that an order names due now, and counts them.
func (a *Activities) RequestRetry(ctx context.Context, order Order) (int, error) {
	count, err := a.decide(ctx, recovery.Retry, order)
	return count, orders.FinalIfRefused(err)
}

// DiscardCases closes the cases that an order names, and counts them.
func (a *Activities) DiscardCases(ctx context.Context, order Order) (int, error) {
	count, err := a.decide(ctx, recovery.Discard, order)
	return count, orders.FinalIfRefused(err)
}

func (a *Activities) decide(ctx context.Context, verdict recovery.Verdict, order Order) (int, error) {
	decision := recovery.Decision{
		Verdict: verdict, Reason: order.Reason, EditID: order.EditID, Original: order.Original,
		By:    orders.Sender(order.By),
		Scope: recovery.Scope{OnlyThisGroup: order.OnlyThisGroup},
	}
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
	decided, err := a.Cases.Decide(ctx, order.CaseID, decision)
	if err != nil {
		return 0, err
	}
	return 1 + len(decided.AlsoDecided), nil
}
