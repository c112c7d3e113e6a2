package fhirapi_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestADoseCannotMoveToAnotherPatient(t *testing.T) {
	t.Parallel()
	f := openFeed(t)
	_, first := f.admit()
	_, second := f.admit()
	put := func(id, patient, status string) int {
		dose := fmt.Sprintf(`{"resourceType":"MedicationAdministration","id":%q,"status":%q,"subject":{"reference":%q},"effectiveDateTime":%q,
			"medicationCodeableConcept":{"coding":[{"system":"http://www.whocc.no/atc","code":"J01DD04"}]}}`, id, status, patient, f.then.Format(time.RFC3339))
		return f.send("PUT /MedicationAdministration/"+id, []byte(dose)).Code
	}
	assert.Equal(t, http.StatusOK, put("a", first, "completed"))
	assert.Equal(t, http.StatusConflict, put("a", second, "completed"))
	assert.Equal(t, 1, f.count("treatment_reports"))
	assert.Equal(t, http.StatusOK, put("a", first, "entered-in-error"))
	assert.Equal(t, http.StatusOK, put("b", second, "completed"))
}

func TestADoseCannotMoveByItsIdentifierOrInABundle(t *testing.T) {
	t.Parallel()
	f := openFeed(t)
	_, first := f.admit()
	_, second := f.admit()
	dose := func(number, patient, status string) string {
		return fmt.Sprintf(`{"resourceType":"MedicationAdministration","identifier":[{"value":%q}],"status":%q,"subject":{"reference":%q},"effectiveDateTime":%q,
			"medicationCodeableConcept":{"coding":[{"system":"http://www.whocc.no/atc","code":"J01DD04"}]}}`, number, status, patient, f.then.Format(time.RFC3339))
	}
	post := func(body string) int { return f.send("POST /MedicationAdministration", []byte(body)).Code }
	assert.Equal(t, http.StatusCreated, post(dose("D1", first, "completed")))
	assert.Equal(t, http.StatusConflict, post(dose("D1", second, "completed")))
	assert.Equal(t, http.StatusConflict, f.send("PUT /MedicationAdministration?identifier=D1", []byte(dose("D1", second, "completed"))).Code)
	assert.Equal(t, http.StatusCreated, post(dose("D1", first, "entered-in-error")))
	assert.Equal(t, http.StatusCreated, post(dose("D1", second, "completed")), "the first has been withdrawn")

	assert.Equal(t, http.StatusCreated, post(dose("D2", first, "completed")))
	for _, status := range []string{"completed", "completed", "in-progress"} {
		answer := f.send("POST ", fmt.Appendf(nil, `{"resourceType":"Bundle","type":"transaction",
			"entry":[{"request":{"method":"POST","url":"MedicationAdministration"},"resource":%s}]}`, dose("D2", second, status)))
		assert.Equal(t, http.StatusOK, answer.Code)
		assert.Contains(t, answer.Body.String(), "cannot move to another patient")
	}
	const ofD2 = "treatment_reports WHERE report::text LIKE '%D2%' AND "
	assert.Equal(t, 1, f.count(ofD2+"report ->> 'outcome' = 'given'"))
	assert.Equal(t, 2, f.count(ofD2+"report ->> 'disputed' = 'true'"), "the first patient's is taken back")
}
