package lake

import (
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/s3"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

const noteErasure = `WITH erasure AS (
    INSERT INTO erasures (id, patient_id, requested_at, requested_by, reason, known_since, recheck_at, has_search, has_buckets)
    VALUES ($1, $1, now(), '', '', now(), now(), false, true)
)
INSERT INTO erased_ids VALUES ($1, $1, 'stay')`

func TestNeitherACompactionUnderWayNorAReplayBringsAnErasedStayBack(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	database := testenv.Database(t)
	lake := newLake(t, database)
	now := postgres.Now()
	reading := func(stay uuid.UUID) []Row {
		return []Row{Observation{EventID: uuid.New(), ID: uuid.New(), EncounterID: stay}}
	}
	erasedStay, otherStay := uuid.New(), uuid.New()
	racing, settled := ShardOf(Observation{}, now, 0), ShardOf(Observation{}, now, 1)
	require.NoError(t, lake.Stage(ctx, racing, reading(otherStay)))
	require.NoError(t, lake.Stage(ctx, settled, reading(erasedStay)))
	compactAll(t, lake)
	require.NoError(t, lake.Stage(ctx, racing, reading(erasedStay)))
	require.NoError(t, lake.put(ctx, rebuilding, racing, reading(erasedStay)))

	// This compaction has read everything, and has only to write. The table that it read has none of the stay's rows.
	table, version, err := lake.open(ctx, Observations, racing.tableKey())
	require.NoError(t, err)
	staged, err := lake.keys(ctx, incoming)
	require.NoError(t, err)
	require.NoError(t, lake.mergeObject(ctx, table, staged[0]))

	_, err = database.Exec(ctx, noteErasure, erasedStay)
	require.NoError(t, err)
	require.NoError(t, lake.EraseStaged(ctx))
	dropped, err := lake.EraseDay(ctx, now)
	require.NoError(t, err)
	assert.Equal(t, 1, dropped)

	require.ErrorIs(t, lake.replace(ctx, racing.tableKey(), version, table), s3.ErrChanged)
	require.NoError(t, lake.Stage(ctx, racing, reading(erasedStay)))
	left := rowsUnder[Observation](t, lake, tables)
	require.Len(t, left, 1)
	assert.Equal(t, otherStay, left[0].EncounterID)
	assert.Empty(t, rowsUnder[Observation](t, lake, incoming))
	assert.Empty(t, rowsUnder[Observation](t, lake, rebuilding))
}
