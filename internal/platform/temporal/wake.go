package temporal

import (
	"context"
	"errors"
	"fmt"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"

	"github.com/vigil-health/vigil/internal/flow"
)

// Wake sends a workflow the flow.WakeSignal, and starts it if it is not running.
func Wake(ctx context.Context, workflows client.Client, options client.StartWorkflowOptions, workflowType string, input any) error {
	_, err := workflows.SignalWithStartWorkflow(ctx, options.ID, flow.WakeSignal, nil, options, workflowType, input)
	if err != nil {
		return fmt.Errorf("wake workflow %s: %w", options.ID, err)
	}
	return nil
}

// WakeIfRunning lets a workflow whose work is done see that it is, and starts none.
func WakeIfRunning(ctx context.Context, workflows client.Client, id string) error {
	err := workflows.SignalWorkflow(ctx, id, "", flow.WakeSignal, nil)
	_, ended := errors.AsType[*serviceerror.NotFound](err)
	if err != nil && !ended {
		return fmt.Errorf("wake workflow %s: %w", id, err)
	}
	return nil
}

// Start is Wake for a workflow that is unlikely to be running. If this process has a worker for it,
// Temporal hands over its first task with the answer, which spares a page the wait for a task queue.
func Start(ctx context.Context, workflows client.Client, options client.StartWorkflowOptions, workflowType string, input any) error {
	eager := options
	eager.EnableEagerStart = true
	eager.WorkflowExecutionErrorWhenAlreadyStarted = true
	_, err := workflows.ExecuteWorkflow(ctx, eager, workflowType, input)
	if _, isRunning := errors.AsType[*serviceerror.WorkflowExecutionAlreadyStarted](err); isRunning {
		return Wake(ctx, workflows, options, workflowType, input)
	}
	if err != nil {
		return fmt.Errorf("start workflow %s: %w", options.ID, err)
	}
	return nil
}
