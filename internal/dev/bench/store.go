package bench

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// Store looks into Vigil's database. Its SQL must suit every release that may be measured.
type Store struct{ DB *postgres.DB }

// outboxDepth counts by an index, since between vacuums the table is mostly deleted rows.
func (s Store) outboxDepth(ctx context.Context) (depth int64, err error) {
	var batch pgx.Batch
	batch.Queue("SELECT set_config('enable_seqscan', 'off', true)")
	batch.Queue("SELECT count(*) FROM outbox").QueryRow(func(row pgx.Row) error { return row.Scan(&depth) })
	err = s.DB.SendBatch(ctx, &batch).Close()
	return depth, err
}

// size is the bytes of the whole database but for the outbox, which is empty when this is asked, and whose space is used again.
func (s Store) size(ctx context.Context) (bytes int64, err error) {
	err = s.DB.QueryRow(ctx, "SELECT pg_database_size(current_database()) - pg_total_relation_size('outbox')").Scan(&bytes)
	return bytes, err
}

// check makes every run a proof that overload loses nothing, and stores nothing twice. A reading counts only if it was understood.
func (s Store) check(ctx context.Context, since time.Time, acknowledged int) error {
	var stored int
	const query = "SELECT count(*) FROM observations WHERE recorded_at >= $1 AND flag = '' AND code <> $2"
	if err := s.DB.QueryRow(ctx, query, since, clinical.NotMeasurable).Scan(&stored); err != nil {
		return fmt.Errorf("count the stored readings: %w", err)
	}
	if stored != acknowledged {
		return fmt.Errorf("%d readings were acknowledged, and %d are stored", acknowledged, stored)
	}
	return nil
}
