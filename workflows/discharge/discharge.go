// Package discharge is the workflow that sees a discharge summary through to its signature.
package discharge

import (
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	activity "github.com/vigil-health/vigil/activities/discharge"
	"github.com/vigil-health/vigil/internal/flow"
)

// activities is only for naming them.
var activities *activity.Activities

// summary is one run of the workflow.
type summary struct {
	encounterID uuid.UUID
	standing    activity.Standing
	signals     flow.Signals
	// scoring is set while a draft waits for the scorers.
	scoring bool
	// publishing are the versions to publish, of which the first is under way.
	publishing []activity.Step
	// outages are the steps that wait for a server.
	outages []outage
}

// Workflow runs until the summary is signed or withdrawn, and the record system has been told.
// A later change starts it again. Signals say what happened, and Postgres says which steps that makes due.
func Workflow(ctx workflow.Context, input flow.SummaryInput) (Status, error) {
	s := &summary{encounterID: input.EncounterID}
	s.signals.Orders = s.orders()
	if err := workflow.SetQueryHandler(ctx, flow.StatusQuery, func() (Status, error) { return s.status(), nil }); err != nil {
		return Status{}, err
	}
	// Publishing runs alongside, so that an object store that is down holds up no new version, withdrawal or reminder.
	workflow.Go(ctx, s.publishInOrder)
	err := s.run(ctx)
	return s.status(), err
}

func (s *summary) run(ctx workflow.Context) error {
	for {
		if err := s.read(ctx); err != nil {
			return err
		}
		if err := s.withdraw(ctx); err != nil {
			return err
		}
		if err := s.draft(ctx); err != nil {
			return err
		}
		if err := s.remind(ctx); err != nil {
			return err
		}
		switch {
		case flow.Signalled(ctx):
			continue
		case s.standing.IsFinished() && len(s.publishing) == 0:
			return nil
		case workflow.GetInfo(ctx).GetContinueAsNewSuggested():
			return workflow.NewContinueAsNewError(ctx, flow.SummaryWorkflow, flow.SummaryInput{EncounterID: s.encounterID})
		}
		if err := s.await(ctx); err != nil {
			return err
		}
	}
}

// read takes the signals, and asks Postgres which steps are due.
func (s *summary) read(ctx workflow.Context) error {
	s.signals.Take(ctx)
	var standing activity.Standing
	reading := withOptions(ctx, "Read where the summary stands", untilItWorks)
	if err := flow.LocalActivity(reading, activities.ReadSummary, s.encounterID).Get(ctx, &standing); err != nil {
		return err
	}
	s.learn(ctx, standing)
	return nil
}

func (s *summary) learn(ctx workflow.Context, standing activity.Standing) {
	s.standing = standing
	s.queueToPublish(standing.Due)
	s.describe(ctx)
}

func (s *summary) withdraw(ctx workflow.Context) error {
	step, isDue := s.standing.Next(activity.WithdrawStep)
	if !isDue {
		return nil
	}
	return s.take(ctx, activities.WithdrawSummary, step)
}

func (s *summary) draft(ctx workflow.Context) error {
	if _, isDue := s.standing.Next(activity.DraftStep); !isDue {
		return nil
	}
	caughtUp, err := s.awaitScoring(ctx)
	if err != nil || !caughtUp {
		return err
	}
	// A physician's notes may have taken the version's number meanwhile.
	step, _ := s.standing.Next(activity.DraftStep)
	if err := s.take(ctx, activities.DraftSummary, step); err != nil {
		return err
	}
	if s.standing.Version < step.Version && !s.hasFailed(step) {
		flow.Note(ctx, "Version %d was not made: nothing in the summary has changed, or the stay has changed again", step.Version)
	}
	return nil
}

// awaitScoring goes on hearing signals, and stops if no draft is wanted any more.
func (s *summary) awaitScoring(ctx workflow.Context) (caughtUp bool, err error) {
	s.scoring = true
	s.describe(ctx)
	defer func() { s.scoring = false }()
	waiting, cancel := workflow.WithCancel(withOptions(ctx, "Await scoring: every scorer must reach the end of the stay", untilScored))
	defer cancel()
	scored := workflow.ExecuteActivity(waiting, activities.AwaitScoring, s.encounterID)
	for {
		if err := workflow.Await(ctx, func() bool { return scored.IsReady() || flow.Signalled(ctx) }); err != nil {
			return false, err
		}
		if scored.IsReady() {
			err := scored.Get(ctx, &caughtUp)
			return caughtUp, err
		}
		if err := s.read(ctx); err != nil {
			return false, err
		}
		if _, isDue := s.standing.Next(activity.DraftStep); !isDue {
			return false, nil
		}
	}
}

func (s *summary) remind(ctx workflow.Context) error {
	step, isDue := s.standing.Next(activity.RemindStep)
	if !isDue {
		return nil
	}
	return s.take(ctx, activities.RemindToSign, step)
}

// await returns when there may be another step to take.
func (s *summary) await(ctx workflow.Context) error {
	s.describe(ctx)
	switch {
	case s.hasStepToTake():
		return nil
	case !s.standing.RemindAt.IsZero():
		label := fmt.Sprintf("Await the signature of version %d; remind at %s", s.standing.Version, flow.Clock(ctx, s.standing.RemindAt))
		return flow.Await(ctx, s.standing.RemindAt, label)
	case len(s.publishing) > 0:
		return workflow.Await(ctx, func() bool { return len(s.publishing) == 0 || flow.Signalled(ctx) })
	case len(s.standing.Parked) > 0:
		return flow.Await(ctx, time.Time{}, "Await an operator's retry or discard")
	default:
		return flow.Await(ctx, time.Time{}, fmt.Sprintf("Await the signature of version %d", s.standing.Version))
	}
}

// hasStepToTake is true if a step fell due while another was being taken.
func (s *summary) hasStepToTake() bool {
	return slices.ContainsFunc(s.standing.Due, func(step activity.Step) bool { return step.Kind != activity.PublishStep })
}

func withOptions(ctx workflow.Context, summary string, retries temporal.RetryPolicy) workflow.Context {
	return workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		Summary: flow.Line("%s", summary), StartToCloseTimeout: activity.Timeout, RetryPolicy: &retries,
	})
}
