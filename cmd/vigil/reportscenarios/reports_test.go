package reportscenarios_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/vigil-health/vigil/internal/dev/demofacility"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"

	"github.com/vigil-health/vigil/internal/dev/footprint"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/s3"
	"github.com/vigil-health/vigil/internal/reporting/facility"
	"github.com/vigil-health/vigil/internal/reporting/payload"
	"github.com/vigil-health/vigil/internal/reporting/state"
	"github.com/vigil-health/vigil/internal/testkit/flowtest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
	"github.com/vigil-health/vigil/internal/web/reportapi"
)

// everyTen is what the demo server's ten stories add up to.
func everyTen(patients int) payload.Counts {
	tens := patients / 10
	return payload.Counts{Stays: 9 * tens, Ended: 9 * tens, CommunityOnset: 2 * tens, CommunityDeaths: tens, HospitalOnset: tens}
}

func TestAReportFromRequestToFiles(t *testing.T) {
	c := openClinic(startWard(t))
	var patients []string
	for i := range demofacility.Patient(10) {
		patients = append(patients, (c.patient + i).ID())
	}
	printed := c.Run("reports", "request", "--start=2020-01-01", "--end=2999-01-01", "--patient="+strings.Join(patients, ","))
	assert.Contains(t, printed, "Community onset  2, of which 1 died")
	report := c.awaitReport(uuid.MustParse(printed[:36]), state.Submitted)
	assert.Equal(t, everyTen(10), report.Counts)
	assert.Equal(t, map[state.Entry]int{state.EntrySubmitted: 9, state.NotReportable: 1}, report.Entries)
	assert.Equal(t, fmt.Sprintf("%s_cdc-ase-2018_20200101_%s/", c.ID, report.ID), report.Folder)
	assert.Contains(t, c.Send(auth.Nurse, "GET /reports/"+report.ID.String(), "").Body, "only 3 of the 4 qualifying antimicrobial days")
	assert.Contains(t, c.Send(auth.Operator, "GET /reports", "").Body, report.ID.String())

	submitted, err := s3.Open(c.Settings["S3"], c.Settings["SUBMISSION_BUCKET"])
	require.NoError(t, err)
	files, err := filepath.Glob(strings.TrimSpace(c.Run("reports", "fetch", report.ID.String(), "--to", t.TempDir())) + "/*")
	require.NoError(t, err)
	require.Len(t, files, 10)
	for _, file := range files {
		fetched, readErr := os.ReadFile(file)
		sent, getErr := submitted.Get(t.Context(), report.Folder+filepath.Base(file))
		require.NoError(t, errors.Join(readErr, getErr))
		assert.Equal(t, sent, fetched)
		assert.NotContains(t, string(sent), "OperationOutcome", "every file is valid")
	}

	c.SepsisMeasure.WithoutLactate = true
	c.Authentication.Secret = ""
	c.save()
	requests := c.requests.Load()
	again := wardtest.Call[reportapi.Report](c.Ward, auth.Physician, "POST /reports", reportapi.ReportRequest{Regenerate: report.ID, Bypass: true})
	assert.Equal(t, 1, c.awaitReport(again.ID, state.Built).Counts.CommunityOnset)
	assert.Equal(t, requests, c.requests.Load(), "stored data is evaluated again")
	_, err = submitted.Get(t.Context(), again.Folder+payload.ManifestName)
	assert.ErrorIs(t, err, s3.ErrNotFound)

	c.awaitAudit("without_lactate")
	shown := c.Send(auth.Admin, "GET /api/v1/facilities", "").Body + c.Send(auth.Admin, "GET /api/v1/facilities/"+c.ID+"/audit", "").Body + c.Vigil.Stderr.String()
	assert.NotContains(t, shown, c.server.Secret)
	assert.Zero(t, c.Count(fmt.Sprintf("SELECT count(*) FROM facilities WHERE position('%s' IN sealed_secret || convert_to(settings::text, 'UTF8')) > 0", c.server.Secret)))
	moved := fmt.Sprintf(`{"id": %q, "name": "n", "time_zone": "UTC", "fhir": {"base_url": "http://127.0.0.1:1"}, "authentication": {"scheme": "oauth", "client_id": "vigil"}}`, c.ID)
	assert.Contains(t, c.Send(auth.Admin, "PUT /api/v1/facilities/"+c.ID, moved).Body, "authentication.secret", "a secret does not follow a new address")
}

