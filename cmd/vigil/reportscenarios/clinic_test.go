// Package reportscenarios_test holds the whole-system tests of quality reporting.
// Those that wait for many patients at once run in turn: they share one Temporal, and each wait would include the others' work.
package reportscenarios_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"go.temporal.io/sdk/client"
	"golang.org/x/sync/errgroup"

	"github.com/vigil-health/vigil/cmd/vigil/internal/cli"
	"github.com/vigil-health/vigil/internal/dev/demofacility"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/reporting"
	"github.com/vigil-health/vigil/internal/reporting/facility"
	"github.com/vigil-health/vigil/internal/reporting/payload"
	"github.com/vigil-health/vigil/internal/reporting/state"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
	"github.com/vigil-health/vigil/internal/web/reportapi"
)

func TestMain(m *testing.M) { wardtest.Main(m, cli.Main) }

// scenario is the story of one clinic.
type scenario struct {
	name string
	run  func(*clinic)
}

// runTogether runs several scenarios at a time on one ward, since they mostly wait, and since one failure must hold up no other.
func runTogether(t *testing.T, ward *wardtest.Ward, scenarios ...[]scenario) {
	var running errgroup.Group
	running.SetLimit(8)
	for _, s := range slices.Concat(scenarios...) {
		running.Go(func() error {
			t.Run(s.name, func(t *testing.T) { s.run(openClinic(ward.For(t))) })
			return nil
		})
	}
	assert.NoError(t, running.Wait())
}

// clinic is one facility on a ward that others share, with a FHIR server of its own.
type clinic struct {
	*wardtest.Ward
	facility.Facility
	// patient has a community-onset event, and is in no other clinic.
	patient demofacility.Patient

	temporal  client.Client
	server    *demofacility.Server
	requests  atomic.Int64
	intercept atomic.Pointer[interceptor]
}

// interceptor reports whether it has answered a request in the server's place.
type interceptor func(http.ResponseWriter, *http.Request) bool

var clinics atomic.Int64

func openClinic(ward *wardtest.Ward) *clinic {
	c := &clinic{Ward: ward, patient: demofacility.Patient(10 * clinics.Add(1)), server: &demofacility.Server{Secret: testenv.UniqueName()}}
	listening := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c.requests.Add(1)
		intercept := c.intercept.Load()
		switch {
		case intercept != nil && (*intercept)(w, r):
		case isForAPeriod(r):
			fmt.Fprint(w, bundleOf(encounterOf(c.patient, "IMP")))
		default:
			c.server.ServeHTTP(w, r)
		}
	}))
	ward.T.Cleanup(listening.Close)
	c.Facility = c.server.Facility(testenv.UniqueName(), listening.URL)
	// Each schedule costs Temporal a workflow, so it has none until a test asks. Its census then fires only when triggered, or in years to come.
	c.Paused = true
	c.Census.Cron = "0 12 29 2 *"
	c.Measures = facility.Schedule{}
	c.DischargeLag = ""
	c.save()
	return c
}

func (c *clinic) save() {
	wardtest.Call[facility.Facility](c.Ward, auth.Admin, "PUT /facilities/"+c.ID, c.Facility)
}

// answers has the server give a status and a body for the paths that start with a prefix.
func (c *clinic) answers(prefix string, status int, body string) {
	c.intercept.Store(new(interceptor(func(w http.ResponseWriter, r *http.Request) bool {
		if !strings.HasPrefix(r.URL.Path, prefix) {
			return false
		}
		w.WriteHeader(status)
		fmt.Fprint(w, body)
		return true
	})))
}

// Temporal waits as long as a test does. A signal or a trigger that timed out may still have been made, and so cannot be repeated.
func (c *clinic) Temporal() client.Client {
	if c.temporal == nil {
		testenv.Eventually(c.T, func() (err error) {
			c.temporal, err = client.Dial(client.Options{HostPort: c.Settings["TEMPORAL"], Namespace: c.Settings["TEMPORAL_NAMESPACE"], RPCTimeout: testenv.Timeout})
			return err
		})
		c.T.Cleanup(c.temporal.Close)
	}
	return c.temporal
}

// scheduleOf gives the facility its schedules, and waits for them.
func (c *clinic) scheduleOf(census bool) client.ScheduleHandle {
	c.Paused = false
	c.save()
	testenv.Eventually(c.T, func() error {
		return testenv.Unless(c.Count("SELECT count(*) FROM facilities WHERE scheduled_version = version AND id = '"+c.ID+"'") == 1, "it is not scheduled")
	})
	return c.Temporal().ScheduleClient().GetHandle(c.T.Context(), flow.ReportTick{FacilityID: c.ID, Census: census}.ScheduleID())
}

func (c *clinic) trigger(census bool) {
	require.NoError(c.T, c.scheduleOf(census).Trigger(c.T.Context(), client.ScheduleTriggerOptions{}))
}

// ask requests a report on the clinic's patient and the next so many.
func (c *clinic) ask(others int) uuid.UUID {
	request := reportapi.ReportRequest{FacilityID: c.ID, Measures: []string{facility.DefaultMeasure}, Start: "2020-01-01", End: "2025-12-31"}
	for i := range demofacility.Patient(others + 1) {
		request.PatientIDs = append(request.PatientIDs, (c.patient + i).ID())
	}
	return wardtest.Call[reportapi.Report](c.Ward, auth.Physician, "POST /reports", request).ID
}

