package reportscenarios_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"

	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/recovery"
	"github.com/vigil-health/vigil/internal/reporting"
	"github.com/vigil-health/vigil/internal/reporting/facility"
	"github.com/vigil-health/vigil/internal/reporting/normalize"
	"github.com/vigil-health/vigil/internal/reporting/state"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
	"github.com/vigil-health/vigil/internal/web/reportapi"
)

// A scenario's number is that of its row in docs/reporting-failures.md.
func TestFailures(t *testing.T) {
	runTogether(t, startWard(t, behindRefusingProxy), acquisitionFailures, censusFailures, reportFailures)
}

const lists = reporting.PatientListsAcquired

var censusFailures = []scenario{
	{"2 a census that times out is retried, and records each movement once", func(c *clinic) {
		c.fails("INSERT census_stays", timeout, once, c.ID, `"b"`)
		c.lists([]string{"a", "b"})
		c.recovered(lists)
		c.lists([]string{"a"})
		c.awaitRows(1, "census_stays", "settled")
		assert.Equal(c.T, []int{2, 1}, []int{c.published(reporting.PatientEvent, "Admit"), c.published(reporting.PatientEvent, "Discharge")})
	}},
	{"3 a census that keeps failing goes to an operator after four attempts", func(c *clinic) {
		c.fails("INSERT census_stays", timeout, always, c.ID)
		c.lists([]string{"a"})
		c.exhausted(lists, "injected")
	}},
	{"4 unknown, repeated or missing lists leave the census unchanged", func(c *clinic) {
		const good = `{"ListType": "Admit", "TimeFrame": "LessThan24Hours", "PatientIds": ["a"]}`
		for _, bad := range []string{strings.Replace(good, "Admit", "Visit", 1), good + "," + good, strings.Replace(good, "Less", "More", 1)} {
			c.lists(nil, with("PatientLists", "["+bad+"]"))
		}
		c.refused(3, lists, "not exactly the types")
		assert.Zero(c.T, c.rows("census_stays", ""))
	}},
	{"5 lists for a facility with no census settings go to an operator", func(c *clinic) {
		c.Census = nil
		c.save()
		c.lists([]string{"a"})
		c.refused(1, lists, "no census settings")
	}},
	{"6 an unclassified census error is not retried", func(c *clinic) {
		c.fails("INSERT census_stays", unclassified, once, c.ID)
		c.lists([]string{"a"})
		c.refused(1, lists, "injected")
	}},
	{"11 a census tick with no facility goes to an operator", func(c *clinic) {
		produce(c, reporting.PatientCensusScheduled, uuid.Nil, struct{}{}, noKey)
		c.refused(1, reporting.PatientCensusScheduled, "names no facility")
	}},
	{"12 a census whose log row cannot be made leaves no rows", func(c *clinic) {
		c.fails("INSERT acquisition_log", unclassified, once, c.ID)
		c.trigger(true)
		c.refused(1, reporting.PatientCensusScheduled, "injected")
		assert.Zero(c.T, c.rows("report_work", "")+c.rows("acquisition_log", ""))
	}},
	{"29 lists wait for an open report, and the census does not", func(c *clinic) {
		c.Measures.Monthly = []string{facility.DefaultMeasure}
		c.save()
		c.exec("UPDATE facilities SET created_at = '2020-01-01' WHERE id = '%s'", c.ID)
		c.lists([]string{"a"})
		waiting := c.exhausted(lists, "no open report")
		assert.Equal(c.T, 1, c.rows("census_stays", ""))
		c.awaitReport(c.schedule(c.today(time.Hour)), state.Open)
		c.decide(waiting, recovery.Retry, nil)
		c.awaitCases(1, lists, "status = 'resolved'")
	}},
	{"30 a passing fault gives one entry for each patient", func(c *clinic) {
		report := c.awaitReport(c.schedule(c.today(time.Hour)), state.Open).ID
		c.fails("INSERT report_entries", timeout, once, report.String())
		c.lists([]string{"a", "b", "a"})
		c.recovered(lists)
		assert.Equal(c.T, 2, c.awaitReport(report, state.Open).Patients)
	}},
	{"31 lists with no key, null lists or null ids go to an operator", func(c *clinic) {
		c.lists([]string{"a"}, noKey)
		c.lists(nil, with("PatientLists", "null"))
		c.lists(nil, with("PatientLists", `[{"ListType": "Admit", "TimeFrame": "LessThan24Hours", "PatientIds": null}]`))
		c.waits(3, lists, "retries = 0 AND consumer_group = 'report-lifecycle'")
	}},
}

