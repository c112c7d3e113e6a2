package files_test

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/format/files"
	"github.com/vigil-health/vigil/internal/testkit/exporttest"
)

// ward is large enough to fill several blocks of everything that waits.
var ward = exporttest.Export{Stays: 12, Sets: 60, Every: time.Hour}

func TestEveryShapeGivesTheSameReadings(t *testing.T) {
	want := readings(readPaths(t, "", ward.Write(t, exporttest.Wide, ward.ByPatient(), ward.Readings())...))
	require.Len(t, want, ward.Readings())
	for name, paths := range map[string][]string{
		"by time":   ward.Write(t, exporttest.Long, ward.ByTime(), ward.Readings()),
		"shuffled":  ward.Write(t, exporttest.Long, ward.Shuffled(), 1000),
		"flat JSON": ward.Write(t, exporttest.FlatJSON, ward.Shuffled(), ward.Readings()),
		"FHIR":      ward.Write(t, exporttest.FHIR, ward.Shuffled(), 3000),
		"HL7":       ward.Write(t, exporttest.HL7, ward.ByTime(), ward.Readings()),
	} {
		collection, err := files.ReadOnDisk(paths)
		require.NoError(t, err, name)
		assert.Empty(t, collection.Rejections, name)
		assert.True(t, slices.Equal(want, readings(collection)), name)
		for _, patient := range collection.Patients {
			chart := patient.Chart()
			for i := 1; i < len(chart); i++ {
				require.False(t, chart[i].At.Before(chart[i-1].At), name)
			}
		}
	}
}

func TestAmendmentsReachWhatHasGoneToDisk(t *testing.T) {
	for name, c := range map[string]struct {
		format exporttest.Format
		later  string
	}{
		"HL7": {exporttest.HL7, "MSH|^~\\&|WARD|SYNTHETIC|||20210401080000+0000||ORU^R01|late|P|2.5.1\rPID|1||SYN-0\rOBR|1||0-0|8716-3^^LN|||20210304080000+0000\r" +
			"OBX|1|NM|8867-4^^LN||199|/min|||||C\rOBX|2|NM|9279-1^^LN||16|/min|||||W\r"},
		"FHIR": {exporttest.FHIR, `{"resourceType":"Observation","id":"0-0-0","status":"corrected","subject":{"identifier":{"value":"SYN-0"}},` +
			`"effectiveDateTime":"2021-03-04T08:00:00Z","code":{"coding":[{"system":"http://loinc.org","code":"8867-4"}]},"valueQuantity":{"value":199}}` + "\n" +
			`{"resourceType":"Observation","id":"0-0-1","status":"entered-in-error","subject":{"identifier":{"value":"SYN-0"}},` +
			`"effectiveDateTime":"2021-03-04T08:00:00Z","code":{"coding":[{"system":"http://loinc.org","code":"9279-1"}]}}`},
	} {
		collection, err := files.ReadOnDisk(append(ward.Write(t, c.format, ward.ByTime(), ward.Readings()), write(t, c.later)))
		require.NoError(t, err, name)
		first := slices.DeleteFunc(readings(collection), func(line string) bool { return !strings.HasPrefix(line, "SYN-0 2021-03-04T08:00") })
		assert.Contains(t, first, "SYN-0 2021-03-04T08:00 heart_rate 199", name)
		assert.NotContains(t, strings.Join(first, "\n"), "respiratory_rate", name)
		assert.Equal(t, ward.Readings()-1, collection.Count(), name)
	}
}

func TestTheTemporaryFileIsNotLeftBehindAndItsFailureIsNotHidden(t *testing.T) {
	paths := ward.Write(t, exporttest.HL7, ward.ByTime(), ward.Readings())
	folder := t.TempDir()
	t.Setenv("TMPDIR", folder)
	_, err := files.ReadOnDisk(paths)
	require.NoError(t, err)
	left, err := os.ReadDir(folder)
	require.NoError(t, err)
	assert.Empty(t, left)

	t.Setenv("TMPDIR", filepath.Join(folder, "absent"))
	_, err = files.ReadOnDisk(paths)
	require.ErrorContains(t, err, "need a temporary file")
	_, err = files.Read(paths, &files.Profile{}, now)
	require.NoError(t, err, "a small input needs none")
}

func TestAReadingTakesAFewBytes(t *testing.T) {
	export := exporttest.Export{Stays: 100, Sets: 100, Every: time.Hour}
	paths := export.Write(t, exporttest.Long, export.Shuffled(), export.Readings())
	liveHeap := func() float64 {
		runtime.GC()
		runtime.GC() // empties the pools
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		return float64(memory.HeapAlloc)
	}
	before := liveHeap()
	collection := readPaths(t, "", paths...)
	assert.Less(t, (liveHeap()-before)/float64(export.Readings()), 20.0)
	assert.Equal(t, export.Readings(), collection.Count())
}

func TestLinesAreCountedThroughALongFile(t *testing.T) {
	const message = "MSH|^~\\&|LAB|MAIN|||202503141200+0000||ORU^R01|1|P|2.5.1\r\nPID|1||A\r\nOBX|1|NM|8867-4^^LN||72|/min|||||F|||202503140800+0000\r\n"
	rows := strings.Repeat("A,2025-03-04 08:00,72\r\n", 6000)
	for want, content := range map[string]string{
		":9001: ":               strings.Repeat(message, 3000) + strings.Replace(message, "||72|", "||7x2|", 1) + message,
		":6002: a quoted cell ": "mrn,time,hr\r\n" + rows + "A,\"2025-03-04 09:00,72\r\n" + rows,
	} {
		collection := read(t, "", content)
		assert.Equal(t, 1, collection.Rejections.Total())
		assert.Contains(t, said(collection.Rejections), want)
	}
}

func TestAnOffsetOfOneMinuteIsRead(t *testing.T) {
	const observation = `{"resourceType":"Observation","status":"final","subject":{"identifier":{"value":"A"}},"effectiveDateTime":"2025-03-14T08:00:00-00:01",` +
		`"code":{"coding":[{"system":"http://loinc.org","code":"8867-4"}]},"valueQuantity":{"value":72}}`
	const message = "MSH|^~\\&|LAB|MAIN|||202503141200+0000||ORU^R01|1|P|2.5.1\rPID|1||A\rOBX|1|NM|8867-4^^LN||72|/min|||||F|||202503140800-0001\r"
	for _, content := range []string{observation, message} {
		assert.Equal(t, []string{"A 2025-03-14T08:01 heart_rate 72"}, readings(readLive(t, content)))
	}
}
