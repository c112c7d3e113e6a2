package postgres_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/platform/postgres"
)

func (l linked) borrowAndLock() *postgres.Session {
	session, err := l.db.BorrowSession(l.Context())
	require.NoError(l, err)
	require.NoError(l, session.Use(func(db postgres.Querier) error { return exec(l.Context(), db, "SELECT pg_advisory_lock(7)") }))
	return session
}

func aSessionKeepsItsLockWhileItsHolderDoesOtherWork(t *testing.T) {
	l := openLinked(t, 1)
	session := l.borrowAndLock()
	isFree := func() (free bool) {
		require.NoError(t, l.direct.QueryRow(t.Context(), "SELECT pg_try_advisory_xact_lock(7)").Scan(&free))
		return free
	}
	require.NoError(t, exec(t.Context(), l.direct, "SELECT pg_sleep(7)"))
	assert.False(t, isFree())

	session.Close(t.Context())
	assert.True(t, isFree())
	var timeout string
	require.NoError(t, l.db.QueryRow(t.Context(), "SHOW idle_session_timeout").Scan(&timeout))
	assert.Equal(t, "0", timeout, "back in the pool, it may idle")
	assert.EqualValues(t, 1, l.db.Stat().NewConnsCount())
}

func aSessionThatIsCutOffLosesItsLock(t *testing.T) {
	l := openLinked(t, 1)
	defer l.borrowAndLock().Close(t.Context())
	l.link.Drop()
	require.NoError(t, inTime(t, func(ctx context.Context) error { return exec(ctx, l.direct, "SELECT pg_advisory_xact_lock(7)") }))
}

func TestSessions(t *testing.T) {
	t.Parallel()
	atOnce(t, map[string]func(*testing.T){
		"its holder is busy": aSessionKeepsItsLockWhileItsHolderDoesOtherWork,
		"it is cut off":      aSessionThatIsCutOffLosesItsLock,
	})
}
