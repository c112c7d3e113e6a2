package postgres

import (
	"context"
	"fmt"
	"log/slog"
	"time"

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

// The least time between two wake-ups of the relay. It costs a lone event nothing, and under load has every stage downstream work in batches.
const (
	routineGap = 50 * time.Millisecond
	hurriedGap = 3 * time.Millisecond
)

// wakeRelay notifies apart from the transactions that publish, because a transaction that notifies commits under a lock on the whole cluster.
func (d *DB) wakeRelay(ctx context.Context) {
	defer close(d.stopped)
	for {
		select {
		case <-ctx.Done():
			return
		case <-d.published:
		}
		select {
		case <-d.hurried: // this wake-up serves it
		default:
		}
		err := postgresdb.New(d).NotifyChannel(ctx, OutboxChannel)
		if err != nil && ctx.Err() == nil {
			slog.Debug("could not wake the relay, which will poll", "error", err)
		}
		time.Sleep(hurriedGap)
		select {
		case <-d.hurried:
		case <-time.After(routineGap - hurriedGap):
		}
	}
}

// signal does not wait: one that is due already will do.
func signal(due chan<- struct{}) {
	select {
	case due <- struct{}{}:
	default:
	}
}
