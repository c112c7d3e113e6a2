package scenarios_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/testkit/browsertest"
	"github.com/vigil-health/vigil/internal/testkit/signintest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
	"github.com/vigil-health/vigil/internal/web/api"
	"github.com/vigil-health/vigil/internal/web/client"
)

// workstation is a browser on a ward that signs people in through a provider.
type workstation struct {
	*browsertest.Browser
	ward     *wardtest.Ward
	provider *signintest.Provider
}

func withProvider(provider *signintest.Provider) wardtest.Option {
	return wardtest.With(wardtest.Settings{"OIDC_ISSUER": provider.URL, "OIDC_CLIENT_ID": signintest.ClientID, "OIDC_CLIENT_SECRET": signintest.ClientSecret})
}

func openWorkstation(t *testing.T, options ...wardtest.Option) workstation {
	d := workstation{Browser: browsertest.Open(t), provider: signintest.Start(t)}
	d.ward = wardtest.Start(t, append(options, withProvider(d.provider))...)
	return d
}

func (d workstation) signIn(name string, role auth.Role, path string) {
	email := strings.ToLower(strings.ReplaceAll(name, " ", ".")) + "@example.org"
	d.provider.SignsIn(fmt.Sprintf(`"preferred_username": %q, "email": %q, "roles": [%q]`, name, email, role))
	d.Go(d.ward.URL + "/sign-in?next=" + path)
	d.Press("Sign in with")
	d.Sees(".who", name)
}

func (d workstation) confirm(button string) {
	d.Press(button)
	d.Until(`!document.querySelector("dialog[open]")`)
}

// leaveBy presses a button that loads a page, and waits for that page.
func (d workstation) leaveBy(button string) {
	d.Until(`window.leaving = true`)
	d.Press(button)
	d.Until(`!window.leaving`)
}

