package postgres_test

import (
	"context"
	"errors"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

// counters is a group over a table of numbered rows. Each piece of work leaves a line, with the transaction that wrote it.
type counters struct {
	*postgres.Group[int, int]
	db *postgres.DB
}

var addLines = postgres.NewWrite(func(ctx context.Context, db postgres.Querier, lines []int) error {
	_, err := db.Exec(ctx, "INSERT INTO lines SELECT unnest($1::integer[])", lines)
	return err
})

func newCounters(t *testing.T) counters {
	database := testenv.Open(t, testenv.EmptyDatabaseURL(t))
	run(t, database, `CREATE TABLE counters AS SELECT generate_series(0, 9) AS id, 0 AS count;
		CREATE TABLE lines (line integer PRIMARY KEY CHECK (line >= 0), written_by xid8 DEFAULT pg_current_xact_id())`)
	return counters{db: database, Group: postgres.NewGroup(database, func(ctx context.Context, tx *postgres.Tx, ids []int) (map[int]int, error) {
		rows, err := tx.Query(ctx, "SELECT id, count FROM counters WHERE id = ANY ($1) FOR UPDATE SKIP LOCKED", ids)
		if err != nil {
			return nil, err
		}
		counts := map[int]int{}
		var id, count int
		_, err = pgx.ForEachRow(rows, []any{&id, &count}, func() error {
			counts[id] = count
			return nil
		})
		return counts, err
	})}
}

// add counts one, leaves a line, and then does whatever else.
func (c counters) add(ctx context.Context, id, line int, then func(context.Context, *postgres.Tx) error) error {
	return c.InTx(ctx, id, func(ctx context.Context, tx *postgres.Tx, count *int) error {
		if count == nil {
			if err := tx.QueryRow(ctx, "SELECT count FROM counters WHERE id = $1 FOR UPDATE", id).Scan(&count); err != nil {
				return err
			}
		}
		if _, err := tx.Later.Exec(ctx, "UPDATE counters SET count = $2 WHERE id = $1", id, *count+1); err != nil {
			return err
		}
		addLines.Add(tx, line)
		if then == nil {
			return nil
		}
		return then(ctx, tx)
	})
}

func TestConcurrentWorkSharesCommitsAndIsAnsweredAfterThem(t *testing.T) {
	t.Parallel()
	c := newCounters(t)
	const requests = 300
	var all sync.WaitGroup
	for line := range requests {
		all.Go(func() {
			assert.NoError(t, c.add(t.Context(), line%10, line, nil))
			var stored int
			assert.NoError(t, c.db.QueryRow(t.Context(), "SELECT line FROM lines WHERE line = $1", line).Scan(&stored))
		})
	}
	all.Wait()
	assert.Equal(t, []int{requests}, column[int](t, c.db, "SELECT sum(count) FROM counters"))
	assert.Less(t, column[int](t, c.db, "SELECT count(DISTINCT written_by) FROM lines")[0], requests)
}

func TestWorkThatFailsInAnyWayFailsAlone(t *testing.T) {
	t.Parallel()
	c := newCounters(t)
	refused := errors.New("refused")
	failures := []func(context.Context, *postgres.Tx) error{
		func(context.Context, *postgres.Tx) error { return refused },
		func(ctx context.Context, tx *postgres.Tx) error {
			_, err := tx.Exec(ctx, "SELECT 1 / 0")
			return err
		},
		// This one shows only at the commit, or at another member's statement.
		func(_ context.Context, tx *postgres.Tx) error {
			addLines.Add(tx, -1)
			return nil
		},
	}
	const good = 60
	var all sync.WaitGroup
	for line := range good {
		all.Go(func() { assert.NoError(t, c.add(t.Context(), line%10, line, nil)) })
		if line%5 == 0 {
			all.Go(func() { assert.Error(t, c.add(t.Context(), line%10, good+line, failures[line%len(failures)])) })
		}
	}
	all.Go(func() {
		assert.Panics(t, func() { _ = c.add(t.Context(), 0, 1000, func(context.Context, *postgres.Tx) error { panic("a bug") }) })
	})
	all.Wait()
	assert.Equal(t, []int{good}, column[int](t, c.db, "SELECT sum(count) FROM counters"))
	assert.Equal(t, []int{good}, column[int](t, c.db, "SELECT count(*) FROM lines"))
}

func TestWorkThatWaitsForALockHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	c := newCounters(t)
	holder, err := c.db.Begin(t.Context())
	require.NoError(t, err)
	_, err = holder.Exec(t.Context(), "SELECT pg_advisory_xact_lock(1) FROM counters WHERE id = 0 FOR UPDATE")
	require.NoError(t, err)

	var waiting, others sync.WaitGroup
	waiting.Go(func() { assert.NoError(t, c.add(t.Context(), 0, 0, nil)) })
	waiting.Go(func() {
		assert.NoError(t, c.add(t.Context(), 1, 1, func(ctx context.Context, tx *postgres.Tx) error {
			_, err := tx.Exec(ctx, "SELECT pg_advisory_xact_lock(1)")
			return err
		}))
	})
	for id := 2; id < 10; id++ {
		others.Go(func() { assert.NoError(t, c.add(t.Context(), id, id, nil)) })
	}
	others.Wait()
	assert.Equal(t, []int{8}, column[int](t, c.db, "SELECT count(*) FROM lines"))

	require.NoError(t, holder.Rollback(t.Context()))
	waiting.Wait()
	assert.Equal(t, []int{10}, column[int](t, c.db, "SELECT sum(count) FROM counters"))
}
