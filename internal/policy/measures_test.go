package policy_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/policy"
)

func TestABuiltInMeasureCanBeWrittenOutWithItsOwnCode(t *testing.T) {
	hospital, err := policy.Parse("measures:\n  calcium: {label: Calcium, unit: mmol/L, plausible: [0.5, 6], loinc: [2000-8, 29265-6], names: [Ca, Kalzium]}")
	require.NoError(t, err)
	assert.False(t, hospital.Catalogue().Definition(clinical.Calcium).Own)
}

func TestACodeOrANameWithTwoMeaningsIsRefused(t *testing.T) {
	const ours = "measures:\n  ours:\n    plausible: [0, 9]\n"
	for text, want := range map[string]string{
		ours + "    loinc:\n      - 2276-4\n      - 2000-8\n":                        "line 6: .*2000-8 is a code of the built-in measure calcium",
		ours + "    loinc: [85354-9]\n":                                              "line 4: .*is a panel",
		ours + "    loinc: [2276-4]\n  theirs: {plausible: [0, 9], loinc: [2276-4]}": "line 5: .*a code of ours too",
		ours + "    label: Pulse\n":                                                  "line 4: .*built-in measure heart_rate",
		ours + "    names: [Mine, B.P.]\n":                                           "line 4: .*built-in measure blood_pressure",
		ours + "  theirs: {plausible: [0, 9], label: OURS}":                          "line 4: .*a name of ours too",
		"measures:\n  temp: {plausible: [0, 9]}":                                     "line 2: .*built-in measure temperature",
		"measures:\n  time: {plausible: [0, 9]}":                                     "line 2: .*for something else",
		"measures:\n  sodium: {loinc: [2823-3]}":                                     "line 2: .*built-in measure potassium",
		"measures:\n  heart_rate: {label: Sats}":                                     "line 2: .*built-in measure spo2",
	} {
		_, err := policy.Parse(text)
		require.Error(t, err, text)
		assert.Regexp(t, want, err.Error())
	}
}

func TestAValueWithNoUnitIsCanonicalWhateverIsShown(t *testing.T) {
	hospital, err := policy.Parse(`
measures: {girth: {unit: cm, other_units: {in: 2.54}, plausible: [10, 300]}}
display_units: {girth: in, weight: lb, systolic_bp: kPa}`)
	require.NoError(t, err)
	for _, measure := range []string{"girth", "weight", "systolic_bp"} {
		reading, err := hospital.Catalogue().Normalize(clinical.RawReading{Measure: measure, Value: "90", UnitImplied: true})
		require.NoError(t, err)
		assert.Equal(t, "90", reading.Value.String(), measure)
	}
}
