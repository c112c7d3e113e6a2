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
