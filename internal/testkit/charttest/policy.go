package charttest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/policy"
)

// OwnMeasures is a policy with measures of each kind.
const OwnMeasures = `
measures:
  ferritin: {unit: ug/L, other_units: {pmol/L: 0.445}, plausible: [0, 100000], loinc: [2276-4], names: [Ferr]}
  rass: {label: RASS, plausible: [-5, 4]}
  drain: {label: Drain loss, unit: mL, plausible: [0, 5000]}
  dipstick: {label: Urine protein, values: [none, trace, 1+, 2+, not detected], loinc: [20454-5]}
  urine_sodium: {unit: mmol/L, plausible: [0, 400], loinc: [2955-3]}
  csf_glucose: {label: Glucose (CSF), unit: mmol/L, plausible: [0, 50]}
  ionised_calcium: {unit: mmol/L, plausible: [0.2, 3], loinc: [1994-3], names: [Ca++]}
  troponin_t: {unit: ng/L, plausible: [0, 100000], loinc: [67151-1]}
  stools: {unit: per shift, plausible: [0, 30]}
`

// UseCatalogue puts a policy's catalogue in use in the whole process, so its test must not be parallel.
func UseCatalogue(t testing.TB, yaml string) {
	t.Helper()
	hospital, err := policy.Parse(yaml)
	require.NoError(t, err)
	hospital.Catalogue().Use()
	t.Cleanup(clinical.BuiltIn.Use)
}
