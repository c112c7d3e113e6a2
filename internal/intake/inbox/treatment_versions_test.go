package inbox_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/format/hl7"
)

func TestATreatmentIsNoLongerHeldOnceItIsCorrected(t *testing.T) {
	h := admitted(t)
	h.openBundle()
	h.give("A", ceftriaxone, "1|g", 120, "A")
	h.administer("a", "completed", "2193", 120)
	h.give("B", ceftriaxone, "1|g", 120, "A")
	require.Equal(t, []string{"held", "held", "held"}, h.statuses())

	h.give("A", ceftriaxone, "1|g", 4, "U")
	h.administer("a", "entered-in-error", "2193", 120)
	h.give("C", ceftriaxone, "1|g", 5, "U")
	h.give("C", ceftriaxone, "1|g", 120, "A")

	assert.Equal(t, []string{"applied", "applied", "held", "applied", "applied", "applied", "applied"}, h.statuses())
	assert.Equal(t, "4", h.doneAt("antibiotics"))
}

func TestAHeldTreatmentThatWasAnotherPatientsTicksNothing(t *testing.T) {
	h := admitted(t)
	dose := func(mrn string) {
		h.post(fhir.TypeMedicationAdministration, fmt.Sprintf(`"subject": {"identifier": {"value": %q}}, "identifier": [{"value": "D1"}],
			"status": "completed", "effectiveDateTime": %q, "dosage": {"route": {"text": "IV"}},
			"medicationCodeableConcept": {"coding": [{"system": "http://www.whocc.no/atc", "code": "J01DD04"}]}`, mrn, h.minute(3).Format(time.RFC3339)))
	}
	dose("S2")
	require.Equal(t, []string{"held"}, h.statuses())
	dose("S1")
	assert.NotContains(t, h.statuses(), "held")

	h.openBundle()
	assert.Equal(t, "3", h.doneAt("antibiotics"))
	h.admit("S2", false)
	h.openBundle()
	assert.Equal(t, "pending", h.doneAt("antibiotics"))
}

func TestADoseCorrectedToAnotherPatientIsTakenBackFromTheFirst(t *testing.T) {
	h := open(t)
	h.admit("S2", false)
	h.admit("S1", false)
	h.openBundle()
	h.give("A", ceftriaxone, "1|g", 4, "A")
	require.Equal(t, "4", h.doneAt("antibiotics"))

	moved := fmt.Sprintf("MSH|^~\\&|LAB|MAIN|||%s||RAS^O17|M|P|2.5.1\rPID|1||S2\rORC|RE||A\rRXA|0|1|%s||%s|1|g%sCP|U\rRXR|IV",
		stamp(time.Now()), stamp(h.minute(4)), ceftriaxone, strings.Repeat("|", 13))
	require.NoError(t, h.inbox.ReceiveHL7(t.Context(), hl7.Frame{Data: []byte(moved)}).Verdict.Refusal)

	assert.Equal(t, "pending", h.doneAt("antibiotics"))
}
