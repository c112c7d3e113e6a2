package temporal

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"

	"github.com/vigil-health/vigil/internal/flow"
)

func startOptions(process flow.Process) client.StartWorkflowOptions {
	return client.StartWorkflowOptions{
		ID: process.ID, TaskQueue: process.Queue, StaticSummary: process.Summary,
		// Postgres says whether a process is open, however its last workflow ended.
		WorkflowIDReusePolicy: enums.WORKFLOW_ID_REUSE_POLICY_ALLOW_DUPLICATE,
	}
}

// Wake sends a process's workflow some news, and starts it if it is not running.
func Wake(ctx context.Context, workflows client.Client, process flow.Process, news flow.News) error {
	_, err := workflows.SignalWithStartWorkflow(ctx, process.ID, string(news), nil, startOptions(process), process.Workflow, process.Input)
	if err != nil {
		return fmt.Errorf("wake workflow %s: %w", process.ID, err)
	}
	return nil
}

// TryWaking fails unless Temporal will start a workflow, which one that still answers a Ping may not. Nobody runs it, and it soon times out.
func TryWaking(ctx context.Context, workflows client.Client) error {
	options := client.StartWorkflowOptions{
		ID: "vigil-probe-" + rand.Text(), TaskQueue: "vigil-probe", WorkflowExecutionTimeout: time.Second, TypedSearchAttributes: flow.Unlisted(),
	}
	_, err := workflows.SignalWithStartWorkflow(ctx, options.ID, flow.WakeSignal, nil, options, "Probe")
	if err != nil {
		return fmt.Errorf("start a workflow in Temporal: %w", err)
	}
	return nil
}

// WakeIfRunning lets a workflow whose work is done see that it is, and starts none.
func WakeIfRunning(ctx context.Context, workflows client.Client, id string, news flow.News) error {
	err := workflows.SignalWorkflow(ctx, id, "", string(news), nil)
	if err != nil && !is[*serviceerror.NotFound](err) {
		return fmt.Errorf("wake workflow %s: %w", id, err)
	}
	return nil
}

// Start leaves alone a workflow that is running. If this process has a worker for it, Temporal
// hands over its first task with the answer, which spares a page the wait for a task queue.
func Start(ctx context.Context, workflows client.Client, process flow.Process) (started bool, err error) {
	options := startOptions(process)
	options.EnableEagerStart = true
	options.WorkflowExecutionErrorWhenAlreadyStarted = true
	_, err = workflows.ExecuteWorkflow(ctx, options, process.Workflow, process.Input)
	if is[*serviceerror.WorkflowExecutionAlreadyStarted](err) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("start workflow %s: %w", process.ID, err)
	}
	return true, nil
}
