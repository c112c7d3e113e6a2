package lake_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	writer "github.com/vigil-health/vigil/consumers/lake"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/consume"
	"github.com/vigil-health/vigil/internal/platform/kafka"
	"github.com/vigil-health/vigil/internal/projection/lake"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

const morningShard lake.Shard = "kind=observations/date=2026-03-14/hour-09-partition-0"

func (s *site) compact() lake.Compacted {
	done, err := s.Compact(s.t.Context(), morningShard)
	assert.NoError(s.t, err)
	return done
}

func TestCompactionKeepsZeroAndNullApart(t *testing.T) {
	s := newSite(t)
	zero := pulse(uuid.New(), morning, 0)
	refused := pulse(uuid.New(), morning, 0)
	refused.Observations[0].Value = clinical.Value{Code: clinical.Refused}
	refused.Observations[0].Replaces = new(uuid.New())
	s.stage(record(t, zero), record(t, refused))
	s.compact()

	rows := s.readings("tables/")
	require.Len(t, rows, 2)
	assert.Equal(t, lake.SetRows(zero)[0], rows[0])
	assert.Equal(t, lake.SetRows(refused)[0], rows[1])
	assert.Equal(t, new(0.0), rows[0].Value)
	assert.Nil(t, rows[1].Value)
}

func TestNoRowStandsTwiceWhateverWasReplayedOrCutShort(t *testing.T) {
	s := newSite(t)
	all := records(t, 6)
	s.stage(all[:3]...)
	s.stage(all[1:4]...)

	s.refuse(func(r *http.Request) bool { return r.Method == http.MethodPut })
	_, err := s.Compact(t.Context(), morningShard)
	require.Error(t, err)
	assert.Len(t, s.keys("incoming/"), 2, "nothing is deleted before the table has it")

	s.refuse(func(r *http.Request) bool { return r.Method == http.MethodDelete })
	_, err = s.Compact(t.Context(), morningShard)
	require.Error(t, err)
	assert.Len(t, s.readings("tables/"), 4)

	s.mend()
	s.stage(all...)
	assert.Equal(t, lake.Compacted{Files: 3, Rows: 2}, s.compact())
	assert.Len(t, s.readings("tables/"), 6)
	assert.Equal(t, []string{"tables/" + string(morningShard) + ".parquet"}, s.keys(""))
}

func TestACopyThatCameByAnotherPartitionStandsOnceWhenItIsRetried(t *testing.T) {
	s := newSite(t)
	database := testenv.Database(t)
	const partitions = 6
	original := records(t, 1)[0]
	original.Partition = kafka.PartitionOf(string(original.Key), partitions)
	_, err := database.Exec(t.Context(), "INSERT INTO group_places SELECT $1, $2, generate_series(0, $3 - 1), $4, 0, 0",
		lake.WriterGroup, original.Topic, partitions, uuid.New())
	require.NoError(t, err)
	s.stage(original)

	corrected := &consume.Record{Message: original.Message, Partition: (original.Partition + 1) % partitions}
	retries := writer.ByKey{DB: database, Next: writer.Group(s.Lake, 1000, time.Hour).Handler}
	_, err = retries.Handle(t.Context(), []*consume.Record{corrected})
	require.NoError(t, err)
	shards, err := s.Pending(t.Context(), "")
	require.NoError(t, err)
	assert.Len(t, shards, 1)
}

func TestOvertakenCompactionLosesNothing(t *testing.T) {
	s := newSite(t)
	// The first round races to create the table file, and the second to replace it.
	for round := 1; round <= 2; round++ {
		s.stage(records(t, 1)...)
		s.refuse(func(r *http.Request) bool {
			if r.Method == http.MethodPut {
				s.mend()
				s.stage(records(t, 1)...)
				s.compact()
			}
			return false
		})
		s.compact()
		assert.Len(t, s.readings("tables/"), 2*round)
	}
}

func TestDamagedFileIsNamedAndKept(t *testing.T) {
	s := newSite(t)
	damaged := "incoming/" + string(morningShard) + "." + uuid.Nil.String() + ".parquet"
	require.NoError(t, s.Bucket.Put(t.Context(), damaged, "", []byte("not Parquet")))
	s.stage(records(t, 2)...)

	_, err := s.Compact(t.Context(), morningShard)
	require.ErrorIs(t, err, lake.ErrUnreadable)
	assert.ErrorContains(t, err, damaged)
	assert.Equal(t, []string{damaged}, s.keys("incoming/"))
	assert.Len(t, s.readings("tables/"), 2)
}

func TestPendingGivesEachShardOnce(t *testing.T) {
	s := newSite(t)
	require.NoError(t, s.Bucket.Put(t.Context(), "incoming/notes.txt", "", []byte("someone else's")))
	s.stage(records(t, 1)...)
	s.stage(append(records(t, 1), record(t, pulse(uuid.New(), morning.Add(time.Hour), 72)))...)
	later := lake.Shard(strings.Replace(string(morningShard), "hour-09", "hour-10", 1))

	for after, want := range map[lake.Shard][]lake.Shard{"": {morningShard, later}, morningShard: {later}, later: nil} {
		got, err := s.Pending(t.Context(), after)
		require.NoError(t, err)
		assert.Equal(t, want, got, "after %q", after)
	}
}
