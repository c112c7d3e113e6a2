package scenarios_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/care"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
	"github.com/vigil-health/vigil/internal/web/api"
)

type fedValue struct {
	loinc string
	value float64
	unit  string
}

// These make a positive screen, and call for fluids: 2100 mL.
var septicValues = []fedValue{{"9279-1", 24, "/min"}, {"8480-6", 96, "mm[Hg]"}, {"29463-7", 70, "kg"}, {"2524-7", 4.2, "mmol/L"}}

func TestBundlesCompleteFromFeedsAlone(t *testing.T) {
	t.Parallel()
	f := openFeed(t, wardtest.Policy(`treatments: {antibiotic: ["99PHARM|TAZ45"]}`))
	// The patients' own scores page. Whether a bundle did is counted in its alerts.
	f.IgnorePages(func(page pager.Page) bool { return page.EncounterID != nil })
	zero := time.Now().Add(-40 * time.Minute).Truncate(time.Second)
	minute := func(offset int) time.Time { return zero.Add(time.Duration(offset) * time.Minute) }
	// Whether infection is suspected is a clinician's to say, and no feed's.
	suspect := func(mrn string) sepsisBed {
		bed := sepsisBed{f.stay(mrn, clinical.Active), f.Ward}
		bed.infection(clinical.InfectionSuspected)
		return bed
	}
	requireComplete := func(bed sepsisBed, sender string) {
		t.Helper()
		bundle := bed.bundle()
		require.Equal(t, care.Compliant, bundle.Status, "%+v", bundle.Elements)
		assert.NotNil(t, bundle.ScreenID)
		for _, name := range []care.ElementName{"blood_cultures", "antibiotics", "fluids", "vasopressors"} {
			assert.Contains(t, bundle.Elements.Named(name).Feed.Sender, sender, name)
		}
		for _, alert := range bed.Alerts() {
			assert.NotEqual(t, clinical.RuleBundleOverdue, alert.Rule)
		}
	}

	t.Log("in HL7")
	stamp := func(offset int) string { return minute(offset).Format("20060102150405-0700") }
	report := func(offset int, values ...fedValue) {
		segments := []string{pid("S1"), fmt.Sprintf("OBR|1||R%d|panel|||%s", offset, stamp(offset))}
		for _, v := range values {
			segments = append(segments, obx(v.loinc+"^^LN", fmt.Sprint(v.value), v.unit, "F"))
		}
		f.send("AA", "ORU^R01", segments...)
	}
	give := func(offset int, drug, amount string) {
		f.send("AA", "RAS^O17", pid("S1"), fmt.Sprint("ORC|RE||M", offset), fmt.Sprintf("RXA|0|1|%s||%s|%s", stamp(offset), drug, amount), "RXR|IV")
	}
	f.send("AA", "OML^O21", pid("S1"), "ORC|SC|C1", "OBR|1|C1||600-7^Blood culture^LN", "SPM|1|||BLD"+strings.Repeat("|", 13)+stamp(-5))
	f.send("AA", "ADT^A01", "EVN||"+stamp(-10), pid("S1"), pv1("4B^^1", "V1"))
	bed := suspect("S1")
	report(0, septicValues...)
	require.Equal(t, care.Open, bed.bundle().Status)
	give(5, "TAZ45^Tazocin^99PHARM", "4.5|g")
	give(6, "PARA^Paracetamol^99PHARM", "1|g")
	give(10, "847630^^RXNORM", "1|L")
	give(20, "313002^^RXNORM", "1100|mL")
	report(25, fedValue{"8480-6", 82, "mm[Hg]"}, fedValue{"2524-7", 3.1, "mmol/L"})
	give(30, "C01CA03^Noradrenaline^WC", "0.1|ug/kg/min")
	f.send("AA", "ORU^R01", pid("S1"), "OBR|1|C1||600-7^Blood culture^LN|||"+stamp(-5), "OBX|1|ST|GROWTH^^99LAB||None so far||||||P")
	testenv.Eventually(t, func() error {
		return testenv.Unless(f.Count("SELECT count(*) FROM inbound_messages WHERE status <> 'applied'") == 0, "a message is still held")
	})
	requireComplete(bed, "PAS@MAIN")
	assert.Contains(t, f.Send(auth.Nurse, "GET /api/v1"+bed.Path+"/timeline", "").Body, "from the feed: antibiotics done")
	unlisted := wardtest.All[api.UnlistedTreatmentCode](f.Ward, "/unlisted-treatment-codes?intravenous=true")
	require.Len(t, unlisted, 1)
	assert.Equal(t, "Paracetamol", unlisted[0].Label)

	t.Log("in FHIR")
	const subject = "Patient?identifier=urn:test:mrn|S2"
	post := func(status int, route, body string) wardtest.Response {
		t.Helper()
		response := f.Send(auth.Device, route, body)
		require.Equal(t, status, response.Status, response.Body)
		return response
	}
	observe := func(offset int, values ...fedValue) {
		var resources []string
		for _, v := range values {
			resources = append(resources, fhirReading(subject, "final", v.loinc, v.value, v.unit, minute(offset), `"performer": [{"display": "Nurse"}],`))
		}
		post(http.StatusOK, "POST /fhir", fhirBundle("transaction", resources...))
	}
	administration := func(offset int, status, medication string, millilitres int) string {
		return fmt.Sprintf(`{"resourceType": "MedicationAdministration", "status": %q, "subject": {"reference": %q}, "effectiveDateTime": %q, %s,
			"dosage": {"route": {"coding": [{"system": "http://snomed.info/sct", "code": "47625008"}]}, "dose": {"value": %d, "code": "mL"}}}`,
			status, subject, minute(offset).Format(time.RFC3339), medication, millilitres)
	}
	rxNorm := func(member, code string) string {
		return fmt.Sprintf(`%q: {"coding": [{"system": "http://www.nlm.nih.gov/research/umls/rxnorm", "code": %q}]}`, member, code)
	}
	fhirCall[struct{}](f.Ward, http.StatusOK, "POST ", fhirBundle("transaction", strings.Replace(fhirPatient, "S1", "S2", 1), fmt.Sprintf(
		`{"resourceType": "Encounter", "status": "in-progress", "subject": {"reference": "urn:uuid:0"}, "period": {"start": %q}, "location": [{"location": {"display": "4B"}}]}`,
		minute(-10).Format(time.RFC3339))))
	bed = suspect("S2")
	observe(0, septicValues...)
	require.Equal(t, care.Open, bed.bundle().Status)
	post(http.StatusOK, "POST /fhir", fhirBundle("transaction",
		administration(5, "completed", `"medicationReference": {"reference": "urn:uuid:1"}`, 50),
		`{"resourceType": "Medication", `+rxNorm("code", "1659149")+`}`,
		fmt.Sprintf(`{"resourceType": "Specimen", "subject": {"reference": %q}, "request": [{"reference": "urn:uuid:3"}], "collection": {"collectedDateTime": %q}}`,
			subject, minute(2).Format(time.RFC3339)),
		`{"resourceType": "ServiceRequest", "code": {"coding": [{"system": "http://loinc.org", "code": "600-7"}]}}`,
		administration(10, "completed", rxNorm("medicationCodeableConcept", "847630"), 2100),
		`{"resourceType": "MedicationAdministration", "status": "unheard-of"}`,
	))
	observe(25, fedValue{"8480-6", 82, "mm[Hg]"}, fedValue{"2524-7", 3.1, "mmol/L"})
	infusion := rxNorm("medicationCodeableConcept", "7512")
	created := post(http.StatusCreated, "POST /fhir/MedicationAdministration", administration(30, "in-progress", infusion, 50))
	requireComplete(bed, "device")

	t.Log("the address that was given takes a correction")
	_, id, _ := strings.Cut(created.Header.Get("Location"), "/MedicationAdministration/")
	post(http.StatusOK, "PUT /fhir/MedicationAdministration/"+id, administration(30, "entered-in-error", fmt.Sprintf(`"id": %q, %s`, id, infusion), 50))
	assert.Equal(t, care.Pending, bed.bundle().Elements.Named("vasopressors").Status)
	post(http.StatusUnprocessableEntity, "POST /fhir/MedicationAdministration", `{"resourceType": "MedicationAdministration", "status": "unheard-of"}`)
	assert.Equal(t, http.StatusMethodNotAllowed, f.Send(auth.Nurse, "GET /fhir/MedicationAdministration/"+id, "").Status)
}
