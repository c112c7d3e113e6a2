package canary_test

import (
	"testing"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/testkit/flowtest"
	"github.com/vigil-health/vigil/workflows/canary"
)

func TestRecordedHistoriesReplay(t *testing.T) {
	flowtest.Replay(t, map[string]func(workflow.Context, time.Time) error{flow.CanaryWorkflow: canary.Workflow})
}