func TestAShiftOnTheBoard(t *testing.T) {
	t.Parallel()
	const name = `<script>document.title="run"</script>`
	d := openWorkstation(t, wardtest.WithObjectStore(), wardtest.WithSearch(testenv.Search(t)))
	d.ward.IgnorePages(func(pager.Page) bool { return true })
	shift := d.ward.Send(auth.Nurse, "POST /api/v1/rota/shifts", `{"role": "nurse in charge", "start": "00:00", "end": "24:00",
		"person": {"name": "Synthetic nurse in charge", "email": "synthetic.nurse.in.charge@example.org"}}`)
	require.Equal(t, http.StatusCreated, shift.Status, shift.Body)
	d.signIn("Synthetic nurse in charge", auth.Nurse, "/")
	d.Press("Admit")
	for field, value := range map[string]string{"patient.name": name, "patient.mrn": "SYNTHETIC-1", "patient.birth_date": "1958-03-14", "ward": "4B", "bed": "12"} {
		d.Fill(field, value)
	}
	d.Audit("admit")
	d.Press("Admit")
	d.Sees(".identity", name)
	bed := d.ward.Bed(wardtest.All[api.Encounter](d.ward, "/encounters")[0])
	stay := "/stays/" + bed.ID.String()

	d.Press("Record observations")
	d.Until(`document.activeElement.name === "respiratory_rate"`)
	d.Type("24\r94\rA\r1180\r98\r60\rA\r38,9\r")
	d.Sees("#heart_rate-note", "Not plausible")
	d.Audit("bedside")
	d.Fill("heart_rate", "118")
	d.Offline(true)
	d.Press("Save")
	d.Sees("p.error", "What you typed is kept")
	d.Offline(false)
	d.Go(d.ward.URL + stay + "/observe")
	d.Until(`document.forms.bedside.temperature.value === "38,9" && (document.forms.bedside.requestSubmit(), document.forms.bedside.requestSubmit(), true)`)
	d.Sees("#outcome", "NEWS2 8")
	d.Audit("result")
	assert.Equal(t, 8, d.ward.Count("SELECT count(*) FROM observations"), "nothing is sent twice")

	d.Press("Back to the ward")
	d.Sees(".board", "Paging nurse in charge")
	d.Until(`window.sameLoad = true`)
	bed.Order(api.Order{Infection: new(clinical.InfectionSuspected)})
	d.Sees(".board", "Sepsis: ")
	d.Until(`window.sameLoad`)
	d.Audit("ward")
	d.Press("Acknowledge")
	d.Sees(".board", "Answered by Synthetic nurse in charge")
	d.Press("My patients")
	d.Sees("h1", "My patients")
	d.Press(name)

	d.Press("Record the lactate")
	d.Fill("value", "1,4")
	d.confirm("Record")
	d.Sees("#main", "1.4 mmol/L")
	d.Audit("patient")
	for _, element := range []string{"blood cultures", "antibiotics"} {
		d.Press("Record " + element)
		d.confirm("Save")
	}
	d.Sees("#bundle-sepsis", "compliant")
	d.Press("List and amend")
	d.Press("Amend Pulse")
	d.Fill("value", "116")
	d.Fill("reason", "misread")
	d.Audit("amend")
	d.leaveBy("Amend")
	d.Sees("table", "116")

	d.Go(d.ward.URL + stay)
	d.Until("true")
	bed.Order(api.Order{TreatmentLimits: &[]clinical.TreatmentLimit{clinical.NoIntubation}})
	d.Sees(".identity", "No intubation")
	d.Press("Treatment limits")
	d.Type(" ")
	d.Fill("ordered_by", "Synthetic registrar")
	d.Press("Save")
	d.Sees(".identity", "No CPR")
	d.Sees(".identity", "No intubation")
	d.Press("Thresholds")
	d.Fill("thresholds.$measure.warning_high", "125")
	d.Fill("thresholds.$measure.until", time.Now().UTC().Add(2*time.Hour).Format("2006-01-02T15:04"))
	d.Fill("ordered_by", "Synthetic registrar")
	d.Press("Save")
	d.Sees("#own-settings", "warning high 125")
	d.Press("Discharge")
	d.confirm("Discharge")
	d.Sees("#summary", "draft")

	d.signIn("Synthetic registrar", auth.Physician, "/unsigned")
	d.Press(name)
	d.Press("Sign version")
	d.Sees("#summary", "signed, by Synthetic registrar")
	testenv.Eventually(t, func() error {
		found, err := client.Get[api.SearchResults](t.Context(), d.ward.As(auth.Nurse), "/search?q=SYNTHETIC-1")
		return testenv.Unless(err == nil && found.Total > 0, "the patient is not indexed: %v", err)
	})
	for path, text := range map[string]string{"search?q=SYNTHETIC-1": name, "rota": "Synthetic consultant", "analytics": "1 of 1"} {
		d.Go(d.ward.URL + "/" + path)
		d.Sees("main", text)
		d.Until(`document.title !== "run"`)
		d.Audit(strings.Split(path, "?")[0])
	}
}

func TestTheWallHidesNamesAndSaysWhenItIsCutOff(t *testing.T) {
	t.Parallel()
	d := openWorkstation(t)
	bed := d.ward.Admit("4B-12", func(admission *api.Admission) { admission.AdmittedAt = time.Now().Add(-65 * time.Minute) })
	d.signIn("Synthetic nurse", auth.Nurse, "/")
	d.Press("Wall mode")
	d.Sees("body.wall", "Overdue 5 min")
	bed.Record(wardtest.Pulse(95))
	d.Sees(".board", "Incomplete")
	d.Until(fmt.Sprintf(`![%q, %q].some(text => document.documentElement.outerHTML.includes(text))`, bed.Patient.Name, bed.Patient.MRN))
	d.Audit("wall")

	d.ward.Vigil.Stop()
	d.Sees("#connection:not([hidden])", "Connection lost")
	d.ward.Serve(nil)
	d.Until(`document.getElementById("connection").hidden`)
	d.Go(d.ward.URL + "/stays/" + bed.ID.String())
	d.Sees("main", "the display role may not do this")
}

