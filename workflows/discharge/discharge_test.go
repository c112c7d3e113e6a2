package discharge_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	sdkactivity "go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/workflow"

	activity "github.com/vigil-health/vigil/activities/discharge"
	"github.com/vigil-health/vigil/internal/discharge"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/testkit/charttest"
	"github.com/vigil-health/vigil/internal/testkit/flowtest"
	workflows "github.com/vigil-health/vigil/workflows/discharge"
)

// reminder is short, since the test environment gives up on an activity after ten tries, whatever its policy.
const reminder = time.Minute

// office runs the workflow on a virtual clock, with memory in place of Postgres and the archive.
type office struct {
	*testsuite.TestWorkflowEnvironment
	// mu is held by each activity, as publishing runs alongside the others.
	mu sync.Mutex
	// statuses and published have one for each version.
	statuses, published []discharge.Status
	remindAt            time.Time
	outdated, cancelled bool
	scoringIsBehind     bool
	// failure is the type of error with which publishing fails, and tries counts how often it has.
	failure           string
	tries             int
	parked, discarded []discharge.Step
	afterRead         func()
	// done says when each step was taken, counting from the discharge.
	done map[discharge.StepKind][]time.Duration
}

func open() *office {
	o := &office{
		TestWorkflowEnvironment: new(testsuite.WorkflowTestSuite).NewTestWorkflowEnvironment(),
		outdated:                true, done: map[discharge.StepKind][]time.Duration{}, afterRead: func() {},
	}
	o.SetStartTime(charttest.Start)
	for name, function := range map[string]any{
		"ReadSummary": o.read, "AwaitScoring": o.awaitScoring, "DraftSummary": o.take, "RemindToSign": o.take, "WithdrawSummary": o.take,
		"PublishSummary": o.publish, "OpenCase": o.openCase, "DecideCase": o.discard,
	} {
		o.RegisterActivityWithOptions(function, sdkactivity.RegisterOptions{Name: name})
	}
	return o
}

func (o *office) standing() discharge.Standing {
	standing := discharge.Standing{Version: len(o.statuses), Status: "none"}
	need := func(step discharge.Step) {
		switch {
		case slices.Contains(o.discarded, step):
		case slices.Contains(o.parked, step):
			standing.Parked = append(standing.Parked, discharge.ParkedStep{Step: step})
		default:
			standing.Due = append(standing.Due, step)
		}
	}
	for i, status := range o.statuses {
		standing.Status = status
		if status != o.published[i] {
			need(discharge.Step{Kind: discharge.PublishStep, Version: i + 1, Status: status})
		}
	}
	if standing.Status == discharge.Draft {
		standing.RemindAt = o.remindAt
	}
	switch {
	case o.cancelled && standing.Version > 0 && standing.Status != discharge.Withdrawn:
		need(discharge.Step{Kind: discharge.WithdrawStep, Version: standing.Version})
	case o.cancelled:
	case o.outdated:
		need(discharge.Step{Kind: discharge.DraftStep, Version: standing.Version + 1})
	case standing.Status == discharge.Draft && !o.Now().Before(o.remindAt):
		need(discharge.Step{Kind: discharge.RemindStep, Version: standing.Version})
	}
	return standing
}

func (o *office) read(context.Context, uuid.UUID) (discharge.Standing, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	defer o.afterRead()
	return o.standing(), nil
}

func (o *office) awaitScoring(context.Context, uuid.UUID) (bool, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.scoringIsBehind {
		return false, temporal.NewApplicationError("behind", "ScoringBehind")
	}
	return true, nil
}

func (o *office) take(_ context.Context, step discharge.Step) (discharge.Standing, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.note(step)
	switch step.Kind {
	case discharge.DraftStep:
		if step.Version == 1 {
			o.remindAt = o.Now().Add(reminder)
		} else {
			o.setStatus(discharge.Superseded)
		}
		o.statuses = append(o.statuses, discharge.Draft)
		o.published = append(o.published, "")
		o.outdated = false
	case discharge.WithdrawStep:
		o.setStatus(discharge.Withdrawn)
	default:
		o.remindAt = o.Now().Add(reminder)
	}
	return o.standing(), nil
}

func (o *office) publish(_ context.Context, step discharge.Step) (bool, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.failure != "" {
		o.tries++
		return false, temporal.NewApplicationError("it failed", o.failure)
	}
	if o.statuses[step.Version-1] == step.Status {
		o.note(step)
		o.published[step.Version-1] = step.Status
	}
	return o.published[step.Version-1] == step.Status, nil
}

func (o *office) openCase(_ context.Context, failure activity.Failure) (discharge.ParkedStep, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.parked = append(o.parked, failure.Step)
	return discharge.ParkedStep{Step: failure.Step}, nil
}

func (o *office) discard(context.Context, activity.Decision) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.discarded = o.parked
	return nil
}

func (o *office) note(step discharge.Step) {
	o.done[step.Kind] = append(o.done[step.Kind], o.Now().Sub(charttest.Start))
}

func (o *office) setStatus(status discharge.Status) { o.statuses[len(o.statuses)-1] = status }

