package app

import (
	"context"
	"time"

	"github.com/vigil-health/vigil/cmd/vigil/internal/retention"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/retry"
	"github.com/vigil-health/vigil/internal/platform/ticker"
	"github.com/vigil-health/vigil/worker"
)

const partitionsInterval = 10 * time.Minute

// firstRetention lets a worker that has just started catch up with its pages first.
const firstRetention = 10 * time.Second

// A group that asks whether a stay has been removed must not wait for a deletion.
var expiredPool = pool{name: "expired", size: 3, byKey: true}

func newRetention(e *env) (part, error) {
	database := e.pools.get(retentionPool)
	tasks := []task{
		// Not a step of the workflow, since intake must need Postgres alone.
		every(Worker, "add partitions", partitionsInterval, func(ctx context.Context) error {
			return database.AddPartitions(ctx, postgres.Now())
		}),
		e.taskQueue(worker.Retention, &retention.Activities{Keep: e.Keep, DB: database, Now: postgres.Now}),
		e.schedule("retention's schedule", worker.RetentionSchedule),
		// So that a new period takes effect with the restart that brings it.
		background(Worker, func(ctx context.Context) {
			if ticker.Sleep(ctx, firstRetention) {
				retry.Forever(ctx, "run retention", func(ctx context.Context) error { return worker.RetentionSchedule.RunNow(ctx, e.temporal) })
			}
		}),
	}
	if e.search != nil {
		tasks = append(tasks, every(Consumers, "delete removed stays from search", time.Minute, func(ctx context.Context) error {
			return retention.DeleteDocuments(ctx, database, e.search)
		}))
	}
	return part{tasks: tasks}, e.Keep.Check()
}
