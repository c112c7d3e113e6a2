package importer_test

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/files"
	"github.com/vigil-health/vigil/internal/web/api"
	"github.com/vigil-health/vigil/internal/web/client"
	"github.com/vigil-health/vigil/internal/web/importer"
)

func TestAFileJoinsTheStayThatWasFiledUnderItsServersIDs(t *testing.T) {
	const resources = `{"resourceType":"Patient","id":"p","identifier":[{"type":{"text":"FHIR"},"system":"http://ehr.example","value":"aB3"},{"type":{"text":"MRN"},"system":"urn:h","value":"SYNTHETIC-1"}]}
{"resourceType":"Encounter","id":"e","status":"finished","subject":{"reference":"Patient/p"},"identifier":[{"type":{"text":"FHIR"},"system":"http://ehr.example","value":"eX"},{"type":{"text":"CSN"},"system":"urn:h","value":"1001"}]}
{"resourceType":"Observation","status":"final","encounter":{"reference":"Encounter/e"},"effectiveDateTime":"2025-03-04T08:00:00Z","code":{"coding":[{"system":"http://loinc.org","code":"8867-4"}]},"valueQuantity":{"value":70}}
`
	path := filepath.Join(t.TempDir(), "export.ndjson")
	require.NoError(t, os.WriteFile(path, []byte(resources), 0o600))
	collection, err := files.Read([]string{path}, &files.Profile{}, time.Time{})
	require.NoError(t, err)
	require.Equal(t, files.Subject{MRN: "SYNTHETIC-1", Authority: "urn:h", Visit: "1001"}, collection.Patients[0].Subject)

	earlier := api.Encounter{Status: clinical.Active, Visit: "eX", Backfill: true}
	earlier.Patient.Authority = "http://ehr.example"
	vigil := &server{stays: map[string][]api.Encounter{"aB3": {earlier}}}
	sender := importer.Importer{Client: client.Client{URL: "http://vigil.invalid", HTTP: &http.Client{Transport: vigil}}, Progress: func(int) {}}
	summary, err := sender.Send(t.Context(), collection.Patients)
	require.NoError(t, err)
	assert.Equal(t, importer.Summary{Patients: 1, Accepted: 1}, summary)
}
