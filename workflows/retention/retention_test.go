package retention_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/testsuite"

	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/testkit/flowtest"
	"github.com/vigil-health/vigil/workflows/retention"
)

func TestRecordedHistoriesReplay(t *testing.T) {
	flowtest.Replay(t, map[string]any{flow.RetentionWorkflow: retention.Workflow})
}

type lockedMessages struct{}

func (lockedMessages) ReadPeriods(context.Context) (flow.RetentionPeriods, error) {
	return flow.RetentionPeriods{}, nil
}
func (lockedMessages) DeleteRawMessages(context.Context) (int64, error) {
	return 0, errors.New("the table is locked")
}
func (lockedMessages) DeleteResultVersions(context.Context) (int64, error)       { return 1, nil }
func (lockedMessages) DeleteIdempotencyKeys(context.Context) (int64, error)      { return 2, nil }
func (lockedMessages) DeleteReportResources(context.Context) (int64, error)      { return 3, nil }
func (lockedMessages) DeleteRemovedStaysReadings(context.Context) (int64, error) { return 4, nil }

func TestFailedStepHoldsUpNoOther(t *testing.T) {
	env := new(testsuite.WorkflowTestSuite).NewTestWorkflowEnvironment()
	env.RegisterActivity(&lockedMessages{})

	env.ExecuteWorkflow(retention.Workflow)

	require.ErrorContains(t, env.GetWorkflowError(), "DeleteRawMessages: the table is locked")
	status, err := env.QueryWorkflow(flow.StatusQuery)
	require.NoError(t, err)
	var deleted flow.Deleted
	require.NoError(t, status.Get(&deleted))
	assert.Equal(t, flow.Deleted{"DeleteResultVersions": 1, "DeleteIdempotencyKeys": 2, "DeleteReportResources": 3, "DeleteRemovedStaysReadings": 4}, deleted)
}
