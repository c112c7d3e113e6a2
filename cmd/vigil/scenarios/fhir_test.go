package scenarios_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
	"github.com/vigil-health/vigil/internal/web/api"
)

const fhirPatient = `{"resourceType": "Patient", "identifier": [{"system": "urn:test:mrn", "value": "S1"}], "name": [{"family": "Synthetic"}]}`

func fhirCall[Result any](ward *wardtest.Ward, status int, route, body string, headers ...string) (result Result) {
	ward.T.Helper()
	response := ward.Send(auth.Nurse, strings.Replace(route, " ", " /fhir", 1), body, headers...)
	require.Equal(ward.T, status, response.Status, "%s: %s", route, response.Body)
	require.NoError(ward.T, json.Unmarshal([]byte(response.Body), &result))
	return result
}

func fhirReading(subject, status, code string, value float64, unit string, at time.Time, more ...string) string {
	return fmt.Sprintf(`{"resourceType": "Observation", "status": %q, "subject": {"reference": %q}, "effectiveDateTime": %q, %s
		"code": {"coding": [{"system": "http://loinc.org", "code": %q}]}, "valueQuantity": {"value": %v, "code": %q}}`,
		status, subject, at.Format(time.RFC3339), strings.Join(more, ""), code, value, unit)
}

func fhirBundle(kind string, resources ...string) string {
	entries := make([]string, len(resources))
	for i, resource := range resources {
		entries[i] = fmt.Sprintf(`{"fullUrl": "urn:uuid:%d", "resource": %s, "request": {"method": "POST", "url": %q}}`, i, resource, strings.Split(resource, `"`)[3])
	}
	return fmt.Sprintf(`{"resourceType": "Bundle", "type": %q, "entry": [%s]}`, kind, strings.Join(entries, ","))
}

func statusesOf(bundle fhir.Bundle) (statuses []string) {
	for _, entry := range bundle.Entry {
		statuses = append(statuses, entry.Response.Status[:3])
	}
	return statuses
}

func TestAStayToldInFHIR(t *testing.T) {
	t.Parallel()
	ward := wardtest.Start(t)
	now := time.Now().Add(-time.Minute)
	admission := `{"resourceType": "Encounter", "status": "in-progress", "subject": {"reference": "urn:uuid:2"}, "location": [{"location": {"display": "4B"}}]}`
	entries := []string{fhirReading("urn:uuid:2", "final", "8867-4", 140, "/min", now), admission, fhirPatient, `{"resourceType": "Claim"}`}
	nobodys := fhirReading("Patient/example", "final", "2524-7", 2, "mmol/L", now)
	refused := fhirCall[fhir.OperationOutcome](ward, http.StatusUnprocessableEntity, "POST ", fhirBundle("transaction", append(entries, nobodys)...))
	assert.Contains(t, refused.Issue[0].Diagnostics, "entry[4]")
	assert.Zero(t, ward.Count("SELECT count(*) FROM patients"), "a transaction is all or nothing")
	stored := fhirCall[fhir.Bundle](ward, http.StatusOK, "POST ", fhirBundle("transaction", entries...))
	require.Equal(t, []string{"201", "201", "201", "202"}, statusesOf(stored))
	pulse := stored.Entry[0].Response.Location
	encounter := stored.Entry[1].Response.Location
	patient := stored.Entry[2].Response.Location
	bed := ward.Bed(wardtest.All[api.Encounter](ward, "/encounters?mrn=S1")[0])
	ward.Pager("nurse in charge").Expect(bed)
	bed.Acknowledge()
	assert.NotEmpty(t, fhirCall[fhir.Bundle](ward, http.StatusOK, "GET /Flag?patient="+patient, "").Entry)
	scores := fhirCall[fhir.Bundle](ward, http.StatusOK, "GET /Observation?code=news2&encounter="+encounter, "")
	require.Len(t, scores.Entry, 1)
	assert.Contains(t, string(scores.Entry[0].Resource), `"value":3,"comparator":"\u003e="`)

	lactate := func(status string, value float64) string {
		return fhirReading(patient, status, "2524-7", value, "mmol/L", now, `"identifier": [{"system": "urn:test:order", "value": "L1"}],`)
	}
	first := fhirCall[fhir.Observation](ward, http.StatusCreated, "POST /Observation", lactate("final", 1.1))
	corrected := fhirCall[fhir.Observation](ward, http.StatusOK, "POST /Observation", lactate("corrected", 1.4))
	assert.Equal(t, []string{first.ID, "corrected"}, []string{corrected.ID, string(corrected.Status)})
	fhirCall[fhir.Observation](ward, http.StatusOK, "POST /Observation", lactate("final", 1.1))
	awaitChart(ward, bed, "heart_rate=140", "lactate=1.4")
	withdrawal := strings.Replace(lactate("entered-in-error", 1.4), "{", `{"id": "`+first.ID+`",`, 1)
	fhirCall[fhir.OperationOutcome](ward, http.StatusPreconditionFailed, "PUT /Observation/"+first.ID, withdrawal, "If-Match", `W/"`+first.Meta.VersionID+`"`)
	assert.Equal(t, fhir.EnteredInError, fhirCall[fhir.Observation](ward, http.StatusOK, "PUT /Observation/"+first.ID, withdrawal).Status)
	awaitChart(ward, bed, "heart_rate=140")

	var earlier []string
	for minutes := range 5 {
		earlier = append(earlier, fhirReading(patient, "final", "9279-1", float64(12+minutes), "/min", now.Add(-time.Duration(minutes)*time.Minute)))
	}
	batch := fhirCall[fhir.Bundle](ward, http.StatusOK, "POST ", fhirBundle("batch", append(earlier, nobodys, fhirReading(patient, "final", "2524-7", 2, "furlongs", now))...))
	assert.Equal(t, []string{"201", "201", "201", "201", "201", "422", "202"}, statusesOf(batch))
	var values []string
	for next := "/Observation?_count=2&_sort=-date&code=http://loinc.org|9279-1&date=le" + now.UTC().Format(time.DateOnly) + "&subject=" + patient; next != ""; {
		page := fhirCall[fhir.Bundle](ward, http.StatusOK, "GET "+next, "")
		for _, entry := range page.Entry {
			observation, err := fhir.Read[fhir.Observation](entry.Resource)
			require.NoError(t, err)
			values = append(values, string(observation.ValueQuantity.Value))
		}
		next = ""
		if len(page.Link) > 1 {
			next = strings.TrimPrefix(page.Link[1].URL, ward.URL+"/fhir")
		}
	}
	assert.Equal(t, []string{"12", "13", "14", "15", "16"}, values)

	stay := fhirCall[fhir.Encounter](ward, http.StatusOK, "GET /"+encounter, "")
	stay.Status = "finished"
	finished, err := json.Marshal(stay)
	require.NoError(t, err)
	fhirCall[fhir.Encounter](ward, http.StatusOK, "PUT /"+encounter, string(finished))
	assert.Equal(t, clinical.Discharged, wardtest.Get[api.Encounter](ward, bed.Path).Status)
	assert.Equal(t, http.StatusForbidden, ward.Send(auth.Device, "GET /fhir/"+pulse, "").Status)
	assert.Equal(t, http.StatusForbidden, ward.Send(auth.Device, "POST /fhir/Patient", fhirPatient).Status)
}

