package app

import (
	"context"
	"time"

	"github.com/vigil-health/vigil/internal/platform/postgres"
)

func newRetention(e *env) (part, error) {
	database := e.pools.get(retentionPool)
	deleteExpired := every(Worker, "retention", 10*time.Minute, func(ctx context.Context) error {
		return e.Keep.Apply(ctx, database, postgres.Now())
	})
	return part{tasks: []task{deleteExpired}}, inFlags("--keep-messages and --keep-idempotency-keys", e.Keep.Check())
}
