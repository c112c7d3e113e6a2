package files_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/format/files"
)

// readFor asks for wards and an outcome, as a backtest does.
func readFor(t *testing.T, outcome files.OutcomeSource, contents ...string) (*files.Collection, error) {
	profile, err := files.LoadProfile("")
	require.NoError(t, err)
	profile.Wards = true
	profile.Outcome = outcome
	var paths []string
	for _, content := range contents {
		paths = append(paths, write(t, content))
	}
	return files.Read(paths, profile, time.Time{})
}

func outcomes(collection *files.Collection) (all []string) {
	for _, patient := range collection.Patients {
		for _, at := range patient.Outcomes {
			all = append(all, patient.MRN+patient.Visit+" "+at.UTC().Format("01-02 15:04"))
		}
	}
	return all
}

const threeStays = `mrn,visit,time,pulse
007,a,2025-03-14 08:00,80
007,b,2025-04-14 08:00,80
X9,c,2025-03-14 08:00,80
`

func TestAnOutcomeAmongTheReadings(t *testing.T) {
	for name, table := range map[string]string{
		"a label that stays on": "mrn,time,pulse,Arrest\n7,2025-03-14 10:00,80,1\n7,2025-03-14 08:00,80,0\n7,2025-03-14 09:00,,1\n8,2025-03-14 08:00,80,no\n",
		"a time on every row":   "mrn,time,pulse,arrest\n7,2025-03-14 07:00,80,14/03/2025 09:00\n7,2025-03-14 08:00,80,14/03/2025 09:00\n8,2025-03-14 08:00,80,\n",
		"a long table's row":    "mrn,time,measure,value\n7,2025-03-14 08:00,pulse,80\n7,2025-03-14 09:00,ARREST,yes\n",
	} {
		collection, err := readFor(t, files.OutcomeSource{Column: "arrest"}, table)
		require.NoError(t, err, name)
		assert.Empty(t, collection.Rejections, name)
		assert.Equal(t, []string{"7 03-14 09:00"}, outcomes(collection), name)
	}

	collection, err := readFor(t, files.OutcomeSource{Column: "arrest"}, "mrn,time,pulse,arrest\n7,2025-03-14 08:00,80,maybe\n")
	require.NoError(t, err)
	assert.Contains(t, said(collection.Rejections), `"maybe" is not yes or no`)

	_, err = readFor(t, files.OutcomeSource{Column: "arrest"}, threeStays)
	require.ErrorContains(t, err, `"arrest" is neither a file nor a column`)
}

func TestAFileOfOutcomes(t *testing.T) {
	for name, c := range map[string]struct{ column, file string }{
		"zeros and case lost":      {"", "mrn,when\n7,2025-04-14 09:00\nx9,2025-03-14 10:00\n"},
		"by visit alone":           {"", "visit,arrest\nb,2025-04-14 09:00\na,\nc,2025-03-14 10:00\n"},
		"a date beside a time":     {"", "Patient ID;Event date;Event time\n007;14/04/2025;09:00\nX9;14/03/2025;10:00\n"},
		"an onset among others":    {"", "mrn,admit time,onset\n007,2025-04-14 07:00,2025-04-14 09:00\nX9,2025-03-14 07:00,2025-03-14 10:00\n"},
		"a time that is named":     {"death time", "mrn,admit time,death time\n007,2025-04-14 07:00,2025-04-14 09:00\nX9,2025-03-14 07:00,2025-03-14 10:00\n"},
		"a yes that is named":      {"died", "mrn,time,died\n007,2025-03-15 09:00,no\n007,2025-04-14 09:00,yes\nX9,2025-03-14 10:00,1\n"},
		"a row that was cancelled": {"", "mrn,time,status\n007,2025-03-15 09:00,cancelled\n007,2025-04-14 09:00,final\nX9,2025-03-14 10:00,\n"},
	} {
		collection, err := readFor(t, files.OutcomeSource{File: write(t, c.file), Column: c.column}, threeStays)
		require.NoError(t, err, name)
		assert.Equal(t, []string{"007b 04-14 09:00", "X9c 03-14 10:00"}, outcomes(collection), name)
	}

	collection, err := readFor(t, files.OutcomeSource{File: write(t, "mrn,time\nX9,2025-03-14 10:00\n404,2025-03-14 10:00\n")}, threeStays)
	require.NoError(t, err)
	assert.Equal(t, 1, collection.UnmatchedOutcomes)
}

