package upgrade_test

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/platform/s3"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/web/client"
)

// lakeRow has some of the columns that docs/lake.md gives.
type lakeRow struct {
	ID      uuid.UUID `parquet:"id,uuid"`
	Measure string    `parquet:"measure"`
	Status  string    `parquet:"status"`
}

// lakeRows reads the observations under folders of the lake, in sorted order.
func (s *site) lakeRows(folders ...string) (rows []string) {
	bucket, err := s3.Open(s.S3, "vigil-lake")
	require.NoError(s.t, err)
	for _, folder := range folders {
		keys, err := bucket.List(s.t.Context(), folder+"/kind=observations/", "", 10_000)
		require.NoError(s.t, err)
		for _, key := range keys {
			file, err := bucket.Get(s.t.Context(), key)
			require.NoError(s.t, err)
			read, err := parquet.Read[lakeRow](bytes.NewReader(file), int64(len(file)))
			require.NoError(s.t, err, key)
			for _, row := range read {
				rows = append(rows, fmt.Sprint(row.ID, " ", row.Measure, " ", row.Status))
			}
		}
	}
	slices.Sort(rows)
	return rows
}

// awaitLake waits until every chart has been staged or compacted, and returns the rows that the tables should then have.
func (s *site) awaitLake() (want []string) {
	for _, patient := range list[stay](s, "/encounters") {
		for _, charted := range s.history(patient) {
			want = append(want, fmt.Sprint(charted.ID, " ", charted.Measure, " current"))
			if charted.Status != "current" {
				want = append(want, fmt.Sprint(charted.ID, " ", charted.Measure, " ", charted.Status))
			}
		}
	}
	slices.Sort(want)
	testenv.Eventually(s.t, func() error {
		rows := slices.Compact(s.lakeRows("incoming", "tables"))
		return testenv.Unless(slices.Equal(want, rows), "the lake has %d rows, and the charts call for %d", len(rows), len(want))
	})
	return want
}

// lakeFiles leaves files both in the tables and staged.
func lakeFiles(s *site) func(*site) {
	s.awaitLake()
	s.run("lake", "compact")
	patient := s.admit("LAKE-1", "4B")
	s.record(patient, now(), fullSet(64)...)
	s.awaitLake()
	require.NotEmpty(s.t, s.lakeRows("tables"))
	require.NotEmpty(s.t, s.lakeRows("incoming"))

	return func(s *site) {
		s.record(patient, now(), fullSet(66)...)
		want := s.awaitLake()
		s.run("lake", "compact")
		assert.Equal(s.t, want, s.lakeRows("tables"), "each row once")
		s.run("lake", "rebuild")
		assert.Equal(s.t, want, s.lakeRows("tables"), "a rebuild doubles none")
	}
}

// awaitSearch waits until search finds exactly the readings that are in force.
func (s *site) awaitSearch() {
	s.t.Helper()
	for _, patient := range list[stay](s, "/encounters") {
		want := measuresByID(list[reading](s, patient.path()+"/observations"))
		testenv.Eventually(s.t, func() error {
			found, err := client.All[reading](s.t.Context(), s.admin(), "/search?kind=reading&encounter_id="+patient.ID)
			same := len(found) == len(want) && maps.Equal(want, measuresByID(found))
			return testenv.Unless(same, "search finds %v, not %v (%v)", found, want, err)
		})
	}
}

func measuresByID(readings []reading) map[string]string {
	measures := map[string]string{}
	for _, each := range readings {
		measures[each.ID] = each.Measure
	}
	return measures
}

func searchIndex(s *site) func(*site) {
	s.awaitSearch()

	return func(s *site) {
		s.awaitSearch()
		s.run("reindex")
		s.awaitSearch()
	}
}
