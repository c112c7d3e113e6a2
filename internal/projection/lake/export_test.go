package lake

import (
	"bytes"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/s3"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

func newLake(t testing.TB, database *postgres.DB) Lake {
	bucket, err := s3.Open(testenv.S3(t), testenv.UniqueName())
	require.NoError(t, err)
	return Lake{Bucket: bucket, Erasures: database}
}

func compactAll(t testing.TB, lake Lake) (added int) {
	shards, err := lake.Pending(t.Context(), "")
	require.NoError(t, err)
	for _, shard := range shards {
		done, err := lake.Compact(t.Context(), shard)
		require.NoError(t, err)
		added += done.Rows
	}
	return added
}

func exportAll(t testing.TB, lake Lake, database *postgres.DB) (added int) {
	_, err := Export{Lake: lake, DB: database, Partitions: 6}.Run(t.Context())
	require.NoError(t, err)
	return compactAll(t, lake)
}

func rowsUnder[R Row](t *testing.T, lake Lake, folder string) (rows []R) {
	var none R
	keys, err := lake.keys(t.Context(), folder+none.kind().folder())
	require.NoError(t, err)
	for _, key := range keys {
		require.NoError(t, lake.scan(t.Context(), none.kind(), key, func(row Row) { rows = append(rows, row.(R)) }))
	}
	return rows
}

// totalsInForce reads the tables as the documented view does, and gives the totals by minute of the stay.
func totalsInForce(t *testing.T, lake Lake, start time.Time, name clinical.ScoreName) map[float64]int {
	latest := map[float64]Score{}
	for _, row := range rowsUnder[Score](t, lake, tables) {
		minute := row.EffectiveAt.Sub(start).Minutes()
		if row.Name == name && row.RecordedAt.After(latest[minute].RecordedAt) {
			latest[minute] = row
		}
	}
	totals := map[float64]int{}
	for minute, row := range latest {
		if !row.Removed {
			totals[minute] = *row.Total
		}
	}
	return totals
}

const ownScore = `
scores:
  pulse_score:
    parts:
      heart_rate: [[0, 0], [111, 2]]
    levels: [{from: 0, name: low}]
`

func TestScoresFollowCorrectionsAndStandOnce(t *testing.T) {
	t.Parallel()
	h := scoringtest.Open(t)
	h.Apply(ownScore)
	lake := newLake(t, h.DB)
	stay := h.Admit("4B")
	first := stay.Record("heart_rate=135")
	second := stay.Record("10h heart_rate=115")
	exportAll(t, lake, h.DB)
	assert.Equal(t, map[float64]int{0: 3, 600: 2}, totalsInForce(t, lake, h.Start, "news2"))
	assert.Equal(t, map[float64]int{0: 2, 600: 2}, totalsInForce(t, lake, h.Start, "pulse_score"))
	for _, row := range rowsUnder[Score](t, lake, tables) {
		assert.Equal(t, "4B", row.Ward)
		assert.Equal(t, h.Policy.Current().Version(), row.PolicyVersion)
	}

	stay.Amend(first, "70")
	stay.Withdraw(second)
	stay.Score()
	exportAll(t, lake, h.DB)
	assert.Equal(t, map[float64]int{0: 0}, totalsInForce(t, lake, h.Start, "news2"))

	stay.Record("10h heart_rate=95")
	exportAll(t, lake, h.DB)
	assert.Equal(t, map[float64]int{0: 0, 600: 1}, totalsInForce(t, lake, h.Start, "news2"))

	_, err := h.DB.Exec(t.Context(), "UPDATE lake_export SET staged_until = now() - interval '3 hours'")
	require.NoError(t, err)
	assert.Zero(t, exportAll(t, lake, h.DB), "an export that is repeated")

	exported := rowsUnder[Score](t, lake, tables)
	fresh := newLake(t, h.DB)
	for _, rebuilt := range []Lake{lake, fresh} {
		_, err = Rebuild{Lake: rebuilt, DB: h.DB, Partitions: 6}.Run(t.Context())
		require.NoError(t, err)
	}
	assert.Equal(t, exported, rowsUnder[Score](t, lake, tables))
	assert.Equal(t, map[float64]int{0: 0, 600: 1}, totalsInForce(t, fresh, h.Start, "news2"))
}

// manyScores are for $2 stays, each of which has had five scores $1 times.
const manyScores = `WITH shape AS (
    INSERT INTO score_shapes VALUES (1, '{"risk": "low", "rule_version": "2", "policy_version": 1}')
), stays AS MATERIALIZED (
    SELECT gen_random_uuid() AS id FROM generate_series(1, $2::integer)
), saved AS (
    INSERT INTO scores (encounter_id, name, at, total, complete, shape, particulars, updated_at)
    SELECT id, name, '2026-03-14Z'::timestamptz + n * interval '1 minute', n % 7, true, 1, '', now() - n * interval '1 microsecond'
    FROM generate_series(1, $1::integer) n, stays, unnest('{news2,qsofa,sofa,gcs,mews}'::text[]) name RETURNING *
), listed AS (
    INSERT INTO score_changes SELECT date_bin('100 microseconds', updated_at, 'epoch'), name, array_agg(encounter_id), array_agg(at) FROM saved GROUP BY updated_at, name
)
UPDATE lake_export SET staged_until = now() - interval '1 second'`

func TestMoreScoresThanOnePageAreAllExported(t *testing.T) {
	t.Parallel()
	database := testenv.Database(t)
	_, err := database.Exec(t.Context(), manyScores, scoresPerPage+1, 1)
	require.NoError(t, err)
	assert.Equal(t, 5*(scoresPerPage+1), exportAll(t, newLake(t, database), database))
}

func BenchmarkExportOfScores(b *testing.B) {
	const sets, stays = 100, 600
	database := testenv.Database(b)
	_, err := database.Exec(b.Context(), manyScores, sets, stays)
	require.NoError(b, err)
	_, err = database.Exec(b.Context(), "ANALYZE")
	require.NoError(b, err)
	for b.Loop() {
		_, err := database.Exec(b.Context(), "UPDATE lake_export SET staged_until = now() - interval '30 minutes'")
		require.NoError(b, err)
		require.Equal(b, 5*sets*stays, exportAll(b, newLake(b, database), database))
	}
	b.ReportMetric(float64(b.N*5*sets*stays)/b.Elapsed().Seconds(), "scores/s")
}

func TestAFileFromBeforeAColumnWasAddedIsCompacted(t *testing.T) {
	t.Parallel()
	type firstAlert struct {
		EventID uuid.UUID  `parquet:"event_id,uuid"`
		ID      uuid.UUID  `parquet:"id,uuid"`
		Version int64      `parquet:"version"`
		EndedAt *time.Time `parquet:"ended_at,timestamp(microsecond)"`
	}
	lake := Lake{Bucket: newLake(t, nil).Bucket}
	old := firstAlert{EventID: uuid.New(), ID: uuid.New(), Version: 1, EndedAt: new(postgres.Now())}
	later := Alert{EventID: uuid.New(), ID: old.ID, Version: 2, PolicyVersion: 7}
	shard := ShardOf(later, postgres.Now(), 0)
	var content bytes.Buffer
	require.NoError(t, parquet.Write(&content, []firstAlert{old}))
	require.NoError(t, lake.Bucket.Put(t.Context(), shard.tableKey(), contentType, content.Bytes()))
	require.NoError(t, lake.Stage(t.Context(), shard, []Row{later}))
	compactAll(t, lake)

	rows := rowsUnder[Alert](t, lake, tables)
	require.Len(t, rows, 2)
	assert.True(t, old.EndedAt.Equal(*rows[0].EndedAt))
	assert.Equal(t, []clinical.PolicyVersion{0, 7}, []clinical.PolicyVersion{rows[0].PolicyVersion, rows[1].PolicyVersion})
}
