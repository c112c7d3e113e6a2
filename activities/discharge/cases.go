package discharge

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/google/uuid"
	"go.temporal.io/sdk/client"

	"github.com/vigil-health/vigil/internal/discharge"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/platform/temporal"
	"github.com/vigil-health/vigil/internal/platform/temporal/orders"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/recovery"
)

// Failure is a step that has spent its retries.
type Failure struct {
	Step     discharge.Step `json:"step"`
	Cause    string         `json:"cause"`
	Attempts int            `json:"attempts"`
}

// Decision is an operator's signal about one case.
type Decision struct {
	flow.Order
	CaseID  uuid.UUID `json:"case_id"`
	Verdict string    `json:"verdict"`
}

// OpenCase leaves a step to an operator.
func (a *Activities) OpenCase(ctx context.Context, failure Failure) (discharge.ParkedStep, error) {
	return discharge.Park(ctx, a.Cases, failure.Step, failure.Cause, failure.Attempts)
}

// DecideCase carries out a signal, as the Cases page would.
func (a *Activities) DecideCase(ctx context.Context, decision Decision) error {
	by := orders.Sender(decision.By)
	_, err := a.Cases.Decide(ctx, decision.CaseID, recovery.Decision{Verdict: recovery.Verdict(decision.Verdict), By: by, Reason: decision.Reason})
	return orders.FinalIfRefused(err)
}

// RetryCase returns the handler that takes a case's step once more, and tells the summary's workflow how that went.
func RetryCase(activities *Activities, workflows client.Client) func(context.Context, events.Message) error {
	return func(ctx context.Context, message events.Message) error {
		var step discharge.Step
		if json.Unmarshal(message.Value, &step) != nil {
			return problem.Permanent(problem.CauseMalformed, errors.New("the record is not a step of a discharge summary"))
		}
		failure := activities.try(ctx, step)
		if errors.Is(failure, problem.ErrOutage) {
			return failure
		}
		news := flow.SummaryRetryWorked
		if failure != nil {
			news = flow.SummaryRetryFailed
		}
		if err := temporal.WakeIfRunning(ctx, workflows, flow.SummaryID(step.EncounterID), news); err != nil {
			return problem.Outage(err)
		}
		if failure != nil {
			return problem.Permanent(discharge.CauseStepFailed, failure)
		}
		return nil
	}
}
