package files_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/format/files"
)

var now = time.Date(2026, time.June, 1, 0, 0, 0, 0, time.UTC)

func write(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "f")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func readPaths(t *testing.T, profileName string, paths ...string) *files.Collection {
	t.Helper()
	profile, err := files.LoadProfile(profileName)
	require.NoError(t, err)
	collection, err := files.Read(paths, profile, now)
	require.NoError(t, err)
	return collection
}

// read takes a profile's text, which may be empty, and each file's.
func read(t *testing.T, profile string, contents ...string) *files.Collection {
	t.Helper()
	if profile != "" {
		profile = write(t, profile)
	}
	var paths []string
	for _, content := range contents {
		paths = append(paths, write(t, content))
	}
	return readPaths(t, profile, paths...)
}

func readings(collection *files.Collection) (all []string) {
	for _, patient := range collection.Patients {
		for _, r := range patient.Chart() {
			all = append(all, strings.TrimSpace(fmt.Sprintf("%s %s %s %s%s %s", patient.MRN, r.At.Format("2006-01-02T15:04"), r.Measure, r.Comparator, r.Value, r.Flag)))
		}
	}
	slices.Sort(all)
	return all
}

func said(remarks files.Remarks) string { return fmt.Sprint([]*files.Remark(remarks)) }

func zipped(t *testing.T, content string) string {
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	_, err := w.Write([]byte(content))
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return packed.String()
}

func TestEveryExampleGivesTheSameReadings(t *testing.T) {
	paths, err := filepath.Glob("../../../docs/examples/synthetic-*")
	require.NoError(t, err)
	want := readings(readPaths(t, "", "../../../docs/examples/synthetic-long.csv"))
	require.Len(t, want, 21)
	assert.Contains(t, want, "SYNTHETIC-1 2025-03-04T12:00 temperature 38.6")
	for _, path := range paths {
		profile := ""
		switch filepath.Ext(path) {
		case ".yaml":
			continue
		case ".txt":
			profile = strings.TrimSuffix(path, "txt") + "yaml"
		}
		collection := readPaths(t, profile, path)
		assert.Empty(t, collection.Rejections, path)
		assert.Equal(t, want, readings(collection), path)
	}
}

func TestWhatCannotBeReadIsNamedAndCostsNothingElse(t *testing.T) {
	const header, good = "mrn,time,pulse,temp (C)\n", "A,2025-03-04 08:00,72,\n"
	ended := map[string]string{`f:2: heart_rate: "fast" is not a number`: "heart_rate", "not in the unit stated for it": "temperature"}
	for cause, content := range map[string]string{
		"f:2: heart_rate: \"fast\" is not a number":  header + "A,2025-03-04 09:00,fast,\n" + good,
		"f:3: \"yesterday\" is not a date":           header + good + "A,yesterday,80,\n",
		"\"2025-02-30 08:00\" is not a date":         header + good + "A,2025-02-30 08:00,80,\n",
		"the row has 5 cells and the header 4":       header + good + "A,2025-03-04 09:00,80,36,8\n",
		"f:2: a quoted cell does not end":            header + "\"A,2025-03-04 09:00,80,\n" + good,
		"give --patient":                             header + good + ",2025-03-04 09:00,80,\n",
		"has rounded the identifier":                 header + good + "1.23457E+11,2025-03-04 09:00,80,\n",
		"the time is in the future":                  header + good + "A,2150-03-04 09:00,80,\n",
		"give --date-order=day-first":                header + good + "A,03/04/2025 09:00,80,\n",
		"not in the unit stated for it":              header + good + "A,2025-03-04 09:00,,98.6 F\n",
		"--unit temperature=UNIT":                    "mrn,time,pulse,temp\nA,2025-03-04 08:00,72,37\n",
		"give --decimal=point":                       "mrn;time;pulse;urine\nA;2025-03-04 08:00;72;1.200\n",
		"unknown unit \"furlongs\"":                  "mrn,time,measure,value,unit\nA,2025-03-04 08:00,hr,72,\nA,2025-03-04 08:00,lactate,2,furlongs\n",
		"another birth date":                         "mrn,dob,time,hr\nA,1950-01-01,2025-03-04 08:00,72\nA,1960-01-01,2025-03-04 09:00,80\n",
		"name its encoding, as in --encoding=window": header + good + "M\xfcller,2025-03-04 09:00,80,\n",
	} {
		collection := read(t, "", content)
		assert.Contains(t, said(collection.Rejections), cause)
		want := []string{"A 2025-03-04T08:00 heart_rate 72"}
		if measure, ends := ended[cause]; ends {
			want = append(want, "A 2025-03-04T09:00 "+measure+" not_measurable")
		}
		assert.Equal(t, want, readings(collection), cause)
	}
}

