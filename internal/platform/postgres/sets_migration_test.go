package postgres_test

import (
	"os"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/chart"
	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

const lastReleased = 21

// The statements below write as format version 1 did.
const (
	admitStays = `
WITH born AS (INSERT INTO patients (id, mrn, authority, name, created_at)
              SELECT uuidv7(), 'SYNTHETIC-' || uuidv7(), '', '', now() FROM generate_series(1, $1::integer) RETURNING id)
INSERT INTO encounters (id, patient_id, visit, status, ward, bed, backfill, admitted_at, seq) SELECT uuidv7(), id, '', 'active', '5A', '', false, now(), 1 FROM born`

	// Every other set is plain. The rest have all that a set can, in part of its readings.
	chartSets = `
WITH moved AS (UPDATE encounters SET seq = seq + $1::integer RETURNING id, seq)
INSERT INTO observations (id, encounter_id, seq, measure, effective_at, number, code, comparator, reported_value, reported_unit,
                          source, flag, backfill, live, recorded_at, recorded_by)
SELECT uuidv7(), e.id, set.seq, m.measure, '2026-01-01Z'::timestamptz + set.seq * interval '1 minute', m.number, m.code,
       CASE WHEN odd THEN m.comparator ELSE '' END, CASE WHEN odd THEN m.reported ELSE coalesce(m.number::text, m.code) END,
       CASE WHEN odd OR m.measure = 'temperature' THEN m.unit ELSE '' END, CASE WHEN odd THEN m.source ELSE 'monitor' END,
       CASE WHEN odd THEN m.flag ELSE '' END, set.seq % 6 = 0, NOT odd OR m.source = 'manual', now(), 'synthetic nurse'
FROM moved e, LATERAL (SELECT seq, seq % 2 = 1 AS odd FROM generate_series(e.seq - $1::integer + 1, e.seq) seq) set, (VALUES
    ('heart_rate', 72, '', '', '72', '', 'monitor', ''), ('heart_rate', -4, '', '', '-4', '{"/min", ', 'manual', 'implausible'),
    ('respiratory_rate', 18, '', '>=', '>= 18', '', 'manual', ''), ('spo2', NULL, 'not_measurable', '', 'not measurable', '', 'monitor', ''),
    ('temperature', 37.50, '', '', '99.5', '[degF]', 'manual', ''), ('acvpu', NULL, 'A', '', 'NULL', '', 'manual', ''),
    ('lactate', 0.5, '', '<', '<.5', 'mmol/L', 'lab', 'day_only')
) m (measure, number, code, comparator, reported, unit, source, flag)`

	// The first reading in force of each stay is amended or withdrawn.
	endReadings = `
WITH moved AS (UPDATE encounters SET seq = seq + 1 RETURNING id, seq), ended AS (
    UPDATE observations o SET status = $1, ended_seq = e.seq, ended_at = now(), ended_by = 'synthetic doctor', end_reason = 'a "slip"'
    FROM moved e WHERE o.id = (SELECT x.id FROM observations x WHERE x.encounter_id = e.id AND x.status = 'current' ORDER BY x.seq, x.id LIMIT 1)
    RETURNING o.*
), revised AS (
    INSERT INTO chart_revisions SELECT encounter_id, ended_seq, effective_at, id FROM ended
)
INSERT INTO observations (id, encounter_id, seq, measure, effective_at, number, code, comparator, reported_value, reported_unit,
                          source, flag, backfill, live, recorded_at, recorded_by, replaces)
SELECT uuidv7(), encounter_id, ended_seq, measure, effective_at, 80, '', '', '80', '', 'manual', '', false, false, now(), 'synthetic doctor', id
FROM ended WHERE status = 'amended'`

	scoreStays = `
INSERT INTO scores SELECT id, 'news2', clock_timestamp(), 3, true,
    '{"name": "news2", "at": "2026-01-01T00:00:00Z", "total": 3, "complete": true, "missing": [], "note": "#1", "rule_version": "1", "parts": [{"name": "heart_rate", "points": 3,
      "readings": [{"id": "01900000-0000-7000-8000-000000000001", "measure": "heart_rate", "value": 140, "effective_at": "2026-01-01T00:00:00Z", "age_seconds": 0}]}]}'
FROM encounters`

	everyReading = `
SELECT to_jsonb(r)::text FROM (
    SELECT id, encounter_id, seq, measure, effective_at, number, code, comparator, reported_value, reported_unit, source, flag, backfill, live,
           recorded_at, recorded_by, replaces, status, ended_seq, ended_at, ended_by, end_reason FROM observations) r ORDER BY r.id`
)

func migrateUpTo(t testing.TB, database *postgres.DB, version int64) {
	provider, err := goose.NewProvider(goose.DialectPostgres, stdlib.OpenDBFromPool(database.Pool), os.DirFS("migrations"))
	require.NoError(t, err)
	_, err = provider.UpTo(t.Context(), version)
	require.NoError(t, err)
	require.NoError(t, provider.Close())
}

func run(t testing.TB, database *postgres.DB, sql string, args ...any) {
	t.Helper()
	_, err := database.Exec(t.Context(), sql, args...)
	require.NoError(t, err)
}

func column[Value any](t *testing.T, database *postgres.DB, sql string) []Value {
	rows, err := database.Query(t.Context(), sql)
	require.NoError(t, err)
	values, err := pgx.CollectRows(rows, pgx.RowTo[Value])
	require.NoError(t, err)
	return values
}

func TestReadingsChartedBeforeAndDuringTheCopyOpenWhole(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	database := testenv.Open(t, testenv.EmptyDatabaseURL(t))
	work := func() {
		run(t, database, admitStays, 2)
		run(t, database, chartSets, 6)
		run(t, database, endReadings, "amended")
		run(t, database, endReadings, "withdrawn")
		run(t, database, scoreStays)
	}
	migrateUpTo(t, database, lastReleased)
	work()
	_, err := database.MigrateAhead(ctx)
	require.NoError(t, err)
	work()
	before := column[string](t, database, everyReading)
	require.Len(t, before, 6*(6*7+1))

	_, err = database.Migrate(ctx)
	require.NoError(t, err)

	assert.Equal(t, before, column[string](t, database, everyReading))
	for _, id := range column[uuid.UUID](t, database, "SELECT id FROM observations") {
		row, err := chartdb.New(database).GetObservation(ctx, id)
		require.NoError(t, err)
		require.Equal(t, id, row.ID)
	}
	for _, id := range column[uuid.UUID](t, database, "SELECT id FROM observations WHERE status = 'amended'") {
		versions, err := chart.Versions(ctx, database, id)
		require.NoError(t, err)
		require.Len(t, versions, 2)
		assert.Equal(t, &id, versions[1].Replaces)
	}
	assert.Equal(t, []int{6}, column[int](t, database, `SELECT count(*) FROM explained_scores WHERE detail::text LIKE '%"value": 140%' AND particulars IS NULL`))
}

// BenchmarkUpgradeOfTenMillionReadings reports the copy, which the previous release can run beside, and the rest, which it cannot.
func BenchmarkUpgradeOfTenMillionReadings(b *testing.B) {
	const stays, setsEach = 1000, 1429
	for b.Loop() {
		database := testenv.Open(b, testenv.EmptyDatabaseURL(b))
		migrateUpTo(b, database, lastReleased)
		run(b, database, admitStays, stays)
		run(b, database, chartSets, setsEach)
		run(b, database, "VACUUM ANALYZE")

		started := time.Now()
		_, err := database.MigrateAhead(b.Context())
		require.NoError(b, err)
		b.ReportMetric(time.Since(started).Seconds(), "s-copying")

		var share float64
		const sizes = "SELECT pg_total_relation_size('reading_sets_first')::float / pg_total_relation_size('observations')"
		require.NoError(b, database.QueryRow(b.Context(), sizes).Scan(&share))
		b.ReportMetric(share, "size-of-copy")

		run(b, database, chartSets, 1)
		started = time.Now()
		_, err = database.Migrate(b.Context())
		require.NoError(b, err)
		b.ReportMetric(time.Since(started).Seconds(), "s-stopped")
	}
}