// spoilt is a scenario in which a step is given each of some spoilt messages, and refuses them with no effect.
func spoilt(step events.Topic, cause string, changes ...change) func(*clinic) {
	return func(c *clinic) {
		report, held := c.holdAt(step)
		requests := c.requests.Load()
		for _, change := range changes {
			c.offer(held, change)
		}
		c.waits(len(changes), step, fmt.Sprintf("attempts = 0 AND retries = 1 AND cause SIMILAR TO '%%(%s)%%'", cause))
		assert.Equal(c.T, state.PendingEvaluation, c.entry(report))
		assert.Equal(c.T, requests, c.requests.Load())
	}
}

// normalizedAfter is a scenario in which storing the normalized resources fails once.
func normalizedAfter(code string) func(*clinic) {
	return func(c *clinic) {
		c.Normalizations = []normalize.Operation{{Kind: normalize.CopyProperty, ResourceType: "Patient", Source: "name[0]", Path: "name[9]"}}
		c.save()
		c.fails("UPDATE report_resources", code, once, c.whose())
		report := c.ask(0)
		c.recovered(reporting.ResourceAcquired)
		c.finishes(report)
		file := c.Send(auth.Nurse, fmt.Sprintf("GET /api/v1/reports/%s/files/patient-%s.ndjson", report, c.patient.ID()), "").Body
		assert.Equal(c.T, 2, strings.Count(file, "Synthetic Patient"), "the name is copied once")
	}
}

