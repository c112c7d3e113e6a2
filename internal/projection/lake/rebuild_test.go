package lake

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/platform/s3"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// longStay has a set of four readings each second, and no audit trail.
const longStay = `WITH patient AS (
    INSERT INTO patients (id, mrn, authority, name, created_at) VALUES (gen_random_uuid(), 'SYNTHETIC-1', '', 'Synthetic', now()) RETURNING id
), stay AS (
    INSERT INTO encounters (id, patient_id, visit, status, ward, bed, backfill, admitted_at, seq)
    SELECT gen_random_uuid(), id, '', 'active', '4B', '1', false, '2026-03-14Z', $1::bigint + 1 FROM patient RETURNING id, admitted_at
)
INSERT INTO reading_sets (encounter_id, seq, effective_at, recorded_at, layout, id, backfill, recorded_by, measures, canonical, sources, live)
SELECT id, n + 1, admitted_at + n * interval '1 s', admitted_at + n * interval '1 s', 1, gen_random_uuid(), false, 'test',
       'heart_rate spo2 respiratory_rate systolic_bp', '72 97 16 120', '{monitor}', '{true}'
FROM stay, generate_series(1, $1::bigint) n`

func TestAStayWithMoreRowsThanAreHeldAtOnceIsRebuiltWhole(t *testing.T) {
	t.Parallel()
	sets := rowsInHand/4 + 3*setsPerPage
	database := testenv.Database(t)
	_, err := database.Exec(t.Context(), longStay, sets)
	require.NoError(t, err)
	bucket, err := s3.Open(testenv.S3(t), testenv.UniqueName())
	require.NoError(t, err)
	lake := Lake{Bucket: bucket}

	done, err := Rebuild{Lake: lake, DB: database, Partitions: 6}.Run(t.Context())
	require.NoError(t, err)
	assert.Equal(t, Rebuilt{Checked: 4 * sets, Added: 4 * sets, Unaudited: 1}, done)

	keys, err := lake.keys(t.Context(), "")
	require.NoError(t, err)
	rows := 0
	for _, key := range keys {
		require.Regexp(t, "^tables/kind=observations/", key)
		require.NoError(t, lake.scan(t.Context(), Observations, key, func(Row) { rows++ }))
	}
	assert.Equal(t, 4*sets, rows)
}
