package postgres_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

const rotaByName = `
INSERT INTO rota_shifts SELECT gen_random_uuid(), 'registrar', '', person, email, phone, '{1}', start, 0
FROM (VALUES (1, 'Ana', 'ana@example.org', '4410'), (2, 'ana', 'ANA@example.org', '4411'), (3, 'Ana', 'other@example.org', '5'), (4, 'Ben', '', ''))
     AS given (start, person, email, phone);
INSERT INTO rota_overrides SELECT gen_random_uuid(), 'registrar', '', person, '', phone, now() - interval '9 days', now() + days * interval '1 day'
FROM (VALUES ('', '', 1), ('Cai', '7', 2), ('Cai', '8', -2), ('Dee', '9', -1)) AS given (person, phone, days)`

func TestARotaByNameKeepsEachEntrysAddressAndNumber(t *testing.T) {
	t.Parallel()
	const released = 21
	database := testenv.Open(t, testenv.EmptyDatabaseURL(t))
	migrateUpTo(t, database, released)
	run(t, database, rotaByName)
	_, err := database.Migrate(t.Context())
	require.NoError(t, err)

	const contacts = `SELECT lower(concat_ws('|', p.name, p.email, coalesce(nullif(holders -> 0 ->> 'phone', ''), p.phone))) FROM `
	const people = ` LEFT JOIN people p ON p.id::text = holders -> 0 ->> 'id' ORDER BY `
	assert.Equal(t, []string{"ana|ana@example.org|4410", "ana|ana@example.org|4411", "ana|other@example.org|5", "ben||"},
		texts(t, database, contacts+"rota_shifts"+people+"start_minute"))
	assert.Equal(t, []string{"cai||8", "dee||9", "", "cai||7"}, texts(t, database, contacts+"rota_overrides"+people+"ends_at"))
	assert.Len(t, texts(t, database, "SELECT name FROM people"), 5)
}
