package reportscenarios_test

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"

	"github.com/vigil-health/vigil/internal/dev/demofacility"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/recovery"
	"github.com/vigil-health/vigil/internal/reporting"
	"github.com/vigil-health/vigil/internal/reporting/facility"
	"github.com/vigil-health/vigil/internal/reporting/state"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
	"github.com/vigil-health/vigil/internal/web/reportapi"
)

func bundleOf(resources ...string) string {
	for i, resource := range resources {
		resources[i] = `{"resource": ` + resource + "}"
	}
	return `{"resourceType": "Bundle", "entry": [` + strings.Join(resources, ",") + "]}"
}

func warningOf(code string) string {
	return fmt.Sprintf(`{"resourceType": "OperationOutcome", "issue": [{"severity": "warning", "code": %q}]}`, code)
}

func encounterOf(p demofacility.Patient, class string) string {
	return fmt.Sprintf(`{"resourceType": "Encounter", "id": "%[1]s-0", "subject": {"reference": "Patient/%[1]s"}, "status": "finished",
		"class": {"code": %q}, "period": {"start": %q, "end": %q}}`, p.ID(), class, p.Admitted().Format(time.RFC3339), p.Discharged().Format(time.RFC3339))
}

func isForAPeriod(r *http.Request) bool {
	return r.URL.Path == "/Encounter" && !r.URL.Query().Has("patient")
}

// answersForAPeriod has the server give a status and a body when it is asked for everyone's Encounters.
func (c *clinic) answersForAPeriod(status int, body string) {
	c.intercept.Store(new(interceptor(func(w http.ResponseWriter, r *http.Request) bool {
		if isForAPeriod(r) {
			w.WriteHeader(status)
			fmt.Fprint(w, body)
		}
		return isForAPeriod(r)
	})))
}

// keepsToUSCore gives the clinic a list of discharges, and a server that does not search by date alone.
func (c *clinic) keepsToUSCore() {
	c.Census.Lists = append(c.Census.Lists, facility.List{Type: facility.Discharge, TimeFrame: facility.TimeFrames[0], ID: "left"})
	c.save()
	c.answersForAPeriod(http.StatusBadRequest, "")
}

// census announces empty wards and who has left, so many hours after the clinic's patient did.
func (c *clinic) census(hours time.Duration, left ...string) {
	at := c.patient.Discharged().Add(hours * time.Hour)
	produce(c, reporting.PatientListsAcquired, uuid.Nil, reporting.Lists{AcquiredAt: at, PatientLists: []reporting.PatientList{
		{ListType: facility.Admit, TimeFrame: facility.TimeFrames[0], PatientIDs: []string{}},
		{ListType: facility.Discharge, TimeFrame: facility.TimeFrames[0], PatientIDs: append([]string{}, left...)},
	}})
	testenv.Eventually(c.T, func() error {
		applied := c.Count(fmt.Sprintf("SELECT count(*) FROM facilities WHERE id = '%s' AND census_at = '%s'", c.ID, at.Format(time.RFC3339)))
		return testenv.Unless(applied == 1, "the census has not been applied")
	})
}

func (c *clinic) post(request reportapi.ReportRequest) uuid.UUID {
	return wardtest.Call[reportapi.Report](c.Ward, auth.Physician, "POST /reports", request).ID
}

// askAround requests a report on everyone, for so many hours either side of the patient's discharge.
func (c *clinic) askAround(before, after time.Duration) uuid.UUID {
	left := c.patient.Discharged()
	return c.post(reportapi.ReportRequest{
		FacilityID: c.ID, Measures: []string{facility.DefaultMeasure},
		Start: left.Add(-before * time.Hour).Format(time.RFC3339), End: left.Add(after * time.Hour).Format(time.RFC3339),
	})
}

// isHeld waits for a report to need an operator, for want of a census, and gives the case.
func (c *clinic) isHeld(report uuid.UUID) recovery.CaseDetail {
	waiting := c.refused(1, reporting.ReadyToAcquire, "the census does not cover")
	assert.Contains(c.T, c.Send(auth.Nurse, "GET /api/v1/reports/"+report.String(), "").Body, "the census does not cover")
	c.awaitReport(report, state.Acquiring)
	assert.Zero(c.T, c.published(reporting.SubmitPayload, "manifest"))
	return waiting
}

