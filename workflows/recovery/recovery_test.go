package recovery_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/mock"
	"github.com/stretchr/testify/require"
	sdkactivity "go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/workflow"

	activity "github.com/vigil-health/vigil/activities/recovery"
	"github.com/vigil-health/vigil/internal/consume"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/problem"
	cases "github.com/vigil-health/vigil/internal/recovery"
	"github.com/vigil-health/vigil/internal/testkit/flowtest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/workflows/recovery"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestRecordedHistoriesReplay(t *testing.T) {
	flowtest.Replay(t, map[string]func(workflow.Context, flow.CaseKind) error{flow.RecoveryWorkflow: recovery.Workflow})
}

// oneWaitingCase stands in for the activities, with one case that waits until any order comes.
type oneWaitingCase struct {
	*testsuite.TestWorkflowEnvironment
	orders []string
}

func newOneWaitingCase() *oneWaitingCase {
	env := &oneWaitingCase{TestWorkflowEnvironment: new(testsuite.WorkflowTestSuite).NewTestWorkflowEnvironment()}
	env.RegisterActivity(&activity.Activities{})
	var activities *activity.Activities
	env.OnActivity(activities.ReviewCases, mock.Anything, mock.Anything).Return(func(context.Context, activity.Reviewing) (review activity.Review, err error) {
		if len(env.orders) == 0 {
			review.Waiting = 1
		}
		return review, nil
	})
	for _, name := range []string{"RequestRetry", "DiscardCases"} {
		env.OnActivity(name, mock.Anything, mock.Anything).Return(func(context.Context, activity.Order) (int, error) {
			env.orders = append(env.orders, name)
			return 1, nil
		})
	}
	return env
}

var everything = flow.CaseOrder{All: true, Order: flow.Order{By: "an operator", Reason: "a test"}}

// realCase runs the workflow on a virtual clock, with the real activities and a real case in Postgres, which is due in an hour.
type realCase struct {
	*testsuite.TestWorkflowEnvironment
	t      *testing.T
	store  cases.Cases
	kind   flow.CaseKind
	began  time.Time
	health error
}

var errFlaky = problem.Retryable("flaky", errors.New("it failed for Ada Lovelace"))

func newRealCase(t *testing.T, retry func(*realCase) error) *realCase {
	database := testenv.Database(t)
	r := &realCase{
		TestWorkflowEnvironment: new(testsuite.WorkflowTestSuite).NewTestWorkflowEnvironment(), t: t,
		// Hours, beside which the real time that the test takes is nothing.
		store: cases.Cases{DB: database, Schedule: cases.Schedule{time.Hour, 3 * time.Hour, 6 * time.Hour}},
		kind:  flow.CaseKind{Group: "a group", Topic: events.GCSScored, CauseCode: "flaky"},
	}
	letter := cases.DeadLetter{Group: r.kind.Group, Name: "one", Message: events.Message{Topic: r.kind.Topic}, Err: errFlaky}
	require.NoError(t, database.InTx(t.Context(), func(tx *postgres.Tx) error { return r.store.Open(t.Context(), tx, letter) }))
	r.SetTestTimeout(testenv.Timeout)
	r.began = r.Now()

	group := consume.Group{
		Name: r.kind.Group, Healthy: func(context.Context) error { return r.health },
		Handler: consume.Each(func(context.Context, events.Message) error { return retry(r) }),
	}
	activities := &activity.Activities{Cases: r.store, Groups: []consume.Group{group}, Policy: policies.NewLive(policy.Default())}
	r.RegisterActivity(activities)
	// Postgres keeps real time, so the case is made older by as much as the virtual clock has moved.
	lastReview := r.began
	r.OnActivity(activities.ReviewCases, mock.Anything, mock.Anything).Return(func(ctx context.Context, asked activity.Reviewing) (activity.Review, error) {
		now := r.Now()
		if _, err := database.Exec(ctx, "UPDATE cases SET retry_at = retry_at - $1::interval", now.Sub(lastReview)); err != nil {
			return activity.Review{}, err
		}
		lastReview = now
		review, err := activities.ReviewCases(ctx, asked)
		review.NextRetryAt = now.Add(time.Until(review.NextRetryAt))
		return review, err
	})
	return r
}

func (r *realCase) stored() cases.Case {
	found, err := r.store.Get(r.t.Context(), cases.CaseID(r.kind.Group, "one"))
	require.NoError(r.t, err)
	return found
}

func (r *realCase) status() (status flow.RecoveryStatus) {
	answer, err := r.QueryWorkflow(flow.StatusQuery)
	require.NoError(r.t, err)
	require.NoError(r.t, answer.Get(&status))
	return status
}

