package testenv

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/dev/stack"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// Migrating the template once makes each test's database a quick copy.
var postgresURL = Shared(func(servers *stack.Stack, ctx context.Context) (*stack.Server, error) {
	server, err := servers.Postgres(ctx)
	if err != nil {
		return nil, err
	}
	template, err := postgres.Open(withDatabase(server.Address, "template1"), "test", 2)
	if err != nil {
		return nil, err
	}
	defer template.Close()
	_, err = template.Migrate(ctx)
	return server, err
})

func withDatabase(url, name string) string {
	return strings.Replace(url, "/postgres?", "/"+name+"?", 1)
}

// DatabaseURL makes a migrated database for one test.
func DatabaseURL(t testing.TB) string { return createDatabase(t, "template1") }

// EmptyDatabaseURL makes a database with no schema.
func EmptyDatabaseURL(t testing.TB) string { return createDatabase(t, "template0") }

func createDatabase(t testing.TB, template string) string {
	t.Helper()
	server := postgresURL(t)
	name := UniqueName()
	conn, err := pgx.Connect(t.Context(), server)
	require.NoError(t, err)
	// Without fsync, copying files is half the work of logging each page.
	_, err = conn.Exec(t.Context(), "CREATE DATABASE "+name+" TEMPLATE "+template+" STRATEGY FILE_COPY")
	require.NoError(t, errors.Join(err, conn.Close(t.Context())))
	t.Cleanup(func() { dropDatabase(server, name) })
	return withDatabase(server, name)
}

// dropDatabase frees the files before the kernel has written them out: a package's databases come to gigabytes.
// That only saves work, so it gives up when another test's stalled session keeps it waiting.
func dropDatabase(server, name string) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	conn, err := pgx.Connect(ctx, server)
	if err != nil {
		return
	}
	_, _ = conn.Exec(ctx, "DROP DATABASE "+name+" (FORCE)")
	_ = conn.Close(ctx)
}

// Database opens a migrated database for one test.
func Database(t testing.TB) *postgres.DB {
	t.Helper()
	return Open(t, DatabaseURL(t))
}

// patient lets a test hold a lock for as long as it likes, which Vigil's own sessions may not.
var patient = []postgres.Tuning{postgres.Set("application_name", "test"), postgres.Set("idle_in_transaction_session_timeout", "0")}

// Open connects to a database until the test ends.
func Open(t testing.TB, url string) *postgres.DB {
	t.Helper()
	database, err := postgres.Open(url, "test", 8, patient...)
	require.NoError(t, err)
	t.Cleanup(database.Close)
	return database
}