// A report has every stay, or is held.
var coverage = []scenario{
	{"the server gives the stays of a facility with no census, and only those that count are fetched", func(c *clinic) {
		c.Census = nil
		c.save()
		c.answersForAPeriod(http.StatusOK, bundleOf(encounterOf(c.patient, "IMP"), encounterOf(c.patient+1, "AMB"), encounterOf(c.patient+900, "IMP")))
		report := c.askAround(5, 5)
		c.finishes(report)
		assert.Equal(c.T, 1, c.awaitReport(report, state.Submitted).Patients)
	}},
	{"a scheduled report has a stay that fell between two censuses", func(c *clinic) {
		c.lists(nil)
		c.finishes(c.schedule(c.today(time.Second)))
	}},
	{"a patient who was evaluated before the server showed their stay is fetched again", func(c *clinic) {
		c.keepsToUSCore()
		c.census(1, c.patient.ID())
		c.answers("/Encounter", http.StatusOK, bundleOf())
		report := c.askAround(100, 100)
		waiting := c.isHeld(report)
		// The report's census and the discharge's lag are work too.
		c.awaitRows(1, "report_work", "phase <> 'Census' AND stage = 'done'")
		assert.Equal(c.T, state.NotReportable, c.entry(report))
		c.intercept.Store(nil)
		c.decide(waiting, recovery.Retry, nil)
		c.finishes(report)
		assert.Equal(c.T, 2, c.rows("report_work", "phase <> 'Census'"))
	}},
	{"a period that the server finds empty is submitted", func(c *clinic) {
		c.answersForAPeriod(http.StatusOK, bundleOf())
		assert.Zero(c.T, c.awaitReport(c.askAround(5, 5), state.Submitted).Patients)
	}},
	{"an empty answer that the census contradicts is not believed", func(c *clinic) {
		c.keepsToUSCore()
		c.answersForAPeriod(http.StatusOK, bundleOf())
		c.census(1, c.patient.ID())
		c.isHeld(c.askAround(100, 100))
	}},
	{"stays that the server says it has cut short hold the report", func(c *clinic) {
		c.answersForAPeriod(http.StatusOK, bundleOf(encounterOf(c.patient, "IMP"), warningOf("too-costly")))
		c.isHeld(c.askAround(5, 5))
	}},
	{"fewer stays than the server's own total hold the report", func(c *clinic) {
		c.answersForAPeriod(http.StatusOK, strings.Replace(bundleOf(encounterOf(c.patient, "IMP")), "{", `{"total": 2, `, 1))
		assert.Contains(c.T, c.isHeld(c.askAround(5, 5)).Cause, "1 of the 2")
	}},
	{"a patient's results that the server cut short are not counted, and excluding everyone makes no true zero", func(c *clinic) {
		c.answers("/Observation", http.StatusOK, bundleOf(warningOf("incomplete")))
		report := c.post(reportapi.ReportRequest{
			FacilityID: c.ID, Measures: []string{facility.DefaultMeasure}, PatientIDs: []string{c.patient.ID()},
			Start: c.patient.Admitted().Format(time.RFC3339), End: c.patient.Discharged().Add(time.Hour).Format(time.RFC3339),
		})
		c.decide(c.refused(1, reporting.ReadyToAcquire, "not whole"), recovery.Discard, nil)
		c.awaitReport(report, state.Submitted)
		manifest := c.Send(auth.Nurse, "GET /api/v1/reports/"+report.String()+"/files/manifest.ndjson", "").Body
		assert.Contains(c.T, manifest, `"status":"error"`)
	}},
	{"a period before the first census is held, and goes on once the server answers", func(c *clinic) {
		c.keepsToUSCore()
		report := c.askAround(5, 5)
		waiting := c.isHeld(report)
		c.answersForAPeriod(http.StatusOK, bundleOf(encounterOf(c.patient, "IMP")))
		c.decide(waiting, recovery.Retry, nil)
		c.finishes(report)
	}},
	{"a census that was away for days holds the report, and regenerating it is no way round", func(c *clinic) {
		c.keepsToUSCore()
		c.census(-30)
		c.census(50)
		report := c.askAround(40, 40)
		c.decide(c.isHeld(report), recovery.Discard, nil)
		c.awaitReport(report, state.Abandoned)
		c.answersForAPeriod(http.StatusOK, bundleOf(encounterOf(c.patient, "IMP")))
		c.finishes(c.post(reportapi.ReportRequest{Regenerate: report}))
	}},
	{"a patient whom an abandoned report had not finished fetching is fetched again", func(c *clinic) {
		c.keepsToUSCore()
		c.census(1, c.patient.ID())
		c.answers("/Encounter", http.StatusBadRequest, "")
		report := c.askAround(100, 100)
		c.decide(c.isHeld(report), recovery.Discard, nil)
		c.awaitReport(report, state.Abandoned)
		c.intercept.Store(nil)
		c.finishes(c.post(reportapi.ReportRequest{Regenerate: report}))
	}},
	{"lists of discharges cover a second stay that ended between censuses, and an empty day", func(c *clinic) {
		c.keepsToUSCore()
		c.census(-500, c.patient.ID())
		c.census(-200)
		assert.Zero(c.T, c.awaitReport(c.askAround(220, -210), state.Submitted).Patients)
		c.census(3, c.patient.ID())
		report := c.askAround(2, 1)
		c.finishes(report)
		requests := c.requests.Load()
		c.finishes(c.post(reportapi.ReportRequest{Regenerate: report}))
		assert.Equal(c.T, requests, c.requests.Load())
	}},
	{"the lists are read again for the time since the last census", func(c *clinic) {
		c.keepsToUSCore()
		justLeft := demofacility.AdmittedBy(time.Now().AddDate(0, 0, -8))
		c.intercept.Store(new(interceptor(func(w http.ResponseWriter, r *http.Request) bool {
			switch r.URL.Path {
			case "/List/left":
				fmt.Fprintf(w, `{"resourceType": "List", "id": "left", "entry": [{"item": {"reference": "Patient/%s"}}]}`, justLeft.ID())
			case "/List/inpatients":
				fmt.Fprint(w, `{"resourceType": "List", "id": "inpatients"}`)
			default:
				return false
			}
			return true
		})))
		day := c.today(0)
		day.StartDate = time.Now().Add(-20 * time.Hour)
		assert.Equal(c.T, 1, c.awaitReport(c.schedule(day), state.Submitted).Patients)
	}},
}
