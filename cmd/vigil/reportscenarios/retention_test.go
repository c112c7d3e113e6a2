package reportscenarios_test

import (
	"fmt"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/reporting"
	"github.com/vigil-health/vigil/internal/reporting/state"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
	"github.com/vigil-health/vigil/internal/web/reportapi"
)

func isPruned(c *clinic) {
	t := c.T
	report := c.awaitReport(c.ask(0), state.Submitted)
	require.Equal(t, 1, report.Counts.CommunityOnset)
	resources := func() int {
		return c.Count(fmt.Sprintf("SELECT count(*) FROM report_resources r JOIN report_work w ON w.id = r.work_id WHERE w.report_id = '%s'", report.ID))
	}
	path := "GET /api/v1/reports/" + report.ID.String()
	shown := func() string {
		return c.Send(auth.Admin, path, "").Body + c.Send(auth.Admin, path+"/entries", "").Body +
			c.Send(auth.Admin, path+"/files/patient-"+c.patient.ID()+".ndjson", "").Body
	}
	before := shown()
	require.Contains(t, before, "MeasureReport")

	_, err := reporting.PruneFinishedBefore(t.Context(), c.DB, time.Now().Add(-time.Hour))
	require.NoError(t, err)
	require.Positive(t, resources(), "it is too recent")

	c.exec("UPDATE reports SET changed_at = changed_at - interval '2 hours' WHERE id = '%s'", report.ID)
	c.exec(`INSERT INTO reports (id, facility_id, frequency, measures, starts_at, ends_at, regenerates, bypass, by_census, request_hash, status, folder, created_at, changed_at)
		SELECT gen_random_uuid(), facility_id, frequency, measures, starts_at, ends_at, id, true, false, '', 'requested', '', now(), now() FROM reports WHERE id = '%s'`, report.ID)
	_, err = reporting.PruneFinishedBefore(t.Context(), c.DB, time.Now().Add(-time.Hour))
	require.NoError(t, err)
	require.Positive(t, resources(), "it is being regenerated")

	c.exec("UPDATE reports SET status = 'abandoned' WHERE regenerates = '%s'", report.ID)
	_, err = reporting.PruneFinishedBefore(t.Context(), c.DB, time.Now().Add(-time.Hour))
	require.NoError(t, err)
	assert.Zero(t, resources())
	assert.Equal(t, before, shown())

	requests := c.requests.Load()
	again := wardtest.Call[reportapi.Report](c.Ward, auth.Physician, "POST /reports", reportapi.ReportRequest{Regenerate: report.ID, Bypass: true})
	assert.Equal(t, report.Counts, c.awaitReport(again.ID, state.Built).Counts)
	assert.Greater(t, c.requests.Load(), requests)
}
