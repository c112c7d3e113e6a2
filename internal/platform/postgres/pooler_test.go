package postgres_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

func TestPgBouncerThatIsFullIsGivenAnotherPoolsIdleConnections(t *testing.T) {
	t.Parallel()
	testenv.NeedPgBouncer(t)
	url := testenv.PgBouncer(t, testenv.EmptyDatabaseURL(t), "default_pool_size = 5")
	fill(t, open(t, url, 4)) // the fifth is the witness's
	tuned, err := postgres.Open(url, "tuned", 3, postgres.ByKey...)
	require.NoError(t, err)
	t.Cleanup(tuned.Close)
	fill(t, tuned)

	var settings string
	query := "SELECT concat_ws(' ', current_setting('application_name'), current_setting('enable_seqscan'), current_setting('jit'))"
	require.NoError(t, tuned.QueryRow(t.Context(), query).Scan(&settings))
	assert.Equal(t, "vigil-tuned off off", settings)
}

func TestPgBouncerHidesNeitherALongStatementNorASilentServer(t *testing.T) {
	t.Parallel()
	testenv.NeedPgBouncer(t)
	link := testenv.NewLink(t, testenv.EmptyDatabaseURL(t))
	database := open(t, testenv.PgBouncer(t, link.Address), 2)
	require.NoError(t, exec(t.Context(), database, "SELECT pg_sleep(7)"))

	link.Freeze()
	assert.True(t, postgres.IsOutage(inTime(t, database.Ping)))
	link.Restore()
	testenv.Eventually(t, func() error { return database.Ping(t.Context()) })

	link.Drop()
	link.Restore()
	require.NoError(t, inTime(t, func(ctx context.Context) error {
		for database.Ping(ctx) != nil {
			time.Sleep(50 * time.Millisecond)
		}
		return nil
	}))
}
