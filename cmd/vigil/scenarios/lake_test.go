package scenarios_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/care"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/s3"
	"github.com/vigil-health/vigil/internal/testkit/flowtest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
	"github.com/vigil-health/vigil/internal/web/api"
)

// lakeReader reads a ward's lake with DuckDB, through the views that docs/lake.md gives.
type lakeReader struct {
	t      *testing.T
	bucket *s3.Bucket
	server string
	name   string
	duckdb string
	// documented are the page's SQL examples, but for the first, which connects to S3.
	documented []string
}

func newLakeReader(t *testing.T, server string) *lakeReader {
	l := &lakeReader{t: t, server: server, name: testenv.UniqueName()}
	page, err := os.ReadFile("../../../docs/lake.md")
	require.NoError(t, err)
	for _, block := range regexp.MustCompile("(?s)```sql\n(.*?)```").FindAllStringSubmatch(string(page), -1)[1:] {
		l.documented = append(l.documented, strings.ReplaceAll(block[1], "s3://vigil-lake/", ""))
	}
	l.bucket, err = s3.Open(server, l.name)
	require.NoError(t, err)
	l.duckdb, err = testenv.OwnStack(t).Program(t.Context(), "duckdb")
	require.NoError(t, err)
	return l
}

func (l *lakeReader) settings() wardtest.Option {
	return wardtest.With(wardtest.Settings{"S3": l.server, "LAKE_BUCKET": l.name, "LAKE_FLUSH_AFTER": "200ms"})
}

func (l *lakeReader) keys(prefix string) []string {
	keys, err := l.bucket.List(l.t.Context(), prefix, "", 10_000)
	require.NoError(l.t, err)
	return keys
}

// query reads a copy of tables/, because DuckDB would download its S3 extension.
func (l *lakeReader) query(sql string) (string, error) {
	dir := l.t.TempDir()
	for _, key := range l.keys("tables/") {
		content, err := l.bucket.Get(l.t.Context(), key)
		path := filepath.Join(dir, key)
		require.NoError(l.t, errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, content, 0o600)))
	}
	command := exec.CommandContext(l.t.Context(), l.duckdb, "-csv", "-noheader", "-c", l.documented[0]+l.documented[1]+sql)
	command.Dir = dir
	output, err := command.CombinedOutput()
	return strings.TrimSpace(string(output)), err
}

func (l *lakeReader) await(sql, want string) {
	l.t.Helper()
	testenv.Eventually(l.t, func() error {
		got, err := l.query(sql)
		return errors.Join(err, testenv.Unless(got == want, "%s gives %q, not %q", sql, got, want))
	})
}

func TestLakeFollowsCorrectionsOnItsScheduleAndOnDemand(t *testing.T) {
	t.Parallel()
	lake := newLakeReader(t, testenv.S3(t))
	ward := wardtest.Start(t, lake.settings(), wardtest.With(wardtest.Settings{"LAKE_COMPACT_EVERY": "2s"}))
	bed := ward.Admit("4B-12")
	bed.Record(wardtest.Pulse(72), wardtest.SpO2(97), wardtest.RespRate(16))
	for _, reading := range wardtest.All[events.Observation](ward, bed.Path+"/observations") {
		switch path := "POST /observations/" + reading.ID.String(); reading.Measure {
		case clinical.HeartRate:
			wardtest.Call[events.Observation](ward, auth.Nurse, path+"/amend", map[string]string{"value": "78", "reason": "misread"})
		case clinical.SpO2:
			wardtest.Call[events.Observation](ward, auth.Nurse, path+"/withdraw", api.Reason{Reason: "wrong patient"})
		}
	}
	wardtest.Call[events.Alert](ward, auth.Nurse, "POST "+bed.Path+"/concerns", api.Reason{Reason: bed.Patient.Name + " looks grey"})
	ward.Pager("nurse in charge").Expect(bed)
	bed.Acknowledge()
	wardtest.Call[care.Bundle](ward, auth.Physician, "POST "+bed.Path+"/sepsis-bundles", struct{}{})
	bed.Discharge()

	lake.await("SELECT measure, value FROM current_observations ORDER BY measure", "heart_rate,78.0\nrespiratory_rate,16.0")
	lake.await("SELECT change FROM encounters ORDER BY seq", "admitted\ndischarged")
	lake.await("SELECT status, ended_at IS NULL FROM alerts WHERE rule = 'staff_concern' ORDER BY version", "open,true\nresolved,false")
	lake.await("SELECT DISTINCT typeof(id), typeof(replaces), typeof(effective_at), typeof(date) FROM observations", "UUID,UUID,TIMESTAMP WITH TIME ZONE,DATE")
	later := strings.Join(lake.documented[4:], "")
	lake.await(lake.documented[4]+"SELECT status, len(elements) > 0 FROM current_bundles", "discharged,true")
	lake.await(lake.documented[4]+"SELECT ward, rule, policy_version, status, answered_at > requested_at FROM page_requests", "4B,staff_concern,1,delivered,true")
	lake.await(lake.documented[4]+"SELECT ward, total, complete, policy_version FROM current_scores WHERE name = 'news2'", "4B,0,false,1")
	everything, err := lake.query(strings.Join(lake.documented[2:4], "") + later + "FROM observations; FROM alerts; FROM encounters; FROM scores; FROM pages; FROM bundles;")
	require.NoError(t, err, everything)
	assert.Contains(t, everything, bed.ID.String())
	assert.NotContains(t, everything, bed.Patient.Name)
	assert.NotContains(t, everything, bed.Patient.MRN)

	ward.Vigil.Stop()
	ward.Serve(wardtest.Settings{"LAKE_COMPACT_EVERY": "1h"})
	temporal := ward.Temporal()
	testenv.Eventually(t, func() error {
		schedule, err := temporal.ScheduleClient().GetHandle(t.Context(), flow.CompactionSchedule).Describe(t.Context())
		return testenv.Unless(err == nil && schedule.Schedule.Spec.Intervals[0].Every == time.Hour, "the schedule is unchanged (%v)", err)
	})
	// Rows that the tables already have are staged again, as after a replay.
	staged := lake.keys("tables/kind=observations/")[0]
	content, err := lake.bucket.Get(t.Context(), staged)
	require.NoError(t, err)
	require.NoError(t, lake.bucket.Put(t.Context(), strings.NewReplacer("tables/", "incoming/", ".parquet", ".0.parquet").Replace(staged), "", content))
	compact := ward.Command("lake", "compact")
	require.Zero(t, compact.Wait(), compact.Stderr.String())
	assert.Contains(t, compact.Stdout.String(), "added 0 rows")
	assert.Empty(t, lake.keys("incoming/"))
	lake.await("SELECT count(*) FROM observations", "6")
	words := strings.Fields(compact.Stderr.String())
	flowtest.Record(t, temporal, words[len(words)-1], "lake", "compaction")
}
