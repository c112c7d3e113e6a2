package postgres_test

import (
	"os"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/wards"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

// Two patients are on "Süd 5A", and every other row spells it in another way.
const wardSpeltManyWays = `
UPDATE encounters SET ward = CASE ward WHEN 'worsened' THEN 'Süd 5A' WHEN 'eased' THEN 'Süd 5A' WHEN 'concerns' THEN 'SÜD5A'
                                       WHEN 'caller resolved' THEN 'süd  5a' ELSE ward END;
INSERT INTO encounter_moves SELECT id, 1, admitted_at, 'SÜD5A', '' FROM encounters;
INSERT INTO completed_rounds SELECT id, now(), now(), 'SÜD5A' FROM encounters;
INSERT INTO sepsis_bundles SELECT id, id, 'SÜD5A', 'hour-1', 'open', now(), '[]', false, NULL, 1, now(), '', NULL, '', '' FROM encounters;
UPDATE episodes SET ward = 'SÜD5A';
UPDATE alerts SET ward = 'süd  5a';
UPDATE calls SET ward = 'SÜD5A';
UPDATE pages SET ward = 'SÜD5A';
INSERT INTO rota_gaps (episode_id, call, role, ward, at) SELECT episode_id, number, 'registrar', ward, now() FROM calls;
INSERT INTO rota_shifts SELECT gen_random_uuid(), 'registrar', ward, 'Synthetic', '', '', '{1}', 0, 0 FROM unnest(ARRAY['süd 5a', '']) ward;
INSERT INTO rota_overrides VALUES (gen_random_uuid(), 'registrar', 'SÜD 5A', 'Synthetic', '', '', now(), now())`

func databaseAt(t *testing.T, version int64) *postgres.DB {
	database := testenv.Open(t, testenv.EmptyDatabaseURL(t))
	old, err := goose.NewProvider(goose.DialectPostgres, stdlib.OpenDBFromPool(database.Pool), os.DirFS("migrations"))
	require.NoError(t, err)
	_, err = old.UpTo(t.Context(), version)
	require.NoError(t, err)
	require.NoError(t, old.Close())
	return database
}

func texts(t *testing.T, database *postgres.DB, query string) []string {
	rows, err := database.Query(t.Context(), query)
	require.NoError(t, err)
	found, err := pgx.CollectRows(rows, pgx.RowTo[string])
	require.NoError(t, err)
	return found
}

func TestAWardsSpellingsBecomeOneInEveryTable(t *testing.T) {
	t.Parallel()
	const released = 21
	database := databaseAt(t, released)
	rows, err := os.ReadFile("testdata/alerts_before_history.sql")
	require.NoError(t, err)
	_, err = database.Exec(t.Context(), string(rows)+";"+wardSpeltManyWays)
	require.NoError(t, err)
	_, err = database.Migrate(t.Context())
	require.NoError(t, err)

	tables := texts(t, database, `SELECT table_name::text FROM information_schema.columns JOIN information_schema.tables USING (table_schema, table_name)
		WHERE table_schema = current_schema() AND column_name = 'ward' AND table_type = 'BASE TABLE'`)
	var filled int
	for _, table := range tables {
		spellings := texts(t, database, "SELECT DISTINCT ward FROM "+table+" WHERE ward LIKE '%5%'")
		assert.Subset(t, []string{"Süd 5A"}, spellings, table)
		filled += len(spellings)
	}
	assert.Equal(t, 12, filled)
	assert.Equal(t, []string{"", "Süd 5A"}, texts(t, database, "SELECT ward FROM rota_shifts ORDER BY 1"))
	assert.ElementsMatch(t, texts(t, database, "SELECT DISTINCT ward FROM encounters"), texts(t, database, "SELECT name FROM wards"))

	found, err := wards.Find(t.Context(), database, policy.Default(), "süd5a")
	require.NoError(t, err)
	assert.Empty(t, found.Formerly)
	assert.ElementsMatch(t, []string{"Süd 5A", "SÜD5A", "süd  5a", "süd 5a", "SÜD 5A"}, found.Spellings(), "search still has them all")
	_, err = database.Exec(t.Context(), "UPDATE alert_history SET note = ''")
	assert.Error(t, err, "the history is closed again")
}

func TestTwoSitesWardsStayTwoThroughTheMigration(t *testing.T) {
	t.Parallel()
	const beforeWards = 83
	database := databaseAt(t, beforeWards)
	_, err := database.Exec(t.Context(), `
		INSERT INTO ward_sites VALUES ('7A', 'NORTH'), ('7a', 'SOUTH');
		INSERT INTO rota_shifts SELECT gen_random_uuid(), 'registrar', ward, n::text, '', '', '{1}', 0, 0
		FROM unnest(ARRAY['7A', '7A', '7a', '7A (EAST)']) WITH ORDINALITY AS given (ward, n)`)
	require.NoError(t, err)
	_, err = database.Migrate(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{"7A", "7A", "7A (SOUTH)", "7A (EAST)"}, texts(t, database, "SELECT ward FROM rota_shifts JOIN people p ON p.id::text = holders -> 0 ->> 'id' ORDER BY p.name"))
	assert.ElementsMatch(t, []string{"7A@NORTH", "7A (SOUTH)@SOUTH", "7A (EAST)@EAST"}, texts(t, database, "SELECT name || '@' || feed_site FROM wards"))
}