func (c *clinic) awaitReport(id uuid.UUID, status state.Report) (report reportapi.Report) {
	c.T.Helper()
	testenv.Eventually(c.T, func() error {
		answer := c.Send(auth.Nurse, "GET /api/v1/reports/"+id.String(), "")
		report = reportapi.Report{}
		_ = json.Unmarshal([]byte(answer.Body), &report)
		return testenv.Unless(report.Status == status, "the report is not %s: %s", status, answer.Body)
	})
	return report
}

// finishes waits for a report to be submitted with the clinic's one event in it.
func (c *clinic) finishes(id uuid.UUID) {
	c.T.Helper()
	assert.Equal(c.T, payload.Counts{Stays: 1, Ended: 1, CommunityOnset: 1}, c.awaitReport(id, state.Submitted).Counts)
}

func (c *clinic) entry(report uuid.UUID) state.Entry {
	return wardtest.All[reportapi.Entry](c.Ward, "/reports/"+report.String()+"/entries")[0].Status
}

func (c *clinic) log() []reportapi.LogRow {
	return wardtest.All[reportapi.LogRow](c.Ward, "/facilities/"+c.ID+"/acquisition-log")
}

// rows counts a table's rows that belong to the facility and meet a condition.
func (c *clinic) rows(table, condition string) int {
	return c.Count(fmt.Sprintf("SELECT count(*) FROM %s WHERE facility_id = '%s' AND %s", table, c.ID, cmp.Or(condition, "true")))
}

// work gives the id of a piece of the facility's work that meets a condition.
func (c *clinic) work(condition string) (id uuid.UUID) {
	require.NoError(c.T, c.DB.QueryRow(c.T.Context(), "SELECT id FROM report_work WHERE facility_id = $1 AND "+condition, c.ID).Scan(&id))
	return id
}

func (c *clinic) awaitRows(want int, table, condition string) {
	c.T.Helper()
	testenv.Eventually(c.T, func() error {
		found := c.rows(table, condition)
		return testenv.Unless(found == want, "%s has %d rows, not %d, where %s", table, found, want, condition)
	})
}

func (c *clinic) awaitAudit(text string) {
	c.T.Helper()
	testenv.Eventually(c.T, func() error {
		return testenv.Unless(c.rows("report_audit", fmt.Sprintf("event::text LIKE '%%%s%%'", text)) > 0, "no audit event says %q", text)
	})
}

// published counts the facility's messages on a topic that contain a text.
func (c *clinic) published(topic events.Topic, text string) (count int) {
	for _, message := range testenv.Published(c.T, c.Kafka, topic) {
		if strings.Contains(string(message.Key), c.ID) && strings.Contains(string(message.Value), text) {
			count++
		}
	}
	return count
}

// change spoils a message.
type change func(*events.Message)

func noKey(m *events.Message) { m.Key = nil }

func noCorrelation(m *events.Message) { delete(m.Headers, "X-Correlation-Id") }

// with sets a field of the value, to JSON.
func with(field, value string) change {
	return func(m *events.Message) {
		var fields map[string]json.RawMessage
		if json.Unmarshal(m.Value, &fields) == nil {
			fields[field] = json.RawMessage(value)
			m.Value, _ = json.Marshal(fields)
		}
	}
}

func produce[Value any](c *clinic, topic events.Topic, report uuid.UUID, value Value, changes ...change) {
	message := reporting.NewMessage(c.T.Context(), topic, reporting.Key{FacilityID: c.ID, ReportScheduleID: report}, value)
	for _, change := range changes {
		change(&message)
	}
	testenv.Produce(c.T, c.Kafka, message)
}

// lists announces who is in hospital now.
func (c *clinic) lists(admitted []string, changes ...change) {
	produce(c, reporting.PatientListsAcquired, uuid.Nil, reporting.Lists{
		PatientLists: []reporting.PatientList{{ListType: facility.Admit, TimeFrame: facility.TimeFrames[0], PatientIDs: append([]string{}, admitted...)}}, AcquiredAt: time.Now(),
	}, changes...)
}

// today is a scheduled report whose period takes in the patient's stay, and has some time to run.
func (c *clinic) today(left time.Duration) reporting.Scheduled {
	return reporting.Scheduled{
		ReportTrackingID: uuid.New(), ReportTypes: []string{facility.DefaultMeasure}, Frequency: facility.Daily, StartDate: c.patient.Admitted(), EndDate: time.Now().Add(left),
	}
}

func (c *clinic) schedule(report reporting.Scheduled, changes ...change) uuid.UUID {
	produce(c, reporting.ReportScheduled, uuid.Nil, report, changes...)
	return report.ReportTrackingID
}

func (c *clinic) generate(changes ...change) uuid.UUID {
	request := reporting.Request{
		AdhocReportID: uuid.New(), StartDate: c.patient.Admitted(), EndDate: c.patient.Discharged(), ReportTypes: []string{facility.DefaultMeasure}, PatientIDs: []string{c.patient.ID()},
	}
	produce(c, reporting.GenerateReportRequested, uuid.Nil, request, changes...)
	return request.AdhocReportID
}

func (c *clinic) exec(statement string, args ...any) {
	c.T.Helper()
	_, err := c.DB.Exec(c.T.Context(), fmt.Sprintf(statement, args...))
	require.NoError(c.T, err)
}
