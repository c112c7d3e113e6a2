package bench

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/files"
	"github.com/vigil-health/vigil/internal/web/api"
)

func TestASubmissionIsWhatTheAPIsOwnTypesEncode(t *testing.T) {
	values := steadySet()
	encoded, err := json.Marshal(api.Submission{Observations: values.readings()})
	require.NoError(t, err)
	assert.Equal(t, string(encoded), string(values.submission()))
}

func TestEveryWayInCarriesTheSameReadings(t *testing.T) {
	sent := chartedSet{
		values: steadySet(), of: &patient{id: uuid.New(), encounter: uuid.New(), mrn: "SYNTHETIC-1"},
		at: time.Date(2026, 3, 4, 8, 0, 0, 123e6, time.UTC), number: 1,
	}
	var want []clinical.Identity
	for _, posted := range sent.values.readings() {
		reading, err := clinical.Normalize(clinical.RawReading{Measure: posted.Measure, Value: string(posted.Value), Unit: posted.Unit, At: sent.at})
		require.NoError(t, err)
		want = append(want, reading.Identity())
	}
	for way, content := range map[Part][]byte{FHIR: sent.bundle(), MLLP: sent.oru(), Import: []byte(csvHeader() + sent.csvRow())} {
		t.Run(string(way), func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "set")
			require.NoError(t, os.WriteFile(path, content, 0o600))
			collection, err := files.Read([]string{path}, &files.Profile{}, time.Time{})
			require.NoError(t, err)
			require.Empty(t, collection.Rejections)
			require.Len(t, collection.Patients, 1)
			var got []clinical.Identity
			for reading := range collection.Patients[0].Readings() {
				assert.Equal(t, clinical.Manual, reading.Source)
				got = append(got, reading.Identity())
			}
			assert.ElementsMatch(t, want, got)
		})
	}
}
