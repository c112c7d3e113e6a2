package worker

import (
	"context"
	"log/slog"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/workflow"

	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/platform/temporal"
	"github.com/vigil-health/vigil/internal/testkit/flowtest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

type idleActivities struct{}

func (idleActivities) Idle(context.Context) error { return nil }

func TestAWorkerRunsOnlyWhatWasStartedForItsCode(t *testing.T) {
	address := testenv.Temporal(t)
	namespace := testenv.Namespace(t, address)
	workflows, err := client.Dial(client.Options{HostPort: address, Namespace: namespace, Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler))})
	require.NoError(t, err)
	defer workflows.Close()
	start := func(id, kind string, memo map[string]any) (run client.WorkflowRun) {
		testenv.Eventually(t, func() (err error) {
			run, err = workflows.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{ID: id, TaskQueue: "test", Memo: memo}, kind)
			return err
		})
		return run
	}
	earlier := start("earlier", "Parent", nil)
	dropped := start("dropped", "TypeThatIsGone", nil)
	scheduled := start("scheduled", "Scheduled", nil)
	current := start("current", "Parent", flow.Memo())
	start("later", "Parent", map[string]any{"vigil_revision": flow.Revision + 1})
	testenv.Eventually(t, func() error {
		running, err := temporal.Running(t.Context(), workflows, []string{"Parent", "TypeThatIsGone", "Scheduled"})
		return testenv.Unless(len(running) == 5, "Temporal lists %v: %v", running, err)
	})

	leaf := func(workflow.Context) error { return nil }
	parent := func(ctx workflow.Context) error { return workflow.ExecuteChildWorkflow(ctx, "Child").Get(ctx, nil) }
	queue := Queue{name: "test", workflows: byName{"Parent": parent, "Child": leaf}, scheduled: byName{"Scheduled": leaf}}
	ctx, stop := context.WithCancel(t.Context())
	var working sync.WaitGroup
	defer working.Wait()
	defer stop()
	working.Go(func() { queue.Run(ctx, workflows, temporal.NewNamespace(workflows, namespace), &idleActivities{}) })

	require.NoError(t, current.Get(t.Context(), nil))
	require.NoError(t, scheduled.Get(t.Context(), nil))
	require.ErrorContains(t, earlier.Get(t.Context(), nil), "terminated")
	require.ErrorContains(t, dropped.Get(t.Context(), nil), "terminated")
	testenv.Eventually(t, func() error {
		for _, event := range flowtest.History(t, workflows, "later", "").GetEvents() {
			assert.NotEqual(t, enums.EVENT_TYPE_WORKFLOW_TASK_COMPLETED, event.GetEventType())
			if event.GetEventType() == enums.EVENT_TYPE_WORKFLOW_TASK_FAILED {
				return nil
			}
		}
		return testenv.Unless(false, "the later workflow's task has not been turned down")
	})
}
