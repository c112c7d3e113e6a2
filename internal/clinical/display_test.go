package clinical_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
)

func TestAConvertedValueHasThePlacesThatSuitIt(t *testing.T) {
	t.Cleanup(clinical.BuiltIn.Use)
	for _, c := range []struct{ measure, value, unit, shownIn, want string }{
		{"glucose", "2.9", "mmol/L", "mg/dL", "52 mg/dL"},
		{"glucose", "<20", "mg/dL", "mmol/L", "<1.1 mmol/L"},
		{"temperature", "104.2", "[degF]", "Cel", "40.1 °C"},
		{"temperature", "38.2", "Cel", "[degF]", "100.8 °F"},
		{"creatinine", "1.3", "mg/dL", "umol/L", "115 µmol/L"},
		{"creatinine", "100", "umol/L", "mg/dL", "1.13 mg/dL"},
		{"pao2", "7.9", "kPa", "mm[Hg]", "59 mmHg"},
		{"weight", "7.6", "lb", "kg", "3.45 kg"},
		{"weight", "154", "lb", "kg", "69.9 kg"},
		{"vasopressin", "2", "U/h", "U/min", "0.0333 U/min"},
		{"troponin", "12.345", "ng/mL", "ng/L", "12345 ng/L"},
		// These were not converted, and keep their places.
		{"glucose", "2.95", "mmol/L", "mmol/L", "2.95 mmol/L"},
		{"lactate", "1.95", "mEq/L", "mmol/L", "1.95 mmol/L"},
	} {
		catalogue, err := clinical.BuiltIn.ShownIn(map[clinical.Measure]string{clinical.Measure(c.measure): c.shownIn})
		require.NoError(t, err)
		catalogue.Use()
		reading, err := clinical.Normalize(clinical.RawReading{Measure: c.measure, Value: c.value, Unit: c.unit})
		require.NoError(t, err)
		assert.Equal(t, c.want, reading.Shown())
	}
}
