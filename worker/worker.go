// Package worker runs Temporal's task queues, which queues.go lists, and keeps its schedules.
package worker

import (
	"context"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/vigil-health/vigil/internal/platform/retry"
)

// Queue is a task queue and the workflows that run on it.
type Queue struct {
	name      string
	workflows byName
	limits    worker.Options
}

// byName holds workflow functions by their type names.
type byName map[string]any

// Run works the queue until ctx ends, waiting for Temporal if it is not there yet.
// Each exported method of activities is registered under its own name.
func (q Queue) Run(ctx context.Context, temporal client.Client, activities any) {
	retry.Forever(ctx, "worker "+q.name, func(ctx context.Context) error {
		failed := make(chan error, 1)
		options := q.limits
		options.WorkerStopTimeout = 5 * time.Second
		options.OnFatalError = func(err error) { failed <- err }

		running := worker.New(temporal, q.name, options)
		for name, function := range q.workflows {
			running.RegisterWorkflowWithOptions(function, workflow.RegisterOptions{Name: name})
		}
		running.RegisterActivity(activities)
		if err := running.Start(); err != nil {
			return err
		}
		defer running.Stop()

		select {
		case <-ctx.Done():
			return nil
		case err := <-failed:
			return err
		}
	})
}
