package files_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTreatmentsArePassedOverWithANote(t *testing.T) {
	for _, content := range []string{
		message("RAS^O17", "ORC|RE|1", "RXA|0|1|not a time||2193^^RXNORM|1|g"),
		message("OML^O21", "ORC|NW|1", "OBR|1|1||600-7^^LN", "OBX|1|ST|Q^On antibiotics?^L||No"),
		`{"resourceType": "MedicationAdministration", "status": "completed"}`,
		`{"resourceType": "Specimen"}`,
	} {
		collection := read(t, "", content)
		assert.Empty(t, readings(collection), content)
		assert.Empty(t, collection.Rejections, content)
		assert.Contains(t, said(collection.Notes), "passed over", content)
	}
}