func TestAFileThatCannotBeUnderstoodSaysWhy(t *testing.T) {
	packed := zipped(t, "mrn,time,hr\nA,2025-03-04 08:00,72\n")
	for cause, content := range map[string]string{
		"the file is empty":                         " \n",
		"XML and HTML are not":                      `<Observation xmlns="http://hl7.org/fhir"/>`,
		"has no patient column":                     "time,hr\n2025-03-04 08:00,72\n",
		"has no time column":                        "mrn,hr\nA,72\n",
		"has no patient column, and no time column": "a,b\n1,2\n",
		"gzip file is cut short":                    packed[:len(packed)-9],
		"save it as .xlsx":                          "\xd0\xcf\x11\xe0rest",
		"no .xlsx workbook":                         "PK\x03\x04rest",
		"not JSON":                                  "{\n \"resourceType\": \"Observation\",\n",
		"it is not FHIR":                            `{"a": 1}`,
		"limit of 64 levels":                        strings.Repeat(`{"a":`, 100_000),
		"over the limit of 1 MiB":                   strings.Repeat("x", 1<<20+1),
		"limit of 2000 columns":                     strings.Repeat("a,", 3000),
	} {
		collection := read(t, "", content)
		assert.Contains(t, said(collection.Rejections), cause)
		assert.Zero(t, collection.Count(), cause)
	}
	huge := write(t, "")
	require.NoError(t, os.Truncate(huge, 1<<30))
	assert.Contains(t, said(readPaths(t, "", huge).Rejections), "over the limit of 256 MiB")
	assert.Contains(t, said(readPaths(t, "", huge+"-absent").Rejections), "no such file")
}

func TestAFaultyProfileIsRefused(t *testing.T) {
	for cause, profile := range map[string]string{
		"unknown field":     "colums: {}",
		"unknown measure":   "columns: {HR: {measure: heartrate}}",
		"unknown unit":      "codes: {T: {measure: temperature, unit: mmHg}}",
		"unknown time zone": "time: {zone: Mars/Olympus}",
		"the date order is": "time: {date_order: dmy}",
	} {
		_, err := files.LoadProfile(write(t, profile))
		assert.ErrorContains(t, err, cause)
	}
}

func TestSerialResultsOfOneOrderAllStand(t *testing.T) {
	lactate := func(value, status, at string) string {
		return "MSH|^~\\&|LAB|MAIN|||202503141200+0000||ORU^R01|" + value + "|P|2.5.1\rPID|1||SYNTHETIC-1\rOBR|1||L1|panel|||202503140800+0000\r" +
			"OBX|1|NM|2524-7^^LN||" + value + "|mmol/L|||||" + status + "|||20250314" + at + "+0000\r"
	}
	all := readings(read(t, "", lactate("4.1", "F", "0800")+lactate("2.2", "F", "1000")+lactate("2.4", "C", "1000")))
	require.Len(t, all, 2)
	assert.Contains(t, all[0], "4.1")
	assert.Contains(t, all[1], "2.4")
}
