package flow

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/workflow"
)

// Wake sends a workflow the WakeSignal, and starts it if it is not running.
func Wake(ctx context.Context, temporal client.Client, options client.StartWorkflowOptions, workflowType string, input any) error {
	_, err := temporal.SignalWithStartWorkflow(ctx, options.ID, WakeSignal, nil, options, workflowType, input)
	if err != nil {
		return fmt.Errorf("wake workflow %s: %w", options.ID, err)
	}
	return nil
}

// WakeIfRunning lets a workflow whose work is done see that it is, and starts none.
func WakeIfRunning(ctx context.Context, temporal client.Client, id string) error {
	err := temporal.SignalWorkflow(ctx, id, "", WakeSignal, nil)
	_, ended := errors.AsType[*serviceerror.NotFound](err)
	if err != nil && !ended {
		return fmt.Errorf("wake workflow %s: %w", id, err)
	}
	return nil
}

// AwaitWake waits for a WakeSignal, which it leaves unread, or until a time if one is given.
func AwaitWake(ctx workflow.Context, until time.Time, summary string) error {
	wake := workflow.GetSignalChannel(ctx, WakeSignal)
	woken := func() bool { return wake.Len() > 0 }
	if until.IsZero() {
		return workflow.Await(ctx, woken)
	}
	// A worker whose clock is behind Temporal's names a time that has passed; the floor keeps that from spinning.
	timeout := max(until.Sub(workflow.Now(ctx)), time.Second)
	timing, cancel := workflow.WithCancel(ctx)
	defer cancel()
	_, err := workflow.AwaitWithOptions(timing, workflow.AwaitOptions{Timeout: timeout, TimerOptions: workflow.TimerOptions{Summary: summary}}, woken)
	return err
}
