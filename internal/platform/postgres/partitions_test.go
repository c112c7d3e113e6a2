package postgres_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

var newYear = time.Date(2100, time.January, 1, 0, 0, 0, 0, time.UTC)

// partitionOfStay stores a score for a stay that began at a time, and says where it went.
func partitionOfStay(t *testing.T, database *postgres.DB, began time.Time) (name string) {
	t.Helper()
	insert := "INSERT INTO scores (encounter_id, name, at, complete) VALUES ($1, 'gcs', clock_timestamp(), false) RETURNING tableoid::regclass::text"
	require.NoError(t, database.QueryRow(t.Context(), insert, postgres.FirstIDAt(began)).Scan(&name))
	return name
}

func TestProcessesAddEachQuarterOnceAndAhead(t *testing.T) {
	t.Parallel()
	database := testenv.Database(t)
	var processes errgroup.Group
	for range 4 {
		processes.Go(func() error { return database.AddPartitions(t.Context(), newYear.Add(-time.Hour)) })
	}
	require.NoError(t, processes.Wait())

	assert.Equal(t, "scores_first", partitionOfStay(t, database, time.Now()))
	assert.Equal(t, "scores_2099_q4", partitionOfStay(t, database, newYear.Add(-time.Millisecond)))
	assert.Equal(t, "scores_2100_q1", partitionOfStay(t, database, newYear))
	assert.Equal(t, "scores_2100_q2", partitionOfStay(t, database, newYear.AddDate(0, 3, 0)))
	assert.Equal(t, "scores_default", partitionOfStay(t, database, newYear.AddDate(0, 6, 0)))
	partitions, err := postgres.Partitions(t.Context(), database)
	require.NoError(t, err)
	assert.Len(t, partitions, 2*4, "each table has its first, and three quarters")
}

func TestTheFirstPartitionIsNotOverlapped(t *testing.T) {
	t.Parallel()
	database := testenv.Database(t)
	require.NoError(t, database.AddPartitions(t.Context(), time.Now()))
	assert.Equal(t, "scores_first", partitionOfStay(t, database, time.Now()))
	assert.NotEqual(t, "scores_default", partitionOfStay(t, database, time.Now().AddDate(0, 4, 0)))
}

func TestAQuarterThatBeganWithoutAPartitionStaysInTheDefault(t *testing.T) {
	t.Parallel()
	database := testenv.Database(t)
	require.Equal(t, "scores_default", partitionOfStay(t, database, newYear))

	require.NoError(t, database.AddPartitions(t.Context(), newYear))

	assert.Equal(t, "scores_default", partitionOfStay(t, database, newYear.Add(time.Hour)))
	assert.Equal(t, "scores_2100_q2", partitionOfStay(t, database, newYear.AddDate(0, 3, 0)))
}

// Behind a change that waited for a backup, every reading would wait too.
func TestChangesToPartitionsGiveWayToALongQuery(t *testing.T) {
	t.Parallel()
	database := testenv.Database(t)
	backup, err := database.Begin(t.Context())
	require.NoError(t, err)
	_, err = backup.Exec(t.Context(), "LOCK scores IN ACCESS SHARE MODE")
	require.NoError(t, err)
	first := postgres.Partition{Table: "scores", Name: "scores_first"}

	assert.ErrorContains(t, database.DropPartition(t.Context(), first), "lock timeout")
	assert.ErrorContains(t, database.AddPartitions(t.Context(), newYear), "lock timeout")

	require.NoError(t, backup.Rollback(t.Context()))
	require.NoError(t, database.AddPartitions(t.Context(), newYear))
	assert.Equal(t, "scores_2100_q1", partitionOfStay(t, database, newYear))
}