func TestFHIRConditionsAndRefusals(t *testing.T) {
	t.Parallel()
	ward := wardtest.Start(t, wardtest.With(wardtest.Settings{"ROLES": "api"}))
	statuses := make([]int, 8)
	var clients sync.WaitGroup
	for i := range statuses {
		clients.Go(func() {
			statuses[i] = ward.Send(auth.Nurse, "POST /fhir/Patient", fhirPatient, "If-None-Exist", "identifier=urn:test:mrn|S1").Status
		})
	}
	clients.Wait()
	assert.ElementsMatch(t, []int{201, 200, 200, 200, 200, 200, 200, 200}, statuses)
	fhirCall[fhir.Patient](ward, http.StatusCreated, "POST /Patient", strings.Replace(fhirPatient, "mrn", "other", 1))

	for _, test := range []struct {
		status      int
		route, body string
		headers     []string
	}{
		{http.StatusPreconditionFailed, "POST /Patient", fhirPatient, []string{"If-None-Exist", "identifier=S1"}},
		{http.StatusBadRequest, "POST /Patient", fhirPatient, []string{"If-None-Exist", "identifer=S1"}},
		{http.StatusUnsupportedMediaType, "POST /Patient", "<Patient/>", []string{"Content-Type", "application/fhir+xml"}},
		{http.StatusUnsupportedMediaType, "POST ", "<Bundle/>", nil},
		{http.StatusBadRequest, "POST /Observation", fhirPatient, nil},
		{http.StatusRequestEntityTooLarge, "POST /Patient", strings.Repeat("[", 100_000), nil},
		{http.StatusUnprocessableEntity, "POST /Observation", fhirReading("Patient/example", "final", "8867-4", 80, "/min", time.Now()), nil},
		{http.StatusAccepted, "POST /Observation", fhirReading("Patient?identifier=urn:test:mrn|S9", "final", "8867-4", 80, "/min", time.Now()), nil},
		{http.StatusBadRequest, "GET /Patient?name=%00", "", nil},
		{http.StatusNotFound, "GET /Patient/nobody", "", nil},
		{http.StatusNotFound, "GET /Claim", "", nil},
		{http.StatusMethodNotAllowed, "DELETE /Patient/1", "", nil},
	} {
		assert.NotEmpty(t, fhirCall[fhir.OperationOutcome](ward, test.status, test.route, test.body, test.headers...).Issue)
	}
	awaitChart(ward, ward.Admit("4B-1", func(admission *api.Admission) { admission.Patient.MRN = "S9" }), "heart_rate=80")
}

func TestASyntheaTransactionAdmitsNobodyAndLosesNothing(t *testing.T) {
	t.Parallel()
	bundle, err := os.ReadFile(testenv.Data(t, "interop", "fhir", "synthea-transaction.json"))
	require.NoError(t, err)
	ward := wardtest.Start(t, wardtest.With(wardtest.Settings{"ROLES": "api"}))
	assert.Len(t, fhirCall[fhir.Bundle](ward, http.StatusOK, "POST ", string(bundle)).Entry, 70)
	assert.Zero(t, ward.Count("SELECT count(*) FROM encounters"))
	patient := wardtest.All[api.Patient](ward, "/patients")[0]
	ward.Admit("4B-1", func(admission *api.Admission) {
		admission.Patient = api.Person{MRN: patient.MRN, Authority: patient.Authority}
	})
	testenv.Eventually(t, func() error {
		attached := ward.Count("SELECT count(*) FROM observations WHERE measure IN ('systolic_bp', 'diastolic_bp', 'platelets')")
		return testenv.Unless(attached == 8, "%d of the 8 readings are attached", attached)
	})
}
