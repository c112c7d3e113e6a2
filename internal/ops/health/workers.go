package health

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/vigil-health/vigil/internal/platform/temporal"
	"github.com/vigil-health/vigil/internal/platform/ticker"
)

const workersInterval = 10 * time.Second

var (
	queuePollers     = gauge("vigil_task_queue_pollers", "Workers that Temporal has lately seen polling a task queue.", "task_queue")
	blockedWorkflows = gauge("vigil_workflows_blocked", "Running workflows whose task keeps failing.")
)

// Workers asks Temporal whether its work is being done.
type Workers struct {
	Temporal client.Client
	// Queues are those that should have a worker.
	Queues []string

	unpolled atomic.Pointer[[]string]
	blocked  atomic.Int64
}

// Run measures until ctx ends. It first gives the workers that start with this process time to poll.
func (w *Workers) Run(ctx context.Context) {
	if !ticker.Sleep(ctx, workersInterval) {
		return
	}
	ticker.Every(ctx, "watch the workers", workersInterval, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, workersInterval)
		defer cancel()
		return errors.Join(w.measurePollers(ctx), w.measureBlocked(ctx))
	})
}

func (w *Workers) measurePollers(ctx context.Context) error {
	var unpolled []string
	for _, queue := range w.Queues {
		pollers, err := temporal.Pollers(ctx, w.Temporal, queue)
		if err != nil {
			queuePollers.Reset()
			w.unpolled.Store(nil)
			return err
		}
		queuePollers.WithLabelValues(queue).Set(float64(pollers))
		if pollers == 0 {
			unpolled = append(unpolled, queue)
		}
	}
	w.unpolled.Store(&unpolled)
	return nil
}

func (w *Workers) measureBlocked(ctx context.Context) error {
	count, known, err := temporal.Blocked(ctx, w.Temporal)
	w.blocked.Store(count)
	if !known {
		blockedWorkflows.Reset()
		return err
	}
	blockedWorkflows.WithLabelValues().Set(float64(count))
	return nil
}

// Checks warn of what was last measured.
func (w *Workers) Checks() Checks {
	return Checks{{Warning: w.warnOfUnpolled}, {Warning: w.warnOfBlocked}}
}

func (w *Workers) warnOfUnpolled() string {
	unpolled := w.unpolled.Load()
	if unpolled == nil || len(*unpolled) == 0 {
		return ""
	}
	return fmt.Sprintf("No worker polls %s, so the workflows there stand still. Start the worker role, with the same --s3 and --reports as this process.",
		strings.Join(*unpolled, ", "))
}

func (w *Workers) warnOfBlocked() string {
	blocked := w.blocked.Load()
	if blocked == 0 {
		return ""
	}
	return fmt.Sprintf("Workflows that are blocked by a failing task: %d. Find them in Temporal's Web UI with the query %s.",
		blocked, temporal.BlockedRuns)
}
