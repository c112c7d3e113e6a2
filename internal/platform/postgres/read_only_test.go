package postgres_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/platform/postgres"
)

func TestAReadOnlyServerIsDownUntilItTakesWritesAgain(t *testing.T) {
	t.Parallel()
	l := openLinked(t, 4)
	alter := "ALTER DATABASE " + l.db.Config().ConnConfig.Database + " SET default_transaction_read_only = "
	require.NoError(t, exec(t.Context(), l.direct, alter+"on"))
	l.db.Reset()
	err := l.db.Ping(t.Context())
	require.ErrorContains(t, err, "read-only")
	assert.True(t, postgres.IsOutage(err))
	assert.True(t, postgres.IsOutage(exec(t.Context(), l.db, "DELETE FROM notes")))

	require.NoError(t, exec(t.Context(), l.direct, alter+"off"))
	require.NoError(t, exec(t.Context(), l.db, "DELETE FROM notes"))
	require.NoError(t, l.db.Ping(t.Context()))
}

func TestConnectionsThatTurnReadOnlyGoTogether(t *testing.T) {
	t.Parallel()
	l := openLinked(t, 4)
	notices := map[string]func() error{
		"a write": func() error { return exec(t.Context(), l.db, "DELETE FROM notes") },
		"a ping":  func() error { return l.db.Ping(t.Context()) },
	}
	for name, notice := range notices {
		fill(t, l.db)
		for _, conn := range l.db.AcquireAllIdle(t.Context()) {
			require.NoError(t, exec(t.Context(), conn, "SET default_transaction_read_only = on"))
			conn.Release()
		}
		assert.True(t, postgres.IsOutage(notice()), name)
		assert.NoError(t, exec(t.Context(), l.db, "DELETE FROM notes"), "after %s", name)
	}
}