func TestAFileOfOutcomesThatCouldBeMisreadIsRefused(t *testing.T) {
	for file, want := range map[string]string{
		"mrn,time,died\nX9,2025-03-14 10:00,1\n007,2025-03-14 10:00,0\n":        `"died" may say which rows are outcomes`,
		"mrn,entry date,arrest\nX9,2025-03-15 08:00,2025-03-14 10:00\n":         `"entry date" and "arrest" both hold times`,
		"mrn,admit time,event\nX9,2025-03-14 08:00,death\n":                     `"admit time" seems to be when a stay began`,
		"mrn,admit time,death time\nX9,2025-03-14 08:00,2025-03-14 10:00\n":     "name it with --outcome-column",
		"mrn,date of death\nX9,2025-03-14\n":                                    "needs a time of day",
		"mrn,time\nX9,03/04/2025 10:00\n":                                       "--date-order",
		"mrn,time\nX9,2025-03-14 10:00\n007,last Tuesday\n":                     `:3: "last Tuesday"`,
		"mrn,time\nX9,2025-03-14 10:00\n,2025-03-14 11:00\n":                    "a time and no patient",
		"name,time\nSynthetic Testperson,2025-03-14 10:00\n":                    "no patient column",
		"mrn,time\n404,2025-03-14 10:00\n":                                      "no outcome is of a patient who has readings",
		"mrn,time\n":                                                            "lists no outcome",
		"MSH|^~\\&|A|B|C|D|20250314100000||ADT^A03|1|P|2.5\rPID|1||X9^^^H^MR\r": "lists no outcome",
	} {
		_, err := readFor(t, files.OutcomeSource{File: write(t, file)}, threeStays)
		assert.ErrorContains(t, err, want, file)
	}

	_, err := readFor(t, files.OutcomeSource{File: write(t, "mrn,time\n7,2025-03-14 10:00\n")}, threeStays+"07,d,2025-03-14 08:00,80\n")
	assert.ErrorContains(t, err, "more than one patient")
}

func TestWardsComeFromRowsTransfersAndMessages(t *testing.T) {
	const visit = "MSH|^~\\&|A|B|C|D|20250314100000||ORU^R01|1|P|2.5\rPID|1||7\rPV1|1|I|%s^1^2\rOBR|1\rOBX|1|NM|8867-4^Pulse^LN||80|/min|||||F|||%s\r"
	for name, contents := range map[string][]string{
		"rows in any order": {"mrn,time,ward,pulse\n7,2025-03-14 10:00,ICU,80\n7,2025-03-14 08:00,5A,80\n7,2025-03-14 09:00,,80\n7,2025-03-14 11:00,ICU,80\n"},
		"a table of transfers": {
			"mrn,time,department,pulse\n7,2025-03-14 09:00,Chemistry,80\n", "mrn,time,ward,bed\n7,2025-03-14 08:00,5A,1\n7,2025-03-14 10:00,ICU,2\n",
		},
		"messages": {fmt.Sprintf(visit, "5A", "20250314080000+0000"), fmt.Sprintf(visit, "ICU", "20250314100000+0000")},
	} {
		collection, err := readFor(t, files.OutcomeSource{}, contents...)
		require.NoError(t, err, name)
		assert.Empty(t, collection.Rejections, name)
		require.Len(t, collection.Patients, 1, name)
		at := func(hour int) time.Time { return time.Date(2025, time.March, 14, hour, 0, 0, 0, time.UTC) }
		assert.Equal(t, []files.Move{{At: at(8), Ward: "5A"}, {At: at(10), Ward: "ICU"}}, collection.Patients[0].Moves, name)
	}
}
