package postgres_test

import (
	"context"
	"fmt"
	"net/url"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

// limited gives the URL of a user with a limit on connections, and a superuser's way to the same database.
func limited(t *testing.T, limit int) (string, *postgres.DB) {
	address, err := url.Parse(testenv.EmptyDatabaseURL(t))
	require.NoError(t, err)
	admin := testenv.Open(t, address.String())
	user := testenv.UniqueName()
	create := "CREATE ROLE %[1]s LOGIN PASSWORD 'test' CONNECTION LIMIT %[2]d; CREATE TABLE notes (body text); GRANT ALL ON notes TO %[1]s"
	require.NoError(t, exec(t.Context(), admin, fmt.Sprintf(create, user, limit)))
	t.Cleanup(func() {
		assert.NoError(t, exec(context.WithoutCancel(t.Context()), admin, "DROP TABLE notes; DROP ROLE "+user))
	})
	address.User = url.UserPassword(user, "test")
	return address.String(), admin
}

func awaitWitness(t *testing.T, admin *postgres.DB, user string) (pid int) {
	testenv.Eventually(t, func() error {
		query := "SELECT pid FROM pg_stat_activity WHERE usename = $1 AND application_name = 'vigil-witness' AND query <> ''"
		return admin.QueryRow(t.Context(), query, user).Scan(&pid)
	})
	return pid
}

func TestAtAConnectionLimitEveryKindOfCallIsGivenAnIdleConnectionsPlace(t *testing.T) {
	t.Parallel()
	address, admin := limited(t, 4)
	ctx := t.Context()
	rich := open(t, address, 3)
	require.NoError(t, rich.Ping(ctx))
	awaitWitness(t, admin, rich.Config().ConnConfig.User)
	for name, call := range map[string]func(*postgres.DB) error{
		"ping":        func(db *postgres.DB) error { return db.Ping(ctx) },
		"exec":        func(db *postgres.DB) error { return exec(ctx, db, "SELECT 1") },
		"row":         func(db *postgres.DB) error { return db.QueryRow(ctx, "SELECT 1").Scan(new(int)) },
		"transaction": func(db *postgres.DB) error { return db.InTx(ctx, func(*postgres.Tx) error { return nil }) },
		"rows": func(db *postgres.DB) error {
			rows, err := db.Query(ctx, "SELECT 1")
			rows.Close()
			return err
		},
		"batch": func(db *postgres.DB) error {
			batch := &pgx.Batch{}
			batch.Queue("SELECT 1")
			return db.SendBatch(ctx, batch).Close()
		},
		"copy": func(db *postgres.DB) error {
			_, err := db.CopyFrom(ctx, pgx.Identifier{"notes"}, []string{"body"}, pgx.CopyFromRows([][]any{{"one"}}))
			return err
		},
	} {
		fill(t, rich)
		late := open(t, address, 1)
		assert.NoError(t, call(late), name)
		late.Close()
	}
}

func TestAtAConnectionLimitTheWitnessFindsRoomAndOthersWaitOnlySoLong(t *testing.T) {
	t.Parallel()
	address, admin := limited(t, 4)
	ctx := t.Context()
	rich := open(t, address, 3)
	fill(t, rich)
	user := rich.Config().ConnConfig.User
	witness := awaitWitness(t, admin, user)
	require.NoError(t, exec(ctx, admin, "ALTER ROLE "+user+" CONNECTION LIMIT 3"))
	require.NoError(t, exec(ctx, admin, "SELECT pg_terminate_backend($1, 10000)", witness))
	awaitWitness(t, admin, user)

	require.NoError(t, exec(ctx, admin, "ALTER ROLE "+user+" CONNECTION LIMIT 0"))
	err := inTime(t, open(t, address, 1).Ping)
	require.ErrorContains(t, err, "too many connections")
	assert.True(t, postgres.IsOutage(err))
}
