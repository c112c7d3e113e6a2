package app

import (
	"context"
	"time"

	"github.com/vigil-health/vigil/cmd/vigil/internal/retention"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

const retentionInterval = 10 * time.Minute

// A group that asks whether a stay has been removed must not wait for a deletion.
var expiredPool = pool{name: "expired", size: 3, byKey: true}

func newRetention(e *env) (part, error) {
	database := e.pools.get(retentionPool)
	tasks := []task{
		every(Worker, "add partitions", retentionInterval, func(ctx context.Context) error {
			return database.AddPartitions(ctx, postgres.Now())
		}),
		every(Worker, "retention", retentionInterval, func(ctx context.Context) error {
			return e.Keep.Apply(ctx, database, postgres.Now())
		}),
	}
	if e.search != nil {
		tasks = append(tasks, every(Consumers, "delete removed stays from search", time.Minute, func(ctx context.Context) error {
			return retention.DeleteDocuments(ctx, database, e.search)
		}))
	}
	return part{tasks: tasks}, e.Keep.Check()
}
