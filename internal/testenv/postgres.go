package testenv

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/devstack"
	"github.com/vigil-health/vigil/internal/store"
)

// Migrating the template once makes each test's database a quick copy.
var postgres = Shared(func(stack *devstack.Stack, ctx context.Context) (*devstack.Server, error) {
	server, err := stack.Postgres(ctx)
	if err != nil {
		return nil, err
	}
	template, err := store.Open(withDatabase(server.Address, "template1"), "test", 2)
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
	server, name := postgres(t), UniqueName()
	conn, err := pgx.Connect(t.Context(), server)
	require.NoError(t, err)
	_, err = conn.Exec(t.Context(), "CREATE DATABASE "+name+" TEMPLATE "+template)
	require.NoError(t, errors.Join(err, conn.Close(t.Context())))
	return withDatabase(server, name)
}

// Database opens a migrated database for one test.
func Database(t testing.TB) *store.DB {
	t.Helper()
	return Open(t, DatabaseURL(t))
}

// Open connects to a database until the test ends.
func Open(t testing.TB, url string) *store.DB {
	t.Helper()
	database, err := store.Open(url, "test", 8)
	require.NoError(t, err)
	t.Cleanup(database.Close)
	return database
}