func TestRetriesFollowTheScheduleAndThenWaitForAnOperator(t *testing.T) {
	var retriedAt []time.Duration
	env := newRealCase(t, func(r *realCase) error {
		retriedAt = append(retriedAt, r.Now().Sub(r.began).Round(10*time.Minute))
		return errFlaky
	})
	var failures []string
	env.SetOnActivityCompletedListener(func(_ *sdkactivity.Info, _ converter.EncodedValue, err error) {
		if err != nil {
			failures = append(failures, flow.Cause(err))
		}
	})
	env.RegisterDelayedCallback(func() { env.SignalWorkflow(flow.WakeSignal, nil) }, 2*time.Hour) // brings no retry forward
	env.RegisterDelayedCallback(func() {
		assert.Equal(t, cases.Waiting, env.stored().Status)
		status := env.status()
		assert.Equal(t, 1, status.FailedRetries)
		assert.Equal(t, 1, status.LastRetry.Failed)
		assert.NotContains(t, fmt.Sprint(status, status.LastRetry), "Lovelace")
		env.SignalWorkflow(flow.DiscardSignal, everything)
	}, 48*time.Hour)
	env.ExecuteWorkflow(recovery.Workflow, env.kind)

	require.NoError(t, env.GetWorkflowError())
	assert.Equal(t, []time.Duration{time.Hour, 4 * time.Hour, 10 * time.Hour}, retriedAt)
	assert.Equal(t, slices.Repeat([]string{"The retry failed for 1 case: flaky (flaky)"}, 3), failures)
	assert.Equal(t, cases.Discarded, env.stored().Status)
	assert.Equal(t, "discarded", env.status().State)
}

func TestAnOutageSpendsNoRetryAndOperatorsAreStillHeard(t *testing.T) {
	attempts := 0
	env := newRealCase(t, func(r *realCase) error {
		attempts++
		if attempts == 3 {
			r.SignalWorkflow(flow.DiscardSignal, flow.CaseOrder{CaseID: r.stored().ID, Order: everything.Order})
		}
		return errFlaky
	})
	env.health = errors.New("the server is away")
	env.ExecuteWorkflow(recovery.Workflow, env.kind)

	require.NoError(t, env.GetWorkflowError())
	assert.GreaterOrEqual(t, attempts, 3)
	assert.Equal(t, cases.Discarded, env.stored().Status)
	assert.Zero(t, env.stored().Retries)
}

func TestNoSignalIsLostWhenTheWorkflowStartsAfresh(t *testing.T) {
	env := newOneWaitingCase()
	env.RegisterDelayedCallback(func() {
		env.SetContinueAsNewSuggested(true)
		env.SignalWorkflowSkippingWorkflowTask(flow.DiscardSignal, everything)
		env.SignalWorkflow(flow.RetrySignal, everything)
	}, time.Minute)
	env.ExecuteWorkflow(recovery.Workflow, flow.CaseKind{})
	assert.True(t, workflow.IsContinueAsNewError(env.GetWorkflowError()))
	assert.Equal(t, []string{"RequestRetry", "DiscardCases"}, env.orders)
}

func TestMalformedSignalsAreRefusedWithTheirCause(t *testing.T) {
	const id = `"case_id": "0d0c7a0e-3b7c-4d0b-8f55-2f6f6a1c9e21"`
	mistakes := []struct{ signal, input, why string }{
		{"Retry", `{"all": true}`, "no such signal"},
		{"retry", `null`, "one JSON object"},
		{"retry", `"all"`, "one JSON object"},
		{"retry", `{"by": "me", "reason": "r"}`, "either a case_id"},
		{"discard", `{"all": true, ` + id + `}`, "either a case_id"},
		{"discard", `{"all": true, "by": "me"}`, `"by" and "reason"`},
		{"discard", `{"case_id": "7"}`, "invalid UUID"},
		{"discard", `{"all": true, "cause": "malformed"}`, `unknown field "cause"`},
		{"retry", `{"reason": "` + strings.Repeat("x", 20_000) + `"}`, "over 16384 bytes"},
	}
	env := newOneWaitingCase()
	for i, mistake := range mistakes {
		env.RegisterDelayedCallback(func() { env.SignalWorkflow(mistake.signal, json.RawMessage(mistake.input)) }, time.Duration(i+1)*time.Minute)
	}
	var status flow.RecoveryStatus
	env.RegisterDelayedCallback(func() {
		answer, err := env.QueryWorkflow(flow.StatusQuery)
		require.NoError(t, err)
		require.NoError(t, answer.Get(&status))
		env.CancelWorkflow()
	}, time.Hour)
	env.ExecuteWorkflow(recovery.Workflow, flow.CaseKind{})

	assert.Empty(t, env.orders)
	assert.Equal(t, 1, status.Waiting)
	require.Len(t, status.Refused, len(mistakes))
	for i, mistake := range mistakes {
		assert.Contains(t, status.Refused[i].Why, mistake.why)
	}
}
