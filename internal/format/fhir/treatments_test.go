package fhir_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical/treatment"
	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/format/terminology"
)

// countedAs says what a bundle would count a resource as, for a patient of 80 kg.
func countedAs(t *testing.T, resource []byte) string {
	t.Helper()
	read, err := fhir.ReadTreatment(resource, &terminology.TreatmentCodes{})
	require.NoError(t, err)
	history := treatment.InForce([]treatment.Report{read.Report})
	switch {
	case len(history) == 0, read.Fault != "", read.Kind != treatment.BloodCulture && read.Route != treatment.Intravenous:
		return ""
	case read.Kind != treatment.Crystalloid:
		return string(read.Kind)
	case read.IsBolus(80):
		return fmt.Sprintf("%.0f mL", read.Volume.Millilitres(80))
	default:
		return ""
	}
}

func coded(system terminology.System, code string) string {
	return fmt.Sprintf(`{"coding": [{"system": %q, "code": %q}]}`, system, code)
}

func TestWhichResourcesCountAsTreatments(t *testing.T) {
	vein := `"route": ` + coded(terminology.SNOMED, "47625008")
	given := func(status, drug, dosage, more string) string {
		return fmt.Sprintf(`{"resourceType": "MedicationAdministration", "status": %q, "effectiveDateTime": "2026-03-04T10:00:00Z",
			"medicationCodeableConcept": %s, "dosage": {%s} %s}`, status, coded(terminology.RxNorm, drug), dosage, more)
	}
	litre := vein + `, "dose": {"value": 1, "code": "L"}`
	medication := func(members string) string {
		return `, "medicationReference": {"reference": "#m"}, "contained": [{"resourceType": "Medication", "id": "m", ` + members + `}]`
	}
	taken := `"collection": {"collectedDateTime": "2026-03-04T10:00:00Z"}`
	specimen := func(status, kind, more string) string {
		return fmt.Sprintf(`{"resourceType": "Specimen", "status": %q, "type": %s, %s}`, status, coded(terminology.SNOMED, kind), more)
	}
	request := func(test string) string {
		return taken + `, "contained": [{"resourceType": "ServiceRequest", "id": "r", "code": ` + coded(terminology.LOINC, test) + `}]`
	}
	for resource, want := range map[string]string{
		given("completed", "11124", vein, ""):                                              "antibiotic",
		given("in-progress", "7512", vein, ""):                                             "vasopressor",
		given("completed", "11124", vein, `, "notGiven": true`):                            "",
		given("completed", "11124", vein, `, "wasNotGiven": true`):                         "",
		given("not-done", "11124", vein, ""):                                               "",
		given("on-hold", "11124", vein, ""):                                                "",
		given("stopped", "7512", vein, ""):                                                 "",
		given("entered-in-error", "11124", vein, ""):                                       "",
		given("unknown", "11124", vein, ""):                                                "",
		given("completed", "161", vein, ""):                                                "",
		given("completed", "11124", `"route": `+coded(terminology.SNOMED, "26643006"), ""): "",
		given("completed", "11124", vein, `, "effectiveDateTime": "2026-03-04"`):           "",

		given("completed", "", vein, medication(`"code": `+coded(terminology.ATC, "J01DH02"))):                                     "antibiotic",
		given("completed", "", vein, medication(`"ingredient": [{"itemCodeableConcept": `+coded(terminology.RxNorm, "2193")+`}]`)): "antibiotic",
		given("completed", "", "", medication(`"code": `+coded(terminology.RxNorm, "2193")+`, "form": {"text": "Eye drops"}`)):     "",

		given("completed", "847630", litre, ""):                                                                                                     "1000 mL",
		given("completed", "847630", litre+`, "rateQuantity": {"value": 20, "code": "mL/min"}`, ""):                                                 "1000 mL",
		given("completed", "847630", litre+`, "rateQuantity": {"value": 1.5, "code": "mL/kg/h"}`, ""):                                               "",
		given("completed", "847630", litre+`, "rateRatio": {"numerator": {"value": 1, "code": "L"}, "denominator": {"value": 8, "code": "h"}}`, ""): "",

		specimen("available", "446131002", taken):             "blood_culture",
		specimen("available", "119297000", request("600-7")):  "blood_culture",
		specimen("available", "119297000", request("6463-4")): "blood_culture",
		specimen("available", "119297000", request("2160-0")): "",
		specimen("available", "122575003", request("6463-4")): "",
		specimen("available", "119297000", taken):             "",
		specimen("available", "446131002", `"note": []`):      "",
		specimen("unsatisfactory", "446131002", taken):        "",
		specimen("entered-in-error", "446131002", taken):      "",
	} {
		assert.Equal(t, want, countedAs(t, []byte(resource)), resource)
	}
}

func TestATreatmentTakesWhatItNeedsFromItsBundle(t *testing.T) {
	blood := `"resourceType": "Specimen", "collection": {"collectedDateTime": "2026-03-04T10:00:00Z"}, "type": ` + coded(terminology.SNOMED, "119297000")
	entries := []fhir.Entry{
		{Resource: []byte(`{"resourceType": "MedicationAdministration", "status": "completed", "effectiveDateTime": "2026-03-04T10:00:00Z",
			"medicationReference": {"reference": "https://ehr.example/fhir/Medication/m"}}`)},
		{Resource: []byte(`{` + blood + `, "request": [{"reference": "urn:uuid:r"}]}`)},
		{Resource: []byte(`{` + blood + `, "id": "named"}`)},
		{Resource: []byte(`{` + blood + `, "id": "other"}`)},
		{Resource: []byte(`{"resourceType": "Medication", "id": "m", "code": ` + coded(terminology.RxNorm, "2193") + `}`)},
		{FullURL: "urn:uuid:r", Resource: []byte(`{"resourceType": "ServiceRequest", "specimen": [{"reference": "Specimen/named"}], "code": ` + coded(terminology.LOINC, "600-7") + `}`)},
	}
	referents := fhir.NewTreatmentReferents(entries)
	for i, want := range []string{"antibiotic", "blood_culture", "blood_culture", ""} {
		assert.Equal(t, want, countedAs(t, referents.Enclose(&entries[i])), "entry %d", i)
	}
}

func TestACulturesResultFollowsTheSpecimenInItsBundle(t *testing.T) {
	specimen := func(status string) []byte {
		return fmt.Appendf(nil, `{"resourceType": "Specimen", "id": "s", "status": %q, "collection": {"collectedDateTime": "2026-03-04T10:00:00Z"}}`, status)
	}
	resultWith := func(status string) []byte {
		bundle := fhir.Bundle{Entry: []fhir.Entry{
			{Resource: []byte(`{"resourceType": "Observation", "status": "final", "specimen": {"reference": "urn:uuid:s"}, "code": ` + coded(terminology.LOINC, "600-7") + `}`)},
			{FullURL: "urn:uuid:s", Resource: specimen(status)},
		}}
		bundle.EncloseSpecimens()
		return bundle.Entry[0].Resource
	}
	assert.Equal(t, "blood_culture", countedAs(t, resultWith("available")))
	assert.Empty(t, countedAs(t, resultWith("unsatisfactory")))

	var reports []treatment.Report
	for _, resource := range [][]byte{resultWith("available"), specimen("entered-in-error")} {
		read, err := fhir.ReadTreatment(resource, &terminology.TreatmentCodes{})
		require.NoError(t, err)
		reports = append(reports, read.Report)
	}
	assert.Empty(t, treatment.InForce(reports))
}
