package files_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/format/files"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

func pulse(id, status, subject string, value int) string {
	return fmt.Sprintf(`{"resourceType":"Observation","id":%q,"status":%q,"subject":{"reference":%q},"effectiveDateTime":"2025-03-04T08:00:00Z",`+
		`"code":{"coding":[{"system":"http://loinc.org","code":"8867-4"}]},"valueQuantity":{"value":%d}}`, id, status, subject, value)
}

const patient = `{"resourceType":"Patient","id":"p","identifier":[{"system":"urn:h","value":"A"}]}`

func TestReferencesAreResolvedInAnyOrderAndAcrossFiles(t *testing.T) {
	bundle := `{"resourceType":"Bundle","type":"collection","entry":[
		{"resource":` + pulse("1", "final", "urn:uuid:1", 72) + `}, {"resource":{"resourceType":"Device"}}, {"fullUrl":"urn:uuid:1","resource":` + patient + `}]}`
	for name, contents := range map[string][]string{
		"bundle": {bundle},
		"array":  {"[" + patient + ",\n" + pulse("1", "final", "Patient/p", 72) + "]"},
		"files":  {zipped(t, pulse("1", "final", "https://h.example/fhir/Patient/p", 72)+"\r\n\r\n"), "\ufeff" + patient},
	} {
		collection := read(t, "", contents...)
		assert.Empty(t, collection.Rejections, name)
		assert.Equal(t, []string{"A 2025-03-04T08:00 heart_rate 72"}, readings(collection), name)
		assert.Equal(t, files.Subject{MRN: "A", Authority: "urn:h"}, collection.Patients[0].Subject, name)
	}
}

func TestOnlyTheVersionInForceIsTaken(t *testing.T) {
	collection := read(t, "", strings.Join([]string{
		`{"resourceType": "Obser`, patient,
		pulse("1", "final", "Patient/p", 172), pulse("1", "corrected", "Patient/p", 72), pulse("1", "final", "Patient/p", 172),
		pulse("2", "final", "Patient/p", 30), pulse("2", "entered-in-error", "Patient/p", 30),
	}, "\n"))
	assert.Equal(t, []string{"A 2025-03-04T08:00 heart_rate 72"}, readings(collection))
	assert.Contains(t, said(collection.Rejections), "f:1: not JSON")
	assert.Contains(t, collection.Tally.Lines(), "FHIR Observation: 5 (4 were cancelled or replaced, 1 gave readings)")
}

func TestAProfileMapsASendersOwnCode(t *testing.T) {
	local := strings.Replace(pulse("1", "final", "Patient/p", 72), "http://loinc.org", "urn:h", 1)
	assert.Contains(t, said(read(t, "", local).Notes), `"urn:h|8867-4" is not mapped`)
	assert.Equal(t, []string{"p 2025-03-04T08:00 heart_rate 72"}, readings(read(t, `codes: {"urn:h|8867-4": {measure: heart_rate}}`, local)))
}

func TestEveryResourceOfMIMICIsAccountedFor(t *testing.T) {
	paths, err := filepath.Glob(testenv.Data(t, "data", "mimic-iv-fhir-demo", "*.ndjson.gz"))
	require.NoError(t, err)
	collection := readPaths(t, write(t, "time: {shift_back: 180}"), paths...)
	assert.Empty(t, collection.Rejections)
	assert.Equal(t, []string{
		"FHIR Encounter: 637 (637 named patients or stays)",
		"FHIR Location: 31 (31 had nothing that Vigil tracks)",
		"FHIR Observation: 9042 (5536 gave readings, 2742 had nothing that Vigil tracks, 764 had no value)",
		"FHIR Organization: 1 (1 had nothing that Vigil tracks)",
		"FHIR Patient: 100 (100 named patients or stays)",
	}, collection.Tally.Lines())
	assert.Contains(t, said(collection.Notes), "an implausible temperature is flagged, and not scored (37 times")
}