var acquisitionFailures = []scenario{
	{"10 a request with no correlation id makes no rows until an edit gives one", func(c *clinic) {
		report := c.today(time.Hour)
		c.awaitReport(c.schedule(report), state.Open)
		request := reporting.Acquisition{PatientID: c.patient.ID(), QueryType: state.Initial, ReportableEvent: "Discharge", ScheduledReports: []reporting.Scheduled{report}}
		produce(c, reporting.DataAcquisitionRequested, uuid.Nil, request, noCorrelation, noKey)
		waiting := c.refused(1, reporting.DataAcquisitionRequested, "X-Correlation-Id")
		assert.Empty(c.T, c.log())
		c.decide(waiting, recovery.Retry, &recovery.RecordEdit{Key: &c.ID, Headers: events.Headers{"X-Correlation-Id": "given"}})
		c.awaitRows(1, "report_work", "stage = 'done' AND correlation_id = 'given'")
	}},
	{"13 a query that is not due stays pending, and runs when it is", func(c *clinic) {
		c.FHIR.Earliest = time.Now().UTC().Add(2 * time.Hour).Format("15:04")
		c.FHIR.Latest = time.Now().UTC().Add(3 * time.Hour).Format("15:04")
		c.save()
		c.ask(0)
		c.awaitRows(1, "acquisition_log", "status = 'Pending' AND attempts = 0 AND execution_date > now() + interval '1 hour'")
		assert.Zero(c.T, c.requests.Load())
		c.FHIR.Earliest = ""
		c.FHIR.Latest = ""
		c.save()
		due := time.Now().Add(2 * time.Second)
		c.exec("UPDATE facilities SET paused_until = '%s' WHERE id = '%s'", due.Format(time.RFC3339Nano), c.ID)
		c.finishes(c.ask(0))
		assert.Zero(c.T, c.rows("acquisition_log", "(attempts > 1 OR notes <> '{}')"))
		assert.Zero(c.T, c.rows("acquisition_log", fmt.Sprintf("completed_at < '%s'", due.Format(time.RFC3339Nano))))
	}},
	{"14 resources that cannot be stored are fetched again, and stored once", func(c *clinic) {
		c.fails("INSERT report_resources", unclassified, once, "Observation", `"`+c.patient.ID()+`-3"`)
		report := c.ask(0)
		c.recovered(reporting.ReadyToAcquire)
		c.finishes(report)
		assert.Equal(c.T, 18, c.Count(fmt.Sprintf("SELECT count(*) FROM report_resources WHERE type = 'Observation' AND id LIKE '%s-%%'", c.patient.ID())))
	}},
	{"15 a query with no LogId or FacilityId makes no request", spoilt(reporting.ReadyToAcquire, "LogId|names no facility", with("LogId", "null"), with("FacilityId", `""`))},
	{"16 any other error fails the row, is audited, and goes to an operator", func(c *clinic) {
		c.answers("/Encounter", http.StatusBadRequest, "")
		c.ask(0)
		c.refused(1, reporting.ReadyToAcquire, "400 Bad Request")
		assert.Equal(c.T, 1, c.rows("acquisition_log", "status = 'Failed' AND notes[1] LIKE '%400%'"))
		c.awaitAudit("AcquisitionLog/")
	}},
	{"17 storing that keeps failing is noted each time, and never completes", func(c *clinic) {
		c.fails("INSERT report_resources", unclassified, always, c.whose())
		c.ask(0)
		c.exhausted(reporting.ReadyToAcquire, "injected")
		row := c.log()[0]
		assert.Equal(c.T, state.MaxRetriesReached, row.Status)
		assert.Len(c.T, row.Notes, 1+retries)
		assert.Nil(c.T, row.CompletedAt)
	}},
	{"18 a passing fault in normalizing starts again from the raw resource", normalizedAfter(timeout)},
	{"19 an unclassified fault in normalizing is retried", normalizedAfter(unclassified)},
	{"20 resources with no facility go to an operator", spoilt(reporting.ResourceAcquired, "names no facility", with("FacilityId", "null"))},
	{"21 resources with no correlation id go to an operator", spoilt(reporting.ResourceAcquired, "X-Correlation-Id", noCorrelation, func(m *events.Message) { m.Headers["X-Correlation-Id"] = "" })},
	{"22 an unsupported type holds up the patient's evaluation", func(c *clinic) {
		c.answers("/Condition", http.StatusOK, `{"resourceType": "Bundle", "entry": [{"resource": {"resourceType": "Claim", "id": "1"}}]}`)
		report := c.ask(0)
		waiting := c.refused(1, reporting.ResourceAcquired, "Claim")
		assert.Equal(c.T, state.PendingEvaluation, c.entry(report))
		c.decide(waiting, recovery.Retry, &recovery.RecordEdit{Value: new(strings.Replace(waiting.Record.Value.Text, "{", `{"LeaveOut": ["Claim"],`, 1))})
		c.finishes(report)
	}},
	{"23 a null value or no ReportableEvent goes to an operator", spoilt(reporting.ResourceAcquired, "no value|no ReportableEvent", func(m *events.Message) { m.Value = nil }, with("ReportableEvent", "null"))},
	{"24 unreadable metadata goes to an operator", spoilt(reporting.ResourceAcquired, "cannot be read|wrong type", with("WorkId", `"x"`), with("QueryType", "7"))},
	{"25 evaluation waits for a result that cannot be stored, and nothing is lost", func(c *clinic) {
		mend := c.fails("UPDATE report_resources", unclassified, always, c.whose())
		report := c.ask(0)
		waiting := c.exhausted(reporting.ResourceAcquired, "injected")
		assert.Equal(c.T, state.PendingEvaluation, c.entry(report))
		assert.Contains(c.T, c.Vigil.Stderr.String(), `"a reporting step failed","step":"ResourceAcquired"`)
		mend()
		c.decide(waiting, recovery.Retry, nil)
		c.finishes(report)
	}},
	{"38 a result whose report is not found, or that cannot be decoded, is retried", func(c *clinic) {
		_, held := c.holdAt(reporting.ResourceEvaluated)
		c.offer(held, with("ReportTrackingId", `"`+uuid.NewString()+`"`))
		c.offer(held, with("Resource", `"text"`))
		c.waits(2, reporting.ResourceEvaluated, "attempts = 0 AND retries = 3 AND cause SIMILAR TO '%(no report|cannot be decoded)%'")
	}},
	{"39 a result with no correlation id goes to an operator", spoilt(reporting.ResourceEvaluated, "X-Correlation-Id", noCorrelation)},
	{"40 an invalid result leaves the entry pending", spoilt(reporting.ResourceEvaluated, "no valid individual", with("Resource", `{"resourceType": "MeasureReport"}`))},
	{"42 validation that cannot start leaves the entry ready for it", func(c *clinic) {
		mend := c.fails("UPDATE report_entries", timeout, always, c.whose(), "ValidationRequested")
		report := c.ask(0)
		waiting := c.exhausted(reporting.ReadyForValidation, "injected")
		assert.Equal(c.T, state.ReadyForValidation, c.entry(report))
		mend()
		c.decide(waiting, recovery.Retry, nil)
		c.finishes(report)
	}},
}

