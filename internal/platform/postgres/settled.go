package postgres

import (
	"context"
	"fmt"
	"time"
)

// A writer takes its lock on a table before its statement runs, and keeps it until its commit can be seen.
const oldestWriterSQL = `
	SELECT now(), least(now(), min(a.xact_start))
	FROM pg_locks l JOIN pg_stat_activity a ON a.pid = l.pid AND a.datid = l.database
	WHERE l.relation = $1::text::regclass AND l.mode = 'RowExclusiveLock' AND a.datname = current_database()`

// SettledUntil is for a table whose writers stamp rows with clock_timestamp(). Transactions do not commit in the order of
// their stamps, but no row with a stamp before this time is still to come, so a later statement sees them all.
// It waits a moment for the writers that are ahead of the transaction, and never makes one wait.
func (tx *Tx) SettledUntil(ctx context.Context, table string) (time.Time, error) {
	const looks = 10
	for look := 1; ; look++ {
		var began, settled time.Time
		if err := tx.QueryRow(ctx, oldestWriterSQL, table).Scan(&began, &settled); err != nil {
			return time.Time{}, fmt.Errorf("look for writers of %s: %w", table, err)
		}
		if settled.Equal(began) || look == looks {
			return settled, nil
		}
		if _, err := tx.Exec(ctx, "SELECT pg_sleep(0.01), pg_stat_clear_snapshot()"); err != nil {
			return time.Time{}, fmt.Errorf("wait for writers of %s: %w", table, err)
		}
	}
}
