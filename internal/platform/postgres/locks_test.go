package postgres_test

import (
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

func servingRequests(t *testing.T) *postgres.DB {
	t.Parallel()
	database, err := postgres.Open(testenv.EmptyDatabaseURL(t), "test", 7)
	require.NoError(t, err)
	t.Cleanup(database.Close)
	database.ServeRequests()
	run(t, database, "CREATE TABLE counters AS SELECT generate_series(0, 1) AS id, 0 AS count")
	return database
}

func countOne(ctx context.Context, database *postgres.DB, id int) error {
	return database.InTx(ctx, func(tx *postgres.Tx) error {
		_, err := tx.Exec(ctx, "UPDATE counters SET count = count + 1 WHERE id = $1", id)
		return err
	})
}

func TestACrowdAtOneLockIsSentAwayAndLeavesThePoolToOthers(t *testing.T) {
	database := servingRequests(t)
	holder, err := database.Begin(t.Context())
	require.NoError(t, err)
	_, err = holder.Exec(t.Context(), "SELECT FROM counters WHERE id = 0 FOR UPDATE")
	require.NoError(t, err)
	const crowd = 100
	answers := make(chan error, crowd)
	for range crowd {
		go func() { answers <- countOne(t.Context(), database, 0) }()
	}

	assert.True(t, postgres.IsLocked(<-answers))
	assert.True(t, postgres.IsLocked(countOne(postgres.WithoutWaiting(t.Context()), database, 0)))
	require.NoError(t, countOne(t.Context(), database, 1))
	waiting := column[int](t, database, "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'")
	assert.LessOrEqual(t, waiting[0], 2)

	require.NoError(t, holder.Rollback(t.Context()))
	counted := 0
	for range crowd - 1 {
		err := <-answers
		if !postgres.IsLocked(err) {
			require.NoError(t, err)
			counted++
		}
	}
	assert.Equal(t, []int{counted, 1}, column[int](t, database, "SELECT count FROM counters ORDER BY id"))
}

func TestACrowdAtARowThatIsOnlyBusyGetsThrough(t *testing.T) {
	database := servingRequests(t)
	const crowd = 100
	var all sync.WaitGroup
	for range crowd {
		all.Go(func() {
			err := database.InTx(t.Context(), func(tx *postgres.Tx) error {
				_, err := tx.Exec(t.Context(), "WITH one AS (UPDATE counters SET count = count + 1 WHERE id = 0 RETURNING 1) SELECT pg_sleep(0.04) FROM one")
				return err
			})
			assert.True(t, err == nil || postgres.IsLocked(err), err)
		})
	}
	all.Wait()
	// A machine that stalls stops the line, and a few are then rightly sent away. At a stuck row, a third would be at once.
	assert.Greater(t, column[int](t, database, "SELECT count FROM counters WHERE id = 0")[0], 80)
}
