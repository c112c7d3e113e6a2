package postgres

import (
	"context"
	"fmt"

	"github.com/vigil-health/vigil/internal/platform/postgres/postgresdb"
)

// DeleteFromOutbox removes rows that Kafka has accepted, or that have been parked.
func DeleteFromOutbox(ctx context.Context, db Querier, ids []int64) error {
	if err := postgresdb.New(db).DeleteOutbox(ctx, ids); err != nil {
		return fmt.Errorf("clear %d rows from the outbox: %w", len(ids), err)
	}
	return nil
}

// VacuumOutbox frees the room of deleted rows. It does nothing for a role that may not, or while another vacuum runs.
func VacuumOutbox(ctx context.Context, database *DB) error {
	_, err := database.Exec(ctx, "VACUUM (SKIP_LOCKED) outbox")
	return err
}
