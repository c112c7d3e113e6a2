// Package worker runs Temporal's task queues, which queues.go lists, and keeps its schedules.
package worker

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/vigil-health/vigil/internal/platform/retry"
	"github.com/vigil-health/vigil/internal/platform/temporal"
)

// Queue is a task queue and the workflows that run on it.
type Queue struct {
	name string
	// workflows can be started again from Postgres, and so are replaced when their code changes.
	workflows byName
	// scheduled are short, and are started at intervals. They are left to finish.
	scheduled byName
	limits    worker.Options
}

// Name is that by which Temporal knows the queue.
func (q Queue) Name() string { return q.name }

// byName holds workflow functions by their type names.
type byName map[string]any

// stopTimeout is how long activities have to finish.
const stopTimeout = 5 * time.Second

// outdatedInterval is for a workflow that an older process started late, or that Temporal had yet to list.
const outdatedInterval = 15 * time.Second

// outdatedTimeout bounds how long a worker waits to start, if Temporal cannot list workflows.
const outdatedTimeout = 10 * time.Second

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
	options.Interceptors = []interceptor.WorkerInterceptor{&revisionGuard{scheduled: q.scheduled}, &heartbeats{}}
	// The SDK would hold a heartbeat back for 80% of its timeout, and one that is then late has its step run twice at once.
	options.MaxHeartbeatThrottleInterval = 2 * time.Second

	running := worker.New(workflows, q.name, options)
	for _, functions := range []byName{q.workflows, q.scheduled} {
		for name, function := range functions {
			running.RegisterWorkflowWithOptions(function, workflow.RegisterOptions{Name: name})
		}
	}
	running.RegisterActivity(activities)
	q.endOutdated(ctx, workflows)
	if err := running.Start(); err != nil {
		return err
	}
	defer running.Stop()

	for {
		select {
		case <-ctx.Done():
			return nil
		case <-replaced:
			// Its polls would wait on the old namespace's queue for up to a minute.
			return errReplaced
		case err := <-failed:
			return err
		case <-time.After(outdatedInterval):
			q.endOutdated(ctx, workflows)
		}
	}
}

// endOutdated leaves it to the reconciler to start the workflows again.
func (q Queue) endOutdated(ctx context.Context, workflows client.Client) {
	limited, cancel := context.WithTimeout(ctx, outdatedTimeout)
	defer cancel()
	err := temporal.EndOutdated(limited, workflows, q.name, slices.Collect(maps.Keys(q.scheduled)))
	if err != nil && ctx.Err() == nil {
		slog.Warn("will try again", "task", "end the outdated workflows of "+q.name, "error", err)
	}
}
