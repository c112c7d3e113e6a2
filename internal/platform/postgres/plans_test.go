package postgres_test

import (
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

func TestByValueChangesThePlanOfOneQueryOnly(t *testing.T) {
	t.Parallel()
	database, err := postgres.Open(testenv.EmptyDatabaseURL(t), "test", 1, postgres.ByKey...)
	require.NoError(t, err)
	t.Cleanup(database.Close)
	planning := func(db postgres.Querier) string {
		rows, err := db.Query(t.Context(), "SELECT current_setting('plan_cache_mode') || ' ' || current_setting('seq_page_cost')")
		require.NoError(t, err)
		settings, err := pgx.CollectExactlyOneRow(rows, pgx.RowTo[string])
		require.NoError(t, err)
		return settings
	}
	check := func(db postgres.Querier) {
		assert.Equal(t, "force_custom_plan 0", planning(postgres.ByValue(db)))
		assert.Equal(t, "force_generic_plan 1", planning(db))
	}
	check(database)
	require.NoError(t, database.InTx(t.Context(), func(tx *postgres.Tx) error {
		check(tx)
		return nil
	}))
}