func TestAnOperatorRepairsAParkedEvent(t *testing.T) {
	t.Parallel()
	d := openWorkstation(t, wardtest.With(wardtest.Settings{"GROUPS": "news2-scoring,recovery", "TEMPORAL_UI": "http://127.0.0.1:8233"}))
	bed := d.ward.Admit("4B-12")
	bed.Record(wardtest.FullSet()...)
	var published []events.Message
	testenv.Eventually(t, func() error {
		published = testenv.Published(t, d.ward.Kafka, events.ObservationRecorded)
		return testenv.Unless(len(published) > 0, "nothing is published")
	})
	good := string(published[0].Value)
	published[0].Value = []byte(good[:40])
	testenv.Produce(t, d.ward.Kafka, published[0])

	d.signIn("Synthetic operator", auth.Operator, "/")
	d.Sees("main", "The record cannot be read: 1 on observation.recorded")
	d.Sees("main", "Records behind")
	d.Audit("operations")
	d.Press("Cases")
	d.Sees("table", "Needs your decision")
	d.Audit("cases")
	require.Zero(t, d.ward.Count("SELECT count(*) FROM audit_entries WHERE action LIKE 'case.%'"))
	d.Press("Case 1")
	d.Sees("pre", good[:40])
	require.Equal(t, 1, d.ward.Count("SELECT count(*) FROM audit_entries WHERE action LIKE 'case.%'"), "seeing the record is audited")
	d.Until(`document.querySelector("a[href^='http://127.0.0.1:8233/namespaces/'][href*=recovery]")`)
	casePage := d.ward.URL + "/operations/cases/" + awaitCases(d.ward, "status=waiting", 1)[0].ID.String()

	d.Press("Correct and retry")
	d.Fill("value", good)
	d.Fill("reason", "cut short")
	d.leaveBy("Correct and retry")
	awaitCases(d.ward, "status=resolved", 1)
	d.Go(casePage)
	d.Sees("main", "Corrected by Synthetic operator")
	d.Audit("case")

	unmapped := strings.Replace(fhirReading("Patient/"+bed.Patient.ID.String(), "final", "K1", 4.1, "mmol/L", time.Now()), "http://loinc.org", "urn:test:lab", 1)
	d.ward.Send(auth.Device, "POST /fhir/Observation", unmapped)
	d.Go(d.ward.URL + "/operations/feeds")
	d.Audit("feeds")
	d.Press("Map")
	d.Fill("measure", "potassium")
	d.Press("Preview")
	d.leaveBy("Save")
	testenv.Eventually(t, func() error {
		return testenv.Unless(d.ward.Count("SELECT count(*) FROM observations WHERE measure = 'potassium'") == 1, "the held result is not attached")
	})
	d.Go(d.ward.URL + "/operations/audit?actor=Synthetic+operator")
	d.Sees("table", "case.retry")
	d.Audit("audit")
}

func TestTheBoardAnswersOnlyWhatItDrew(t *testing.T) {
	t.Parallel()
	d := openWorkstation(t)
	d.ward.IgnorePages(func(pager.Page) bool { return true })
	bed := d.ward.Admit("4B-12")
	bed.Record(unwell...)
	d.signIn("Synthetic nurse", auth.Nurse, "/")
	d.Sees(".board", "Paging nurse in charge")
	// A copy outside the live part of the page is the button as it was drawn.
	d.Until(`(document.body.prepend(document.querySelector(".board button").cloneNode(true)), window.alert = text => window.told = text)`)
	bed.Record(append(slices.Clone(collapsed), wardtest.Reading(clinical.Potassium, 7.1))...)
	bed.AwaitScoring()
	d.Press("Acknowledge")
	d.Until(`window.told?.startsWith("Not answered yet")`)
	assert.Equal(t, triage.Open, bed.Alert(clinical.RuleNEWS2).Status)

	d.Go(d.ward.URL)
	for _, alert := range bed.Alerts() {
		if alert.Pages {
			d.Sees(".board", alert.Explanation.Summary)
		}
	}
	d.Audit("ward-unanswered")
	d.Go(d.ward.URL + "/stays/" + bed.ID.String())
	d.Press("Escalate now")
	d.Sees(".timeline", "Escalated to the next step")
	d.Audit("patient-unanswered")
	d.Press("Acknowledge all")
	d.Sees("#alerts", "Answered by Synthetic nurse")
}
