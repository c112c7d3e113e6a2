// Package recovery holds the steps of the recovery workflow.
// What they return holds no case's own cause and no operator's reason, which are free text.
package recovery

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/consume"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/recovery"
	"github.com/vigil-health/vigil/internal/recovery/recoverydb"
)

const (
	// Timeout is how long the workflow waits for an activity, and so for a worker that has died.
	Timeout = 30 * time.Second
	// listed is the most cases, and the most decisions, that a review gives.
	listed = 20
)

// Activities are safe to repeat.
type Activities struct {
	Cases  recovery.Cases
	Groups []consume.Group
	Policy *policies.Live
}

// Reviewing says which cases to look at, and what the workflow has told already.
type Reviewing struct {
	Kind flow.CaseKind `json:"kind"`
	// Started is when the workflow's run did.
	Started      time.Time `json:"started"`
	LastDecision int64     `json:"last_decision"`
}

// Review is where a kind's cases stand.
type Review struct {
	flow.OpenCases
	Means string `json:"means"`
	Do    string `json:"do"`
	// Due is how many should be retried now. If none is, but some are retrying, NextRetryAt is when the first will be.
	Due         int       `json:"due"`
	NextRetryAt time.Time `json:"next_retry_at,omitzero"`
	// Decisions are those that the workflow has yet to tell, oldest first.
	Decisions []flow.CaseDecision `json:"decisions,omitempty"`
}

// ReviewCases changes nothing.
func (a *Activities) ReviewCases(ctx context.Context, asked Reviewing) (Review, error) {
	var state recoverydb.StateOfKindRow
	var decisions []flow.CaseDecision
	kind := asked.Kind
	err := a.Cases.DB.InTx(ctx, func(tx *postgres.Tx) (err error) {
		// So the counts are what the decisions have left.
		if err := recoverydb.New(tx.Later).HoldOffDecisions(ctx); err != nil {
			return err
		}
		state, err = readState(ctx, tx, kind)
		if err != nil {
			return err
		}
		decisions, err = a.readDecisions(ctx, tx, asked, state.Oldest)
		return err
	})
	if err != nil {
		return Review{}, err
	}
	explained := recovery.ExplainCause(problem.CauseCode(kind.CauseCode))
	review := Review{
		OpenCases: flow.OpenCases{Retrying: int(state.Retrying), Waiting: int(state.Waiting), FailedRetries: int(state.RetryFailed)},
		Means:     explained.Means, Do: explained.Do, Due: int(state.Due), Decisions: decisions,
	}
	if review.Retrying > 0 {
		review.NextRetryAt = state.NextRetryAt.In(a.Policy.Current().TimeZone.Location)
	}
	waiting, err := a.Cases.List(ctx, recovery.OfKind(kind, recovery.Waiting), 0, listed)
	if err != nil {
		return Review{}, err
	}
	for _, c := range waiting {
		review.WaitingCases = append(review.WaitingCases, flow.WaitingCase{
			ID: c.ID, Cause: explained.Means, ParkedAt: c.ParkedAt, Retries: c.Retries, RetryFailed: c.RetryFailed,
		})
	}
	return review, nil
}

func readState(ctx context.Context, db postgres.Querier, kind flow.CaseKind) (recoverydb.StateOfKindRow, error) {
	state, err := recoverydb.New(db).StateOfKind(ctx, recoverydb.StateOfKindParams{
		ConsumerGroup: kind.Group, Topic: kind.Topic, CauseCode: kind.CauseCode, Now: postgres.Now(),
	})
	if err != nil {
		return state, fmt.Errorf("count cases: %w", err)
	}
	return state, nil
}

// readDecisions goes back to the oldest open case, so that a workflow that starts late, or again, tells what was decided without it.
func (a *Activities) readDecisions(ctx context.Context, tx *postgres.Tx, asked Reviewing, oldest time.Time) ([]flow.CaseDecision, error) {
	since := slices.MinFunc([]time.Time{asked.Started, oldest}, time.Time.Compare)
	rows, err := recoverydb.New(tx).DecisionsOfKind(ctx, recoverydb.DecisionsOfKindParams{
		ConsumerGroup: asked.Kind.Group, Topic: string(asked.Kind.Topic), CauseCode: asked.Kind.CauseCode,
		Since: since, After: asked.LastDecision, RowLimit: listed,
	})
	if err != nil {
		return nil, fmt.Errorf("read decisions: %w", err)
	}
	var decisions []flow.CaseDecision
	for _, row := range slices.Backward(rows) {
		decisions = append(decisions, flow.CaseDecision{
			Number: row.Number, Verdict: row.Verdict, By: row.DecidedBy, At: row.DecidedAt.In(a.Policy.Current().TimeZone.Location),
			Cases: row.Cases, Corrected: row.Corrected, Shared: row.Shared,
		})
	}
	return decisions, nil
}
