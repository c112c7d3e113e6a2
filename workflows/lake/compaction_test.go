package lake_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/mock"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"

	activity "github.com/vigil-health/vigil/activities/lake"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/testkit/flowtest"
	"github.com/vigil-health/vigil/workflows/lake"
)

func TestRecordedHistoriesReplay(t *testing.T) {
	flowtest.Replay(t, map[string]any{flow.CompactionWorkflow: lake.Compaction})
}

func TestFailedShardHoldsUpNoOther(t *testing.T) {
	env := new(testsuite.WorkflowTestSuite).NewTestWorkflowEnvironment()
	var activities *activity.Activities
	var tried []activity.Shard
	env.OnActivity(activities.StageScoresAndPages, mock.Anything).Return(0, temporal.NewNonRetryableApplicationError("Postgres is away", "", nil))
	env.OnActivity(activities.PendingShards, mock.Anything, mock.Anything).Return(func(_ context.Context, after activity.Shard) ([]activity.Shard, error) {
		return map[activity.Shard][]activity.Shard{"": {"a", "b"}, "b": {"c"}}[after], nil
	})
	env.OnActivity(activities.CompactShard, mock.Anything, mock.Anything).Return(func(_ context.Context, shard activity.Shard) (activity.Compacted, error) {
		tried = append(tried, shard)
		if shard == "a" {
			return activity.Compacted{}, temporal.NewNonRetryableApplicationError("a is damaged", "", nil)
		}
		return activity.Compacted{Files: 1}, nil
	})

	env.ExecuteWorkflow(lake.Compaction, flow.Compaction{})

	require.ErrorContains(t, env.GetWorkflowError(), "in 1 of the shards, the last because: a is damaged")
	assert.Equal(t, []activity.Shard{"a", "b", "c"}, tried)
}
