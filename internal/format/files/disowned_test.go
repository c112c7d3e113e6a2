package files_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAResultCorrectedToAnotherSpecimenIsNotTaken(t *testing.T) {
	t.Parallel()
	formats := map[string]func(value, status, specimen string) string{
		"table": func(value, status, specimen string) string {
			return fmt.Sprintf("mrn,time,test,value,unit,status,fluid\nSYNTHETIC-1,2026-05-01T09:00Z,2345-7,%s,mg/dL,%s,%s\n", value, status, specimen)
		},
		"HL7": func(value, status, specimen string) string {
			code := map[string]string{"final": "F", "corrected": "C"}[status]
			return message("ORU^R01", anOrder, fmt.Sprintf("OBX|1|NM|2345-7^^LN||%s|mg/dL|||||%s", value, code), "SPM|1|||X1^"+specimen)
		},
		"FHIR": func(value, status, specimen string) string {
			return observationWith("2345-7", fmt.Sprintf(`"identifier":[{"value":"N1"}],"status":%q,"valueQuantity":{"value":%s,"unit":"mg/dL"},`+
				`"specimen":{"reference":"#s"},"contained":[{"resourceType":"Specimen","id":"s","type":{"text":%q}}]`, status, value, specimen))
		},
	}
	for name, glucose := range formats {
		count := func(contents ...string) int {
			values, _ := charted(t, "", contents...)
			return len(values)
		}
		original := glucose("30", "final", "Blood")
		correction := glucose("30", "corrected", "CSF")
		assert.Equal(t, 1, count(original), name)
		assert.Zero(t, count(original, correction), name)
		assert.Zero(t, count(correction, original), "%s, in the other order", name)
		assert.Equal(t, 1, count(original, correction, glucose("30", "corrected", "Blood")), "%s, corrected back", name)
		if name != "FHIR" {
			assert.Equal(t, 1, count(original, glucose("12", "corrected", "CSF")), "%s: another value may be another result", name)
		}
	}
}

func TestAWeightInTwoUnitsIsTaken(t *testing.T) {
	t.Parallel()
	values, remarks := charted(t, "", "mrn,time,Weight\nSYNTHETIC-1,2026-05-01T09:00Z,7 lb 4 oz\n")
	assert.Len(t, values, 1, remarks)
}