// at changes what Postgres says, and sends any news of it.
func (o *office) at(offset time.Duration, news flow.News, change func()) {
	o.RegisterDelayedCallback(func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		change()
		if news != "" {
			o.SignalWorkflow(string(news), nil)
		}
	}, offset)
}

func (o *office) signAt(offset time.Duration) {
	o.at(offset, flow.SummarySigned, func() { o.setStatus(discharge.Signed) })
}

func (o *office) run(t *testing.T) (last workflows.Status) {
	t.Helper()
	o.ExecuteWorkflow(workflows.Workflow, flow.SummaryInput{EncounterID: uuid.New()})
	require.NoError(t, o.GetWorkflowResult(&last))
	return last
}

func TestADraftIsRemindedOfUntilItIsSigned(t *testing.T) {
	o := open()
	o.signAt(150 * time.Second)
	assert.Equal(t, discharge.Signed, o.run(t).Status)
	assert.Equal(t, []time.Duration{reminder, 2 * reminder}, o.done[discharge.RemindStep])
	assert.Equal(t, []time.Duration{0, 150 * time.Second}, o.done[discharge.PublishStep])
}

func TestTheDraftWaitsForScoring(t *testing.T) {
	o := open()
	o.scoringIsBehind = true
	o.at(5*time.Second, flow.SummaryLateResult, func() {})
	o.at(10*time.Second, "", func() { o.scoringIsBehind = false })
	o.signAt(time.Minute)
	o.run(t)
	assert.Equal(t, []time.Duration{15 * time.Second}, o.done[discharge.DraftStep])
}

func TestScoringThatIsBehindHoldsUpNoWithdrawal(t *testing.T) {
	o := open()
	o.at(time.Second, flow.SummaryLateResult, func() {
		o.outdated = true
		o.scoringIsBehind = true
	})
	o.at(20*time.Second, flow.SummaryDischargeCancelled, func() { o.cancelled = true })
	assert.Equal(t, discharge.Withdrawn, o.run(t).Status)
	assert.Equal(t, []time.Duration{20 * time.Second}, o.done[discharge.WithdrawStep])
	assert.Equal(t, []discharge.Status{discharge.Withdrawn}, o.published)
	assert.Empty(t, o.done[discharge.RemindStep])
}

func TestADeadObjectStoreHoldsUpNothingAndLosesNothing(t *testing.T) {
	o := open()
	o.failure = activity.Outage
	o.at(10*time.Second, flow.SummaryLateResult, func() { o.outdated = true })
	o.at(70*time.Second, flow.SummaryDischargeCancelled, func() { o.cancelled = true })
	o.at(100*time.Second, "", func() { o.failure = "" })
	assert.False(t, o.run(t).Unpublished)
	assert.Equal(t, []time.Duration{0, 10 * time.Second}, o.done[discharge.DraftStep])
	assert.Equal(t, []time.Duration{reminder}, o.done[discharge.RemindStep])
	assert.Equal(t, []time.Duration{70 * time.Second}, o.done[discharge.WithdrawStep])
	assert.Equal(t, []discharge.Status{discharge.Superseded, discharge.Withdrawn}, o.published)
	assert.Greater(t, o.tries, 5)
	assert.Empty(t, o.parked)
}

func TestAStepThatHasSpentItsRetriesWaitsForAnOperator(t *testing.T) {
	o := open()
	o.outdated = false
	o.statuses = []discharge.Status{discharge.Signed}
	o.published = []discharge.Status{discharge.Draft}
	o.failure = activity.StepFailed
	o.at(time.Hour, flow.WakeSignal, func() {})
	o.RegisterDelayedCallback(func() { o.SignalWorkflow(flow.DiscardSignal, flow.Order{By: "Synthetic operator"}) }, 2*time.Hour)
	o.RegisterDelayedCallback(func() {
		o.SignalWorkflow(flow.DiscardSignal, flow.Order{By: "Synthetic operator", Reason: "sent by hand"})
	}, 3*time.Hour)
	last := o.run(t)
	assert.Equal(t, 5, o.tries)
	assert.Equal(t, []discharge.Step{{Kind: discharge.PublishStep, Version: 1, Status: discharge.Signed}}, o.discarded)
	assert.Equal(t, 3*time.Hour, o.Now().Sub(charttest.Start))
	require.Len(t, last.Refused, 1)
	assert.Contains(t, last.Refused[0].Why, "reason")
}

func TestAChangeThatCrossesTheLastLookIsNotLost(t *testing.T) {
	o := open()
	o.outdated = false
	o.statuses = []discharge.Status{discharge.Signed}
	o.published = []discharge.Status{discharge.Signed}
	o.afterRead = func() {
		o.afterRead = func() {}
		o.cancelled = true
		o.SignalWorkflow(string(flow.SummaryDischargeCancelled), nil)
	}
	assert.Equal(t, discharge.Withdrawn, o.run(t).Status)
	assert.Equal(t, []discharge.Status{discharge.Withdrawn}, o.published)
}

func TestRecordedHistoriesReplay(t *testing.T) {
	flowtest.Replay(t, map[string]func(workflow.Context, flow.SummaryInput) (workflows.Status, error){flow.SummaryWorkflow: workflows.Workflow})
}
