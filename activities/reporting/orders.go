package reporting

import (
	"context"
	"math"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/platform/temporal/orders"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/recovery"
	"github.com/vigil-health/vigil/internal/reporting/reportingdb"
)

// Order is an operator's signal to a job's workflow.
type Order struct {
	Job    uuid.UUID `json:"job"`
	Signal string    `json:"signal"`
	flow.CaseOrder
}

// DecideCases carries out an order. Unless that names a case, or all, it is for the job's own.
func (a *Activities) DecideCases(ctx context.Context, order Order) error {
	cases, err := a.Pipeline.Queries().OpenCasesOf(ctx, reportingdb.OpenCasesOfParams{JobID: order.Job.String(), RowLimit: math.MaxInt32})
	if err != nil {
		return err
	}
	by := orders.Sender(order.By)
	decision := recovery.Decision{Verdict: recovery.Verdict(order.Signal), By: by, Reason: order.Reason, EditID: order.EditID, Original: order.Original}
	outcome := problem.Invalid("", `this workflow has no such open case; for those of a report's patients, give a case_id or "all": true`)
	for _, open := range cases {
		isOwn := order.CaseID == uuid.Nil && open.OwnerID != nil && *open.OwnerID == order.Job
		isAmongAll := order.All && recovery.Status(open.Status) == recovery.Waiting
		if open.ID != order.CaseID && !isOwn && !isAmongAll {
			continue
		}
		_, outcome = a.Pipeline.Cases.Decide(ctx, open.ID, decision)
		if outcome != nil {
			break
		}
	}
	return orders.FinalIfRefused(outcome)
}
