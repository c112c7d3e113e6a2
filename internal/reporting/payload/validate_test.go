package payload_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/reporting/measure"
	"github.com/vigil-health/vigil/internal/reporting/payload"
)

var heading = payload.Heading{FacilityID: "f", Start: time.Now(), End: time.Now(), Now: time.Now(), Measure: measure.Description{Canonical: "urn:m|1"}}

func TestValidationFindsEachKindOfFault(t *testing.T) {
	report := heading.Individual("r", "p", []measure.Stay{{Encounter: fhir.Refer("Encounter", "e"), InPopulation: true, Ended: true}})
	file, err := payload.PatientFile(report, map[string]json.RawMessage{
		"Patient/p":   []byte(`{"resourceType": "Patient", "id": "p", "birthDate": "1960-01-01"}`),
		"Encounter/e": []byte(`{"resourceType": "Encounter", "id": "e", "status": "finished", "class": {"code": "IMP"}, "location": [{"location": {"reference": "Location/l"}}]}`),
		"Location/l":  []byte(`{"resourceType": "Location", "id": "l"}`),
		"Location/x":  []byte(`{"resourceType": "Location", "id": "x"}`),
	})
	require.NoError(t, err)
	assert.Equal(t, 4, strings.Count(string(file), "\n"), "only what is cited, and what that refers to")
	assert.Empty(t, payload.Validate(file))
	for change, want := range map[[2]string]string{
		{`"class"`, `"klass"`}: "class is missing", {"finished", "over"}: "not a legal one", {"1960-01-01", "1/1/60"}: "birthDate is not a date",
		{"Location/l", "Location/m"}: "Location/m is not in the file", {`"count":0`, `"count":2`}: "counts do not agree",
	} {
		faults := payload.Validate([]byte(strings.Replace(string(file), change[0], change[1], 1)))
		require.Len(t, faults, 1, change)
		assert.Contains(t, faults[0], want)
	}
}

func TestASummaryHasNoScoreWithoutADenominator(t *testing.T) {
	summary, err := json.Marshal(heading.Summary("r", payload.Counts{Stays: 5, Ended: 4, CommunityOnset: 1}))
	require.NoError(t, err)
	assert.Contains(t, string(summary), `"measureScore":{"value":0.25}`)
	assert.Equal(t, 3, strings.Count(string(summary), "measureScore"), "there is no hospital-onset event to have died")
}