func followsTheCensus(c *clinic) {
	t := c.T
	c.DischargeLag = "PT1S"
	c.TimeZone = "America/New_York"
	c.Measures.Weekly = []string{facility.DefaultMeasure}
	reports := c.scheduleOf(false)
	testenv.Eventually(t, func() error {
		schedule, err := reports.Describe(t.Context())
		return testenv.Unless(err == nil && schedule.Info.NextActionTimes[0].In(c.Zone()).Hour() <= 1, "it does not fire at the facility's midnight: %v", err)
	})
	leaves := c.patient.ID()
	stays := (c.patient + 3).ID()
	c.lists([]string{leaves, stays})
	c.lists([]string{stays})
	c.lists([]string{leaves}, with("AcquiredAt", `"2020-01-01T00:00:00Z"`))
	c.awaitRows(1, "census_stays", "discharged_at IS NOT NULL")
	report := c.awaitReport(c.schedule(c.today(3*time.Second)), state.Submitted)
	assert.Equal(t, payload.Counts{Stays: 2, Ended: 2, CommunityOnset: 1, HospitalOnset: 1}, report.Counts)
	assert.Equal(t, 2, c.rows("census_stays", ""), "an older snapshot is ignored")

	c.awaitReport(c.schedule(c.today(time.Hour)), state.Open)
	c.lists(nil)
	c.awaitRows(1, "report_work", "event = 'Discharge' AND stage = 'done' AND patient_id = '"+stays+"'")
	c.trigger(true)
	const ownCensus = "patient_id = '' AND report_id IS NULL"
	c.awaitRows(1, "report_work", ownCensus+" AND stage = 'done'")

	temporal := c.Temporal()
	workflows := map[string]string{}
	for kind, id := range map[flow.ReportWorkflow]uuid.UUID{
		flow.QualityReportWorkflow: report.ID,
		flow.ReportPatientWorkflow: c.work("event = 'Discharge' AND patient_id = '" + stays + "'"),
		flow.CensusWorkflow:        c.work(ownCensus),
		flow.DischargeLagWorkflow:  c.work("phase = 'Census' AND patient_id = '" + stays + "'"),
	} {
		workflows[string(kind)] = flow.ReportJob{Workflow: kind, ID: id}.WorkflowID()
	}
	census, err := temporal.ScheduleClient().GetHandle(t.Context(), flow.ReportTick{FacilityID: c.ID, Census: true}.ScheduleID()).Describe(c.T.Context())
	require.NoError(t, err)
	require.Len(t, census.Info.RecentActions, 1)
	workflows[flow.ReportTickWorkflow] = census.Info.RecentActions[0].StartWorkflowResult.WorkflowID
	for kind, id := range workflows {
		c.awaitRun(id, enums.WORKFLOW_EXECUTION_STATUS_COMPLETED)
		flowtest.Record(t, temporal, id, "reporting", kind)
		assert.NotContains(t, flowtest.History(t, temporal, id, "").String(), "synthetic-")
	}
}

// troubledRun is a report from a server that throttles, expires tokens and drops connections, with the worker killed midway.
type troubledRun struct {
	took, slowestPage time.Duration
	peakBytes         uint64
	pages             int
}

func runTroubled(t testing.TB, patients int, settings wardtest.Settings) (run troubledRun) {
	c := openClinic(startWard(t, wardtest.With(settings), wardtest.With(wardtest.Settings{"ROLES": "api,relay,consumers,pager"})))
	c.FHIR.ConcurrentRequests = 2
	c.server.TokensLast = 2 * time.Second
	c.save()
	var inFlight, mostInFlight, asked atomic.Int64
	c.intercept.Store(new(interceptor(func(w http.ResponseWriter, r *http.Request) bool {
		mostInFlight.Store(max(mostInFlight.Load(), inFlight.Add(1)))
		defer inFlight.Add(-1)
		switch number := asked.Add(1); {
		case number%int64(2*patients) == 30:
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
		case number%101 == 50:
			fmt.Fprint(w, `{"resourceType": "Bund`)
			_ = http.NewResponseController(w).Flush()
			panic(http.ErrAbortHandler)
		default:
			c.server.ServeHTTP(w, r)
		}
		return true
	})))
	worker := c.Serve(wardtest.Settings{"ROLES": "worker"})
	started := time.Now()
	id, killed := c.ask(patients-1), false
	for progress, last := 0, -1; progress <= patients; last = progress {
		if progress < patients {
			bed := c.Admit("4B-" + testenv.UniqueName())
			sent := time.Now()
			bed.Record(wardtest.Pulse(150))
			c.Pager("nurse in charge").Expect(bed)
			run.slowestPage = max(run.slowestPage, time.Since(sent))
			run.pages++
			bed.Acknowledge()
		}
		testenv.Eventually(t, func() error {
			report := wardtest.Get[reportapi.Report](c.Ward, "/reports/"+id.String())
			progress = report.Entries[state.EntrySubmitted] + report.Entries[state.NotReportable]
			if report.Status == state.Submitted {
				progress++
			}
			return testenv.Unless(progress > min(last+patients/20, patients), "the report is stuck: %+v", report)
		})
		run.peakBytes = max(run.peakBytes, footprint.Of(worker.PID()).PeakBytes)
		if !killed && progress >= patients/2 {
			worker.Kill()
			worker = c.Serve(wardtest.Settings{"ROLES": "worker"})
			killed = true
		}
	}
	run.took = time.Since(started)
	assert.Equal(t, everyTen(patients), c.awaitReport(id, state.Submitted).Counts)
	assert.Positive(t, c.rows("acquisition_log", "throttled_ms > 0"))
	assert.Positive(t, c.Count("SELECT count(*) FROM cases WHERE status = 'resolved'"))
	assert.LessOrEqual(t, mostInFlight.Load(), int64(c.FHIR.ConcurrentRequests))
	return run
}

func TestATroubledReportCountsAsACleanOneDoes(t *testing.T) {
	t.Parallel()
	runTroubled(t, 30, nil)
}

func BenchmarkTroubledReport(b *testing.B) {
	for _, patients := range []int{100, 1000} {
		b.Run(fmt.Sprint(patients), func(b *testing.B) {
			for b.Loop() {
				run := runTroubled(b, patients, wardtest.Settings{"RETRY_SCHEDULE": "1s,2s,4s"})
				b.ReportMetric(run.took.Seconds(), "s")
				b.ReportMetric(float64(run.peakBytes>>20), "worker-peak-MB")
				b.ReportMetric(run.slowestPage.Seconds(), "slowest-page-s")
				b.ReportMetric(float64(run.pages), "pages")
			}
		})
	}
}
