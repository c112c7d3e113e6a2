package recovery_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	sdkactivity "go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/workflow"

	activity "github.com/vigil-health/vigil/activities/recovery"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/testkit/flowtest"
	"github.com/vigil-health/vigil/workflows/recovery"
)

func TestRecordedHistoriesReplay(t *testing.T) {
	flowtest.Replay(t, map[string]func(workflow.Context, flow.CaseKind) error{flow.RecoveryWorkflow: recovery.Workflow})
}

// desk plays Postgres for one case, on a virtual clock.
type desk struct {
	*testsuite.TestWorkflowEnvironment
	schedule []time.Duration
	passes   []time.Duration
	orders   []activity.Order
}

func newDesk(schedule ...time.Duration) *desk {
	d := &desk{TestWorkflowEnvironment: new(testsuite.WorkflowTestSuite).NewTestWorkflowEnvironment(), schedule: schedule}
	started := time.Unix(1e9, 0)
	d.SetStartTime(started)
	d.RegisterActivityWithOptions(func(context.Context, flow.CaseKind) (progress activity.Progress, err error) {
		d.passes = append(d.passes, d.Now().Sub(started).Round(time.Second))
		if len(d.schedule) > 0 {
			progress.Retrying, progress.NextRetry, d.schedule = 1, d.schedule[0], d.schedule[1:]
		} else if len(d.orders) == 0 {
			progress.Waiting = 1
		}
		return progress, nil
	}, sdkactivity.RegisterOptions{Name: "RetryCases"})
	d.RegisterActivityWithOptions(func(_ context.Context, order activity.Order) (int, error) {
		d.orders = append(d.orders, order)
		return 1, nil
	}, sdkactivity.RegisterOptions{Name: "DecideCases"})
	return d
}

var everything = flow.CaseOrder{All: true, By: "an operator", Reason: "a test"}

func TestRetriesFollowTheScheduleAndThenWaitForAnOperator(t *testing.T) {
	d := newDesk(20*time.Second, 60*time.Second, 120*time.Second)
	d.RegisterDelayedCallback(func() { d.SignalWorkflow(flow.DiscardSignal, everything) }, time.Hour)
	d.ExecuteWorkflow(recovery.Workflow, flow.CaseKind{})
	require.NoError(t, d.GetWorkflowError())
	assert.Equal(t, []time.Duration{0, 20 * time.Second, 80 * time.Second, 200 * time.Second, time.Hour}, d.passes)
	assert.Equal(t, []activity.Order{{Signal: flow.DiscardSignal, CaseOrder: everything}}, d.orders)
}

func TestNoSignalIsLostWhenTheWorkflowStartsAfresh(t *testing.T) {
	d := newDesk()
	d.RegisterDelayedCallback(func() {
		d.SetContinueAsNewSuggested(true)
		d.SignalWorkflowSkippingWorkflowTask(flow.DiscardSignal, everything)
		d.SignalWorkflow(flow.RetrySignal, everything)
	}, time.Minute)
	d.ExecuteWorkflow(recovery.Workflow, flow.CaseKind{})
	assert.True(t, workflow.IsContinueAsNewError(d.GetWorkflowError()))
	assert.Equal(t, []activity.Order{{Signal: flow.RetrySignal, CaseOrder: everything}, {Signal: flow.DiscardSignal, CaseOrder: everything}}, d.orders)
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
	d := newDesk()
	for i, mistake := range mistakes {
		d.RegisterDelayedCallback(func() { d.SignalWorkflow(mistake.signal, json.RawMessage(mistake.input)) }, time.Duration(i+1)*time.Minute)
	}
	var status flow.RecoveryStatus
	d.RegisterDelayedCallback(func() {
		answer, err := d.QueryWorkflow(flow.StatusQuery)
		require.NoError(t, err)
		require.NoError(t, answer.Get(&status))
		d.CancelWorkflow()
	}, time.Hour)
	d.ExecuteWorkflow(recovery.Workflow, flow.CaseKind{})

	assert.Empty(t, d.orders)
	assert.Equal(t, 1, status.Waiting)
	require.Len(t, status.Refused, len(mistakes))
	for i, mistake := range mistakes {
		assert.Contains(t, status.Refused[i].Why, mistake.why)
	}
}
