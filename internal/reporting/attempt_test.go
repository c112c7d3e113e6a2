package reporting_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/s3"
	"github.com/vigil-health/vigil/internal/recovery"
	"github.com/vigil-health/vigil/internal/reporting"
	"github.com/vigil-health/vigil/internal/reporting/facility"
	"github.com/vigil-health/vigil/internal/reporting/fhirclient"
	"github.com/vigil-health/vigil/internal/reporting/reportingdb"
	"github.com/vigil-health/vigil/internal/reporting/state"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// site is a pipeline with one facility, and no workflows.
type site struct {
	*reporting.Pipeline
	t           *testing.T
	settings    facility.Facility
	storeIsDown atomic.Bool
}

func newSite(t *testing.T, fhirServer http.HandlerFunc) *site {
	s := &site{t: t}
	store := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Query().Has("location"):
			fmt.Fprint(w, "<LocationConstraint/>")
		case s.storeIsDown.Load():
			w.WriteHeader(http.StatusInsufficientStorage)
		}
	}))
	t.Cleanup(store.Close)
	files, err := s3.Open(strings.Replace(store.URL, "://", "://key:secret@", 1), "reports")
	require.NoError(t, err)
	server := httptest.NewServer(fhirServer)
	t.Cleanup(server.Close)
	db := testenv.Database(t)
	s.Pipeline = &reporting.Pipeline{
		DB: db, Slots: db, Files: files, Cases: recovery.Cases{DB: db, Schedule: recovery.Schedule{time.Second}},
		Wake: func(context.Context, flow.ReportJob, flow.News) error { return nil },
	}
	s.settings = facility.Facility{ID: "general", Name: "Synthetic General", TimeZone: "UTC", FHIR: facility.Server{BaseURL: server.URL}}
	s.save(t.Context())
	return s
}

func (s *site) save(ctx context.Context) {
	require.NoError(s.t, s.DB.InTx(ctx, func(tx *postgres.Tx) error { return s.SaveFacility(ctx, tx, auth.Vigil, s.settings, false) }))
}

// requestPatient gives the id of the work.
func (s *site) requestPatient() uuid.UUID {
	ctx := s.t.Context()
	key := reporting.Key{FacilityID: s.settings.ID}
	report := reporting.Scheduled{
		ReportTrackingID: uuid.New(), ReportTypes: []string{facility.DefaultMeasure}, Frequency: facility.Daily, StartDate: time.Now().Add(-time.Hour), EndDate: time.Now(),
	}
	require.NoError(s.t, s.StartScheduled(ctx, reporting.NewMessage(ctx, reporting.ReportScheduled, key, report)))
	request := reporting.NewMessage(ctx, reporting.DataAcquisitionRequested, key, reporting.Acquisition{
		PatientID: "synthetic-1", ReportableEvent: "EOD", ScheduledReports: []reporting.Scheduled{report},
	})
	request.Headers["X-Correlation-Id"] = "given"
	require.NoError(s.t, s.StartAcquisition(ctx, request))
	standing, err := s.StandingOf(ctx, report.ReportTrackingID)
	require.NoError(s.t, err)
	require.Len(s.t, standing.Working, 1)
	return standing.Working[0]
}

func (s *site) acquire(work uuid.UUID) error {
	_, err := s.Attempt(s.t.Context(), work, state.Initial, state.Acquire, (*reporting.Work).Acquire)
	return err
}

func (s *site) log() []reportingdb.ListQueriesRow {
	rows, err := s.Queries().ListQueries(s.t.Context(), reportingdb.ListQueriesParams{FacilityID: s.settings.ID, RowLimit: 100})
	require.NoError(s.t, err)
	return rows
}

func answering(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }
}

func TestTheLogCountsTheAttemptsThatTheCaseDoes(t *testing.T) {
	t.Parallel()
	s := newSite(t, answering(http.StatusInternalServerError))
	work := s.requestPatient()
	s.storeIsDown.Store(true)
	require.NotErrorAs(t, s.acquire(work), new(reporting.Failure), "an outage spends no attempt")
	s.storeIsDown.Store(false)
	for i, status := range []state.Query{state.Failed, state.MaxRetriesReached} {
		var failure reporting.Failure
		require.ErrorAs(t, s.acquire(work), &failure)
		row := s.log()[0]
		assert.Equal(t, status, row.Status)
		assert.Equal(t, []int{i + 1, i + 1, i + 1}, []int{failure.Attempts, row.Attempts, len(row.Notes)})
	}
}

func TestAReportThatMissedAFailureIsToldByTheNextAttempt(t *testing.T) {
	t.Parallel()
	s := newSite(t, answering(http.StatusGone))
	work := s.requestPatient()
	away := errors.New("no answer from Temporal")
	s.Wake = func(context.Context, flow.ReportJob, flow.News) error { return away }
	require.ErrorIs(t, s.acquire(work), away)
	var told []flow.News
	s.Wake = func(_ context.Context, _ flow.ReportJob, news flow.News) error {
		told = append(told, news)
		return nil
	}
	require.ErrorAs(t, s.acquire(work), new(reporting.Failure))
	assert.Equal(t, []flow.News{flow.StepFailed}, told)
}

func TestACauseWithANULStillOpensACase(t *testing.T) {
	t.Parallel()
	s := newSite(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprint(w, `{"error": "a\u0000b"}`)
	})
	s.Key = "a synthetic key for this test"
	s.settings.Authentication = fhirclient.Credentials{Scheme: fhirclient.OAuth, ClientID: "vigil", Secret: "wrong", TokenURL: s.settings.FHIR.BaseURL}
	s.save(t.Context())
	require.ErrorAs(t, s.acquire(s.requestPatient()), new(reporting.Failure))
	assert.Equal(t, []string{"the token server answered 400 a?b"}, s.log()[0].Notes)
}
