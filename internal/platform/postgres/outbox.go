package postgres

import (
	"context"
	"fmt"

	"github.com/vigil-health/vigil/internal/platform/postgres/postgresdb"
)

// DeleteSent takes out of the outbox the rows that Kafka has accepted.
func DeleteSent(ctx context.Context, db Querier, ids []int64) error {
	if err := postgresdb.New(db).DeleteOutbox(ctx, ids); err != nil {
		return fmt.Errorf("clear %d sent rows from the outbox: %w", len(ids), err)
	}
	return nil
}
