// Package worker registers workflows and activities on their task queues.
package worker

import (
	"context"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"

	"github.com/vigil-health/vigil/internal/platform/retry"
)

// Queue is a task queue and what runs on it.
type Queue struct {
	name     string
	options  worker.Options
	register func(worker.Registry)
}

// Run works the queue until ctx ends, waiting for Temporal if it is not there yet.
func (q Queue) Run(ctx context.Context, temporal client.Client) {
	retry.Forever(ctx, "worker "+q.name, func(ctx context.Context) error {
		failed := make(chan error, 1)
		options := q.options
		options.WorkerStopTimeout, options.OnFatalError = 5*time.Second, func(err error) { failed <- err }
		running := worker.New(temporal, q.name, options)
		q.register(running)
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
