// Package worker runs Temporal's task queues, which queues.go lists, and keeps its schedules.
package worker

import (
	"context"
	"errors"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/vigil-health/vigil/internal/platform/retry"
	"github.com/vigil-health/vigil/internal/platform/temporal"
)

// Queue is a task queue and the workflows that run on it.
type Queue struct {
	name      string
	workflows byName
	limits    worker.Options
}

// byName holds workflow functions by their type names.
type byName map[string]any

// stopTimeout is how long activities have to finish.
const stopTimeout = 5 * time.Second

var errReplaced = errors.New("the namespace is a new one")

// Run works the queue until ctx ends, waiting for Temporal if it is not there yet.
// Each exported method of activities is registered under its own name.
func (q Queue) Run(ctx context.Context, workflows client.Client, namespace *temporal.Namespace, activities any) {
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		retry.Forever(ctx, "worker "+q.name, func(ctx context.Context) error { return q.work(ctx, workflows, namespace, activities) })
	}()
	<-ctx.Done()
	// The SDK starts and stops a worker without a context, in several calls that a frozen Temporal makes slow. Closing the client ends those.
	select {
	case <-stopped:
	case <-time.After(stopTimeout + time.Second):
	}
}

func (q Queue) work(ctx context.Context, workflows client.Client, namespace *temporal.Namespace, activities any) error {
	replaced := namespace.Replaced()
	failed := make(chan error, 1)
	options := q.limits
	options.WorkerStopTimeout = stopTimeout
	options.OnFatalError = func(err error) { failed <- err }

	running := worker.New(workflows, q.name, options)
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
	case <-replaced:
		// Its polls would wait on the old namespace's queue for up to a minute.
		return errReplaced
	case err := <-failed:
		return err
	}
}
