package recovery_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	sdkactivity "go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/workflow"

	activity "github.com/vigil-health/vigil/activities/recovery"
	"github.com/vigil-health/vigil/internal/consume"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/platform/postgres"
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
	orders []activity.Order
}

func newOneWaitingCase() *oneWaitingCase {
	env := &oneWaitingCase{TestWorkflowEnvironment: new(testsuite.WorkflowTestSuite).NewTestWorkflowEnvironment()}
	env.RegisterActivityWithOptions(func(context.Context, flow.CaseKind) (progress activity.Progress, err error) {
		if len(env.orders) == 0 {
			progress.Waiting = 1
		}
		return progress, nil
	}, sdkactivity.RegisterOptions{Name: "RetryCases"})
	env.RegisterActivityWithOptions(func(_ context.Context, order activity.Order) (int, error) {
		env.orders = append(env.orders, order)
		return 1, nil
	}, sdkactivity.RegisterOptions{Name: "DecideCases"})
	return env
}

var everything = flow.CaseOrder{All: true, By: "an operator", Reason: "a test"}

// The workflow runs on a virtual clock, with the real activities and a real case in Postgres.
func TestRetriesFollowTheScheduleAndThenWaitForAnOperator(t *testing.T) {
	database := testenv.Database(t)
	// Hours, beside which the real time that the test takes is nothing.
	store := cases.Cases{DB: database, Schedule: cases.Schedule{time.Hour, 3 * time.Hour, 6 * time.Hour}}
	failure := problem.Retryable("flaky", errors.New("it failed"))
	kind := flow.CaseKind{Group: "a group", Topic: events.GCSScored, CauseCode: "flaky"}
	letter := cases.DeadLetter{Group: kind.Group, Name: "one", Message: events.Message{Topic: kind.Topic}, Err: failure}
	require.NoError(t, database.InTx(t.Context(), func(tx *postgres.Tx) error { return store.Open(t.Context(), tx, letter) }))

	env := new(testsuite.WorkflowTestSuite).NewTestWorkflowEnvironment()
	env.SetTestTimeout(testenv.Timeout)
	started := env.Now()
	var retriedAt []time.Duration
	failAgain := consume.Each(func(context.Context, events.Message) error {
		retriedAt = append(retriedAt, env.Now().Sub(started).Round(10*time.Minute))
		return failure
	})
	activities := &activity.Activities{Cases: store, Groups: []consume.Group{{Name: kind.Group, Handler: failAgain, Healthy: database.Ping}}}
	env.RegisterActivity(activities.DecideCases)
	// Postgres keeps real time, so the case is made older by as much as the virtual clock has moved.
	lastPass := started
	env.RegisterActivityWithOptions(func(ctx context.Context, kind flow.CaseKind) (activity.Progress, error) {
		now := env.Now()
		if _, err := database.Exec(ctx, "UPDATE cases SET retry_at = retry_at - $1::interval", now.Sub(lastPass)); err != nil {
			return activity.Progress{}, err
		}
		lastPass = now
		return activities.RetryCases(ctx, kind)
	}, sdkactivity.RegisterOptions{Name: "RetryCases"})
	statusOfCase := func() cases.Status {
		status, err := store.StatusOf(t.Context(), letter.Group, letter.Name)
		require.NoError(t, err)
		return status
	}

	env.RegisterDelayedCallback(func() { env.SignalWorkflow(flow.WakeSignal, nil) }, 2*time.Hour) // brings no retry forward
	env.RegisterDelayedCallback(func() {
		assert.Equal(t, cases.Waiting, statusOfCase())
		env.SignalWorkflow(flow.DiscardSignal, everything)
	}, 48*time.Hour)
	env.ExecuteWorkflow(recovery.Workflow, kind)

	require.NoError(t, env.GetWorkflowError())
	assert.Equal(t, []time.Duration{time.Hour, 4 * time.Hour, 10 * time.Hour}, retriedAt)
	assert.Equal(t, cases.Discarded, statusOfCase())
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
	assert.Equal(t, []activity.Order{{Signal: flow.RetrySignal, CaseOrder: everything}, {Signal: flow.DiscardSignal, CaseOrder: everything}}, env.orders)
}

func TestMalformedSignalsAreRefusedWithTheirCause(t *testing.T) {
	const id = `"case_id": "0d0c7a0e-3b7c-4d0b-8f55-2f6f6a1c9e21"`
	mistakes := []struct{ signal, input, why string }{
		{"Retry", `{"all": true}`, "no such signal"},
		{"retry", `null`, "one JSON object"},
		{"retry", `"all"`, "one JSON object"},
		{"retry", `{"by": "me", "reason": "r"}`, "either a case_id"},
		{"discard", `{"all": true, ` + id + `}`, "either a case_id"},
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
