// Package reporting holds the side effects of the reporting workflows.
package reporting

import (
	"context"
	"errors"
	"time"

	"github.com/google/uuid"
	"go.temporal.io/sdk/temporal"

	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/recovery"
	"github.com/vigil-health/vigil/internal/reporting"
	"github.com/vigil-health/vigil/internal/reporting/state"
)

// The types of failure that are not retried.
const (
	NeedsOperator = "NeedsOperator"
	UnknownJob    = "UnknownJob"
)

// Activities are safe to repeat.
type Activities struct{ Pipeline *reporting.Pipeline }

// Step is the input of a step of some work.
type Step struct {
	Work  uuid.UUID   `json:"work"`
	Phase state.Phase `json:"phase"`
}

// Result is that of a Step.
type Result struct {
	// Finished is true when the work needs no later step.
	Finished bool `json:"finished"`
}

// Acquire fetches a phase's resources from the facility's server.
func (a *Activities) Acquire(ctx context.Context, step Step) (Result, error) {
	return a.attempt(ctx, step, state.Acquire, (*reporting.Work).Acquire)
}

// Normalize applies the facility's operations to them.
func (a *Activities) Normalize(ctx context.Context, step Step) (Result, error) {
	return a.attempt(ctx, step, state.Normalize, (*reporting.Work).Normalize)
}

// Evaluate judges them by the measure.
func (a *Activities) Evaluate(ctx context.Context, step Step) (Result, error) {
	return a.attempt(ctx, step, state.Evaluate, (*reporting.Work).Evaluate)
}

// Record writes the patient's file.
func (a *Activities) Record(ctx context.Context, step Step) (Result, error) {
	return a.attempt(ctx, step, state.Record, (*reporting.Work).Record)
}

// Validate checks that file, and has it submitted.
func (a *Activities) Validate(ctx context.Context, step Step) (Result, error) {
	return a.attempt(ctx, step, state.Validate, (*reporting.Work).Validate)
}

func (a *Activities) attempt(ctx context.Context, step Step, stage state.Stage, take func(*reporting.Work, context.Context) error) (Result, error) {
	finished, err := a.Pipeline.Attempt(ctx, step.Work, step.Phase, stage, take)
	return Result{Finished: finished}, failure(err)
}

// CheckReport says where a report stands.
func (a *Activities) CheckReport(ctx context.Context, report uuid.UUID) (reporting.Standing, error) {
	standing, err := a.Pipeline.StandingOf(ctx, report)
	return standing, failure(err)
}

// IsDiscarded reports whether an operator has given up the job's failed step.
func (a *Activities) IsDiscarded(ctx context.Context, job uuid.UUID) (bool, error) {
	owned, err := recovery.CaseOwnedBy(ctx, a.Pipeline.DB, job)
	return owned.Status == recovery.Discarded, err
}

// ClosePeriod requests the patients whom no discharge has.
func (a *Activities) ClosePeriod(ctx context.Context, report uuid.UUID) error {
	return a.Pipeline.ClosePeriod(ctx, report)
}

// BuildManifest stores the manifest, and has it submitted.
func (a *Activities) BuildManifest(ctx context.Context, report uuid.UUID) error {
	return failure(a.Pipeline.BuildManifest(ctx, report))
}

// SendAgain makes up for messages that Kafka may have lost.
func (a *Activities) SendAgain(ctx context.Context, report uuid.UUID) error {
	return a.Pipeline.SendAgain(ctx, report)
}

// FindEndOfLag gives the time at which a discharge has waited long enough.
func (a *Activities) FindEndOfLag(ctx context.Context, lag uuid.UUID) (time.Time, error) {
	work, err := a.Pipeline.Queries().GetWork(ctx, lag)
	return work.DueAt, failure(err)
}

// RequestPatient asks for a discharged patient's data.
func (a *Activities) RequestPatient(ctx context.Context, lag uuid.UUID) error {
	return a.Pipeline.EndLag(ctx, lag)
}

// AnnounceTick publishes what was due at a time.
func (a *Activities) AnnounceTick(ctx context.Context, tick flow.ReportTick, at time.Time) error {
	return a.Pipeline.Tick(ctx, tick, at)
}

// failure tells the retry policy what kind of error it has. One that it leaves as it is, is an outage.
func failure(err error) error {
	failed, hasCase := errors.AsType[reporting.Failure](err)
	notYet, isEarly := errors.AsType[reporting.NotYet](err)
	switch {
	case hasCase && failed.Halted:
		return temporal.NewNonRetryableApplicationError(failed.Error(), NeedsOperator, nil)
	case hasCase:
		return temporal.NewApplicationErrorWithOptions(failed.Error(), "AttemptFailed", temporal.ApplicationErrorOptions{NextRetryDelay: failed.RetryAfter})
	case isEarly:
		return temporal.NewApplicationErrorWithOptions(notYet.Error(), "NotYet", temporal.ApplicationErrorOptions{
			NextRetryDelay: max(time.Until(notYet.Until), time.Millisecond), Category: temporal.ApplicationErrorCategoryBenign,
		})
	case postgres.IsNoRows(err):
		return temporal.NewNonRetryableApplicationError("there is no such job", UnknownJob, nil)
	default:
		return err
	}
}

// Standing is named here for the workflows, which may import nothing that reaches a database.
type Standing = reporting.Standing