var reportFailures = []scenario{
	{"26 a scheduled report that fails is retried, and made once", func(c *clinic) {
		c.fails("INSERT reports", unclassified, once, c.ID)
		c.schedule(c.today(time.Hour))
		c.recovered(reporting.ReportScheduled)
		assert.Equal(c.T, 1, c.rows("reports", "status = 'open'"))
	}},
	{"27 an invalid scheduled report is not made", func(c *clinic) {
		for _, field := range []string{"ReportTrackingId", "ReportTypes", "StartDate", "Frequency"} {
			c.schedule(c.today(time.Hour), with(field, "null"))
		}
		c.refused(4, reporting.ReportScheduled, "")
		assert.Zero(c.T, c.rows("reports", ""))
	}},
	{"28 an id in use leaves the first report alone, and a redelivery is ignored", func(c *clinic) {
		report := c.today(time.Hour)
		first := c.awaitReport(c.schedule(report), state.Open)
		c.schedule(report)
		c.schedule(report, with("Frequency", `"Weekly"`))
		c.decide(c.refused(1, reporting.ReportScheduled, "another report"), recovery.Discard, nil)
		c.awaitAudit("as agreed")
		c.awaitCases(1, reporting.ReportScheduled, "true")
		assert.Equal(c.T, first, c.awaitReport(first.ID, state.Open))
	}},
	{"32 regenerating a report that is not found is retried", func(c *clinic) {
		c.generate(with("Regenerate", "true"), with("ReportId", `"`+uuid.NewString()+`"`))
		c.exhausted(reporting.GenerateReportRequested, "there is no report")
	}},
	{"33 a request that fails for a moment is retried", func(c *clinic) {
		c.fails("INSERT reports", timeout, once, c.ID)
		report := c.generate()
		c.recovered(reporting.GenerateReportRequested)
		c.finishes(report)
	}},
	{"34 a request for no facility, or an unknown one, goes to an operator", func(c *clinic) {
		c.generate(noKey)
		c.generate(func(m *events.Message) { m.Key = []byte("elsewhere") })
		c.refused(2, reporting.GenerateReportRequested, "no facility")
	}},
	{"35 a request without measures or a period goes to an operator", func(c *clinic) {
		c.generate(with("ReportTypes", "[]"))
		c.generate(with("StartDate", "null"))
		c.generate(with("EndDate", `"2001-01-01T00:00:00Z"`))
		c.refused(3, reporting.GenerateReportRequested, "a report needs")
	}},
	{"36 a submission that cannot be recorded is retried, and marked once", func(c *clinic) {
		c.fails("UPDATE report_entries", timeout, once, c.whose(), `"Submitted"`)
		report := c.ask(0)
		c.recovered(reporting.PayloadSubmitted)
		c.finishes(report)
		assert.Equal(c.T, 1, c.published(reporting.SubmitPayload, "manifest"))
	}},
	{"37 an invalid payload changes no status", func(c *clinic) {
		report, _ := c.holdAt(reporting.ReadyToAcquire)
		produce(c, reporting.PayloadSubmitted, report, reporting.Payload{PayloadType: "Parcel", PatientID: c.patient.ID()})
		produce(c, reporting.PayloadSubmitted, report, reporting.Payload{PayloadType: reporting.PatientPayload})
		c.refused(2, reporting.PayloadSubmitted, "PayloadType")
		assert.Equal(c.T, map[state.Entry]int{state.PendingEvaluation: 1}, c.awaitReport(report, state.Acquiring).Entries)
	}},
	{"44 a manifest that cannot be uploaded is audited and retried before it is submitted", func(c *clinic) {
		refusedUploads.Store(c.ID, true)
		report := c.ask(0)
		c.recovered(reporting.ReportManifest)
		c.finishes(report)
		c.awaitAudit("the manifest failed")
		assert.Equal(c.T, 1, c.published(reporting.SubmitPayload, "manifest"))
	}},
	{"47 an operator's acts are audited, and a discarded patient is excluded", func(c *clinic) {
		c.answers("/Patient/"+c.patient.ID(), http.StatusGone, "")
		report := c.ask(1)
		waiting := c.refused(1, reporting.ReadyToAcquire, "no such resource")
		c.decide(waiting, recovery.Retry, &recovery.RecordEdit{Value: new("{}")})
		again := c.waits(1, reporting.ReadyToAcquire, "cause LIKE '%names no facility%'")
		assert.Equal(c.T, waiting.Record, again.Record, "the original is kept")
		c.decide(again, recovery.Discard, nil)
		assert.Equal(c.T, map[state.Entry]int{state.Excluded: 1, state.EntrySubmitted: 1}, c.awaitReport(report, state.Submitted).Entries)
		manifest := c.Send(auth.Nurse, "GET /api/v1/reports/"+report.String()+"/files/manifest.ndjson", "").Body
		assert.Contains(c.T, manifest, c.patient.ID()+": excluded by an operator: as agreed")
		assert.Contains(c.T, manifest, `excluded-patients","valueInteger":1}],"status":"complete"`)
		assert.Equal(c.T, 2, c.Count(fmt.Sprintf("SELECT count(*) FROM audit_entries WHERE actor = 'test operator' AND detail LIKE 'case %s%%as agreed'", waiting.ID)))
		assert.Equal(c.T, state.Cancelled, wardtest.All[reportapi.LogRow](c.Ward, "/facilities/"+c.ID+"/acquisition-log?patient_id="+c.patient.ID())[0].Status)
	}},
}
