package postgres_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/web/webdb"
)

// Every session began 5 days ago. Its token's hash is its maker's name.
const sessionsAndTheirMakers = `
INSERT INTO users (id, name, role, token_hash, created_at, revoked_at)
SELECT gen_random_uuid(), name, 'nurse', uuid_send(gen_random_uuid()), now() - added * interval '1 day', now() - revoked * interval '1 day'
FROM (VALUES ('current', 9, NULL), ('revoked', 9, 2), ('replaced since', 9, 2), ('replaced since', 1, NULL),
             ('replaced before', 9, 8), ('replaced before', 7, NULL), ('signs in now', 9, 8)) AS given (name, added, revoked);
INSERT INTO sessions (token_hash, name, role, idle_until, ends_at)
SELECT convert_to(name, 'UTF8'), 'wall display set up by ' || name, 'display', now() + interval '25 days', now() + interval '25 days'
FROM (SELECT name FROM users UNION SELECT 'never had a token') AS makers`

func TestOlderWallsEndWithTheirMakersTokens(t *testing.T) {
	t.Parallel()
	const released = 21
	database := testenv.Open(t, testenv.EmptyDatabaseURL(t))
	migrateUpTo(t, database, released)
	run(t, database, sessionsAndTheirMakers)
	_, err := database.Migrate(t.Context())
	require.NoError(t, err)

	for maker, lives := range map[string]bool{
		"current": true, "replaced before": true, "signs in now": true, "never had a token": true, "revoked": false, "replaced since": false,
	} {
		_, err := webdb.New(database).LiveSession(t.Context(), webdb.LiveSessionParams{TokenHash: []byte(maker), Now: postgres.Now()})
		assert.Equal(t, !lives, postgres.IsNoRows(err), maker)
		assert.Equal(t, lives, err == nil, maker)
	}
}
