package paging_test

import (
	"testing"

	"go.temporal.io/sdk/workflow"

	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/testkit/flowtest"
	"github.com/vigil-health/vigil/workflows/paging"
)

func TestRecordedHistoriesReplay(t *testing.T) {
	flowtest.Replay(t, map[string]func(workflow.Context, flow.PagingInput) error{flow.PagingWorkflow: paging.Workflow})
}
