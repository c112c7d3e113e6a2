package scenarios_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/projection/lake"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
	"github.com/vigil-health/vigil/internal/web/api"
)

// rebuildable is every column that a rebuild gives back exactly.
const rebuildable = `SELECT * EXCLUDE (event_id) FROM observations ORDER BY id, seq;
SELECT * EXCLUDE (event_id) FROM alerts ORDER BY id, version;
SELECT * EXCLUDE (event_id, recorded_at, date) FROM encounters ORDER BY id, seq;
FROM 'tables/kind=scores/*/*.parquet' ORDER BY ALL;
FROM 'tables/kind=pages/*/*.parquet' ORDER BY ALL;`

func (l *lakeReader) rows(sql string) string {
	l.t.Helper()
	rows, err := l.query(sql)
	require.NoError(l.t, err, rows)
	return rows
}

// take removes the table files, and returns them.
func (l *lakeReader) take() map[string][]byte {
	files := map[string][]byte{}
	for _, key := range l.keys("tables/") {
		content, err := l.bucket.Get(l.t.Context(), key)
		require.NoError(l.t, err)
		require.NoError(l.t, l.bucket.Delete(l.t.Context(), key))
		files[key] = content
	}
	return files
}

func (l *lakeReader) compact() {
	stored := lake.Lake{Bucket: l.bucket}
	shards, err := stored.Pending(l.t.Context(), "")
	require.NoError(l.t, err)
	for _, shard := range shards {
		_, err := stored.Compact(l.t.Context(), shard)
		require.NoError(l.t, err)
	}
}

func liveThroughStays(ward *wardtest.Ward) {
	for _, name := range []string{"4B-12", "4B-13"} {
		bed := ward.Admit(name)
		bed.Record(wardtest.Pulse(150), wardtest.SpO2(97), wardtest.RespRate(16))
		ward.Pager("nurse in charge").Expect(bed)
		bed.Acknowledge()
		wardtest.Call[api.Encounter](ward, auth.Nurse, "POST "+bed.Path+"/transfer", map[string]string{"ward": "5A", "bed": name})
		for _, reading := range wardtest.All[events.Observation](ward, bed.Path+"/observations") {
			switch path := "POST /observations/" + reading.ID.String(); reading.Measure {
			case clinical.RespiratoryRate:
				wardtest.Call[events.Observation](ward, auth.Nurse, path+"/amend", map[string]string{"value": "18", "reason": "misread"})
			case clinical.SpO2:
				wardtest.Call[events.Observation](ward, auth.Nurse, path+"/withdraw", api.Reason{Reason: "wrong patient"})
			}
		}
		bed.Record(wardtest.FullSet(wardtest.Pulse(150))...)
		bed.AwaitScoring()
		bed.Discharge()
		bed.AwaitScoring()
	}
}

func TestLakeIsRebuiltFromPostgres(t *testing.T) {
	t.Parallel()
	reader := newLakeReader(t, testenv.S3(t))
	ward := wardtest.Start(t, reader.settings())
	liveThroughStays(ward)
	ward.IgnorePages(func(pager.Page) bool { return true })
	testenv.Eventually(t, func() error {
		behind := ward.Count("SELECT count(*) FROM outbox") + ward.Count("SELECT count(*) FROM group_places WHERE consumer_group = 'data-lake-writer' AND next_offset < end_offset")
		published := ward.Count("SELECT coalesce(sum(next_offset), 0) FROM group_places WHERE consumer_group = 'data-lake-writer' AND topic LIKE 'alert%'")
		changes := ward.Count("SELECT count(*) FROM alert_history WHERE kind <> 'acknowledged'")
		return testenv.Unless(behind == 0 && published == changes, "the writer is behind")
	})
	reader.compact()
	reader.await("SELECT count(*) FROM encounters", "6")
	ward.Vigil.Stop()
	_, err := lake.Export{Lake: lake.Lake{Bucket: reader.bucket}, DB: ward.DB}.Run(t.Context())
	require.NoError(t, err)
	reader.compact()
	want := reader.rows(rebuildable)
	// The command is not told the topics' partition count.
	delete(ward.Settings, "KAFKA_PARTITIONS")
	assert.Contains(t, ward.Run("lake", "rebuild"), "added 0 ")

	originals := reader.take()
	assert.Contains(t, ward.Run("lake", "rebuild", "--since", "2999-01-01"), "Checked 0 rows")
	assert.Contains(t, ward.Run("lake", "rebuild"), fmt.Sprintf("added %d ", strings.Count(want, "\n")+1))
	assert.Equal(t, want, reader.rows(rebuildable))
	assert.Empty(t, reader.keys("rebuilding/"))

	// The events themselves arrive after all.
	for key, content := range originals {
		require.NoError(t, reader.bucket.Put(t.Context(), strings.NewReplacer("tables/", "incoming/", ".parquet", ".0.parquet").Replace(key), "", content))
	}
	reader.compact()
	assert.Equal(t, want, reader.rows(rebuildable))

	// The rows came by other partitions, beside those of a stay that Postgres has since removed.
	reader.take()
	for key, content := range originals {
		require.NoError(t, reader.bucket.Put(t.Context(), strings.Replace(key, "partition-", "partition-1", 1), "", content))
	}
	removed := lake.Encounter{EventID: uuid.New(), ID: uuid.New(), RecordedAt: postgres.Now(), Ward: "closed"}
	require.NoError(t, lake.Lake{Bucket: reader.bucket}.Stage(t.Context(), lake.ShardOf(removed, removed.RecordedAt, 0), []lake.Row{removed}))
	reader.compact()
	want = reader.rows(rebuildable)
	require.Contains(t, want, removed.ID.String())
	assert.Contains(t, ward.Run("lake", "rebuild"), "added 0 ")
	assert.Equal(t, want, reader.rows(rebuildable))
}
