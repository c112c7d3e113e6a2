package fhir_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/testkit/charttest"
)

func TestOwnMeasuresAreWrittenAsWhatTheyAre(t *testing.T) {
	charttest.UseCatalogue(t, charttest.OwnMeasures)
	written := func(measure, value, unit string) string {
		reading, err := clinical.Normalize(clinical.RawReading{Measure: measure, Value: value, Unit: unit, At: charttest.Start})
		require.NoError(t, err)
		text, err := json.Marshal(fhir.NewObservation(&reading, nil))
		require.NoError(t, err)
		return string(text)
	}
	assert.Contains(t, written("dipstick", "2+", ""), `"valueCodeableConcept":{"coding":[{"system":"urn:vigil:answer","code":"2+"`)
	assert.Regexp(t, `laboratory.*"2276-4".*"value":445,.*"code":"ug/L"`, written("ferritin", "1000", "pmol/L"))
	assert.Regexp(t, `"exam".*"valueQuantity":{"value":3,"unit":"per shift"}`, written("stools", "3", ""))
	assert.NotContains(t, written("troponin", "52", "ng/L"), "loinc", "it may be I or T")
	assert.Contains(t, written("troponin_t", "52", "ng/L"), "67151-1")
}

func TestAnyScoresIDIsValid(t *testing.T) {
	ids := map[string]bool{}
	for _, name := range []clinical.ScoreName{"news2", "ward_mews", "fourteen_chars", "modified_early_warning_a", "modified_early_warning_b"} {
		id := fhir.ScoreID(uuid.Max, name, time.Date(2030, time.May, 1, 0, 0, 0, 0, time.UTC))
		assert.Regexp(t, `^[A-Za-z0-9.-]{1,64}$`, id)
		ids[id] = true
	}
	assert.Len(t, ids, 5)
}
