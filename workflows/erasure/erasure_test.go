package erasure_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/testsuite"

	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/testkit/flowtest"
	"github.com/vigil-health/vigil/workflows/erasure"
)

func TestRecordedHistoriesReplay(t *testing.T) {
	flowtest.Replay(t, map[string]any{flow.ErasureWorkflow: erasure.Workflow})
}

func TestItFinishesOnlyAfterEveryMonthTheWaitAndAStepThatFailed(t *testing.T) {
	env := new(testsuite.WorkflowTestSuite).NewTestWorkflowEnvironment()
	start := time.Date(2026, time.March, 14, 9, 0, 0, 0, time.UTC)
	env.SetStartTime(start)
	times := flow.ErasureTimes{KnownSince: time.Date(2025, time.December, 31, 0, 0, 0, 0, time.UTC), RecheckAt: start.Add(time.Hour)}
	var early, late []string
	env.RegisterDynamicActivity(func(ctx context.Context, _ converter.EncodedValues) (flow.ErasureTimes, error) {
		info := activity.GetInfo(ctx)
		if info.ActivityType.Name == "EraseFromSearch" && info.Attempt < 3 {
			return times, errors.New("the search server is away")
		}
		if env.Now().Before(times.RecheckAt) {
			early = append(early, info.ActivityType.Name)
		} else {
			late = append(late, info.ActivityType.Name)
		}
		return times, nil
	}, activity.DynamicRegisterOptions{})

	env.ExecuteWorkflow(erasure.Workflow, uuid.New())

	require.NoError(t, env.GetWorkflowError())
	assert.Equal(t, slices.Repeat([]string{"EraseFromTables"}, 4), early[slices.Index(early, "EraseFromTables"):], "December to March")
	assert.Contains(t, early, "EraseFromSearch")
	assert.Subset(t, late, []string{"EraseFromSearch", "EraseSummaries", "EraseFromStagedFiles", "EraseFromQueues"})
	assert.Equal(t, "Finish", late[len(late)-1])
}
