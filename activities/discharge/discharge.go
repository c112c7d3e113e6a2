// Package discharge holds the side effects of the discharge summary workflow.
package discharge

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"
	"go.temporal.io/sdk/temporal"

	"github.com/vigil-health/vigil/internal/discharge"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/recovery"
)

// The types of a step's failure, by which its retry policies decide.
const (
	// Outage is a failure while a server that the step needs is away.
	Outage = "Outage"
	// StepFailed is any other.
	StepFailed = "StepFailed"
)

// Timeout is how long Temporal gives an activity. A step gives itself less, so that there is time to find out why it hung.
const (
	Timeout      = 30 * time.Second
	stepTimeout  = 18 * time.Second
	probeTimeout = 5 * time.Second
)

// Activities are safe to repeat. A step that is no longer due does nothing.
type Activities struct {
	DB        *postgres.DB
	Summaries discharge.Service
	Archive   discharge.Archive
	Cases     recovery.Cases
}

// ReadSummary says where the summary stands, with times in the ward's zone.
func (a *Activities) ReadSummary(ctx context.Context, encounterID uuid.UUID) (discharge.Standing, error) {
	standing, err := discharge.ReadStanding(ctx, a.DB, encounterID)
	if problem.Is(err, problem.KindNotFound) {
		return standing, temporal.NewNonRetryableApplicationError(err.Error(), "UnknownEncounter", nil)
	}
	standing.RemindAt = standing.RemindAt.In(a.Summaries.Policy.For(standing.Ward).TimeZone.Location)
	return standing, err
}

// AwaitScoring fails until every scorer has caught up with the stay. It gives way, with false, to a reminder that falls due.
func (a *Activities) AwaitScoring(ctx context.Context, encounterID uuid.UUID) (caughtUp bool, err error) {
	var behind bool
	err = a.DB.InTx(ctx, func(tx *postgres.Tx) (err error) {
		behind, err = a.Summaries.ScoringIsBehind(ctx, tx, encounterID)
		return err
	})
	if err != nil {
		return false, err
	}
	if !behind {
		return true, nil
	}
	standing, err := a.ReadSummary(ctx, encounterID)
	if err != nil {
		return false, err
	}
	if _, isDue := standing.Next(discharge.RemindStep); isDue {
		return false, nil
	}
	return false, temporal.NewApplicationErrorWithOptions("scoring has not caught up with the stay", "ScoringBehind",
		temporal.ApplicationErrorOptions{Category: temporal.ApplicationErrorCategoryBenign})
}

// DraftSummary makes a version from the chart.
func (a *Activities) DraftSummary(ctx context.Context, step discharge.Step) (discharge.Standing, error) {
	return a.take(ctx, step)
}

// PublishSummary stores a version, and announces it to the record system. It gives false if the version took another status first.
func (a *Activities) PublishSummary(ctx context.Context, step discharge.Step) (published bool, err error) {
	if err := a.try(ctx, step); err != nil {
		return false, typed(err)
	}
	return a.Archive.HasPublished(ctx, step.EncounterID, step.Version, step.Status)
}

// RemindToSign warns the ward of a draft.
func (a *Activities) RemindToSign(ctx context.Context, step discharge.Step) (discharge.Standing, error) {
	return a.take(ctx, step)
}

// WithdrawSummary takes back the summary of a discharge that was cancelled.
func (a *Activities) WithdrawSummary(ctx context.Context, step discharge.Step) (discharge.Standing, error) {
	return a.take(ctx, step)
}

// take does a step for the workflow, and says where that leaves the summary.
func (a *Activities) take(ctx context.Context, step discharge.Step) (discharge.Standing, error) {
	if err := a.try(ctx, step); err != nil {
		return discharge.Standing{}, typed(err)
	}
	return a.ReadSummary(ctx, step.EncounterID)
}

// typed gives a failure the type that the retry policies go by.
func typed(failure error) error {
	if errors.Is(failure, problem.ErrOutage) {
		return temporal.NewApplicationError(failure.Error(), Outage)
	}
	return temporal.NewApplicationError(failure.Error(), StepFailed)
}

// try does a step once. It marks the failure as an outage if a server that the step needs does not answer.
func (a *Activities) try(ctx context.Context, step discharge.Step) error {
	failure := a.do(ctx, step)
	if failure == nil {
		return nil
	}
	if err := a.probe(ctx, step.Kind); err != nil {
		return problem.Outage(err)
	}
	return fmt.Errorf("%s version %d: %w", step.Kind, step.Version, failure)
}

func (a *Activities) do(ctx context.Context, step discharge.Step) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	if step.Kind == discharge.PublishStep {
		return a.Archive.Publish(ctx, step.EncounterID, step.Version, step.Status)
	}
	return a.DB.InTx(ctx, func(tx *postgres.Tx) error {
		switch step.Kind {
		case discharge.DraftStep:
			return a.Summaries.Draft(ctx, tx, step.EncounterID)
		case discharge.RemindStep:
			return a.Summaries.Remind(ctx, tx, step.EncounterID)
		case discharge.WithdrawStep:
			return a.Summaries.Withdraw(ctx, tx, step.EncounterID)
		default:
			return errors.New("there is no such step")
		}
	})
}

func (a *Activities) probe(ctx context.Context, kind discharge.StepKind) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if err := a.DB.Ping(ctx); err != nil {
		return fmt.Errorf("the database is away: %w", err)
	}
	if kind == discharge.PublishStep {
		return a.Archive.Ping(ctx)
	}
	return nil
}
