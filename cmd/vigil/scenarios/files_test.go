package scenarios_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
)

const examples = "../../../docs/examples/synthetic-"

func TestADryRunNeedsNoServerAndAccountsForWhatItLeaves(t *testing.T) {
	t.Parallel()
	run := wardtest.Spawn(t, nil, "import", "--dry-run", "--time-zone=Asia/Tokyo", "--profile", examples+"export.yaml", examples+"export.txt", "absent.csv")
	assert.Equal(t, 1, run.Wait())
	assert.Equal(t, 21, strings.Count(run.Stdout.String(), "\n"))
	assert.Contains(t, run.Stdout.String(), `{"patient":"SYNTHETIC-1","measure":"temperature","value":38.6,"unit":"Cel","effective_at":"2025-03-04T04:00:00Z"`)
	assert.Contains(t, run.Stderr.String(), "not read: absent.csv: no such file")
	assert.Contains(t, run.Stderr.String(), "Rows: 3 (3 gave readings)")

	assert.Contains(t, wardtest.Run(t, nil, "score", examples+"fhir.ndjson"), "SYNTHETIC-1,2025-03-04T12:00:00Z,11,2,")
}

func TestRealEmergencyVitalsImportFromFHIR(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob(testenv.Data(t, "data", "mimic-iv-fhir-demo", "*.ndjson.gz"))
	require.NoError(t, err)
	ward := wardtest.Start(t)
	command := append([]string{"import", "--shift-back=180"}, paths...)
	assert.Contains(t, ward.Run(command...), "Imported 6502 readings for 57 patients")
	assert.Equal(t, 37, ward.Count("SELECT count(*) FROM observations WHERE measure = 'temperature' AND flag = 'implausible'"))
	assert.Contains(t, ward.Run(command...), "Imported 0 readings for 57 patients (0 new stays)")
}
