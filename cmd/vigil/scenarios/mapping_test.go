package scenarios_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/intake/inbox"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
	"github.com/vigil-health/vigil/internal/web"
	"github.com/vigil-health/vigil/internal/web/api"
)

func TestASlipInAMappingIsUndoneByTheAPI(t *testing.T) {
	t.Parallel()
	f := openFeed(t)
	bed := f.Admit("4B-12", func(admission *api.Admission) { admission.Patient.MRN = "S1" })
	send := func(route, members string) int {
		return f.Send(auth.Operator, route, `{"sender": "PAS@MAIN", "system": "LOCAL", "code": "K"`+members+`}`).Status
	}
	for _, members := range []string{
		``, `, "measure": null`, `, "measure": " "`, `, "measure": "", "unit": "mmol/L"`,
		`, "measure": "potassium", "unit": "furlongs"`, `, "measure": "acvpu", "answers": {"1": "sleepy"}`,
	} {
		assert.Equal(t, http.StatusUnprocessableEntity, send("PUT /api/v1/codes", members), members)
	}
	require.Equal(t, http.StatusOK, send("PUT /api/v1/codes", `, "measure": ""`))
	f.result("S1", "L1", obx("K^Potassium^LOCAL", "7.2", "", "F"))

	potassium := inbox.Mapping{Sender: "PAS@MAIN", System: "LOCAL", Code: "K", Measure: "potassium", Unit: "mmol/L"}
	assert.Equal(t, 1, wardtest.Call[inbox.Preview](f.Ward, auth.Operator, "POST /codes/preview", potassium).Pages)
	assert.Equal(t, "mmol/L", wardtest.Call[api.SenderCode](f.Ward, auth.Operator, "PUT /codes", potassium).Unit)
	f.Pager("nurse in charge").Expect(bed)
	awaitChart(f.Ward, bed, "potassium=7.2")

	const removal = "DELETE /api/v1/codes?sender=PAS@MAIN&system=LOCAL&code=K"
	require.Equal(t, http.StatusNoContent, f.Send(auth.Operator, removal, "").Status)
	f.ExpectPage("that takes the first back", func(page pager.Page) bool { return page.Kind == escalation.Correction })
	assert.Equal(t, http.StatusNotFound, f.Send(auth.Operator, removal, "").Status)
	held := wardtest.Call[web.List[api.HeldMessage]](f.Ward, auth.Operator, "GET /held-messages?cause=unmapped&sender=PAS@MAIN", struct{}{}).Items
	require.Len(t, held, 1)
	assert.Equal(t, "7.2", held[0].Results[0].Value)
	dismissal := inbox.Dismissal{ResultID: held[0].Results[0].ID, Reason: "a test message"}
	assert.Equal(t, 1, wardtest.Call[inbox.Dismissed](f.Ward, auth.Operator, "POST /held-messages/dismiss", dismissal).Dismissed)
	assert.Empty(t, wardtest.Call[api.HeldSummary](f.Ward, auth.Operator, "GET /held-messages/summary", struct{}{}).Kinds)
}

func TestAnOperatorPreviewsChangesAndRemovesAMapping(t *testing.T) {
	t.Parallel()
	d := openWorkstation(t)
	d.ward.IgnorePages(func(pager.Page) bool { return true })
	bed := d.ward.Admit("4B-12")
	const results = 22
	for n := range results {
		reading := fhirReading("Patient/"+bed.Patient.ID.String(), "final", "K", 7.2, "mmol/L", time.Now().Add(-time.Duration(n)*time.Hour))
		d.ward.Send(auth.Device, "POST /fhir/Observation", strings.Replace(reading, "http://loinc.org", "urn:test:<b>lab", 1))
	}
	d.ward.Send(auth.Device, "POST /fhir/Observation", fhirReading("Patient/"+bed.Patient.ID.String(), "final", "2823-3", 4.1, "furlongs", time.Now()))
	readings := func(measure string, count int) {
		testenv.Eventually(t, func() error {
			found := d.ward.Count("SELECT count(*) FROM observations WHERE status = 'current' AND measure = '" + measure + "'")
			return testenv.Unless(found == count, "the chart has not changed")
		})
	}

	d.signIn("Synthetic operator", auth.Operator, "/operations/feeds")
	d.Sees("#kinds", "Held messages: 23")
	d.Sees("#held", "furlongs")
	d.Audit("feeds-held")
	d.leaveBy("Next page")
	d.Until(`document.querySelectorAll("#held .row").length === 3`)
	d.leaveBy("The result cannot be read")
	d.Until(`document.querySelectorAll("#held .row").length === 1`)
	d.Press("Dismiss this")
	d.Fill("reason", "a test message")
	d.leaveBy("Confirm")
	d.Sees("#kinds", "Held messages: 22")

	d.Press("Map")
	d.Press("Preview")
	d.Until(`document.querySelector("#map [name=measure]:invalid") && !document.querySelector("#map [data-preview] *")`)
	d.Fill("measure", "lactate")
	d.Press("Preview")
	d.Sees("#map [data-preview]", "Charts Lactate 7.2 mmol/L")
	d.leaveBy("Save")
	d.Sees("#changes", "22 charted")
	d.Sees("#mappings", "urn:test:<b>lab")
	readings("lactate", results)

	d.Press("Change or remove")
	d.Fill("measure", "potassium")
	d.Until(`document.querySelector("#map [name=measure]").dispatchEvent(new Event("input", {bubbles: true}))`)
	d.Press("Preview")
	d.Sees("#map [data-preview]", "Takes off Lactate")
	d.Sees("#map [data-preview]", "Would page: 1")
	d.Audit("map-preview")
	d.leaveBy("Save")
	readings("potassium", results)
	d.Sees("#changes", "22 withdrawn")
	d.Audit("mappings")

	d.Press("Change or remove")
	d.Fill("measure", "-remove")
	d.Press("Preview")
	d.Sees("#map [data-preview]", "22 held")
	d.leaveBy("Save")
	readings("potassium", 0)
}
