package files_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"
	"golang.org/x/text/encoding/unicode"
)

const clean = "patient,time,heart_rate,temperature (Cel)\n007,2025-03-14T08:00:00Z,72,36.8\n007,2025-03-15T00:00:00Z,110,\n"

var fromClean = []string{"007 2025-03-14T08:00 heart_rate 72", "007 2025-03-14T08:00 temperature 36.8", "007 2025-03-15T00:00 heart_rate 110"}

func TestATableAsPeopleSaveItReadsAsACleanOne(t *testing.T) {
	replace := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(replace(",", "\t"))
	require.NoError(t, err)
	for name, content := range map[string]string{
		"clean":                   clean,
		"semicolons and commas":   replace(",", ";", ".", ","),
		"quoted decimal comma":    replace("36.8", `"36,8"`),
		"tabs in UTF-16":          utf16,
		"byte-order mark, CRLF":   "\ufeff" + replace("\n", "\r\n"),
		"CR alone":                replace("\n", "\r"),
		"capitals":                strings.ToUpper(clean),
		"spaces":                  replace(",", " , "),
		"blank rows":              replace("\n", "\n\n,,,\n"),
		"title and totals":        "Ward 4, March\nsep=,\n\n" + clean + "Average,,91,36.8\n",
		"two files joined":        clean + "\ufeff" + clean,
		"gzip":                    zipped(t, clean),
		"marks for not measured":  replace("110,", "110,n/a"),
		"everyday names":          replace("patient", "Hospital No.", "heart_rate", "Pulse", "temperature (Cel)", "Temp °C"),
		"units in cells":          replace(" (Cel)", "", "36.8", "98.24 °F", ",72", ",72 bpm"),
		"a row of units":          replace(" (Cel)\n", "\n,,/min,°C\n"),
		"day first":               replace("2025-03-14T08:00:00Z", "14/03/2025 08:00", "2025-03-15T00:00:00Z", "14/03/2025 24:00"),
		"month first":             replace("2025-03-14T08:00:00Z", "3/14/25 8:00 AM", "2025-03-15T00:00:00Z", "3/15/25 12:00 AM"),
		"month names and offsets": replace("2025-03-14T08:00:00Z", "14 Mar 2025 09:00 +01:00"),
		"date and time apart":     replace("time", "date,time", "T", ",", ":00Z", ""),
		"long, with LOINC":        "mrn,time,code,result,units\n007,202503140800,8867-4,72,\n007,202503140800,Temp,36.8,C\n007,202503150000,HR,110,bpm\n",
		"lines of JSON": `{"patient":"007","measure":"heart_rate","value":72,"effective_at":"2025-03-14T08:00:00Z"}
{"patient":"007","measure":"temperature","value":36.8,"unit":"Cel","effective_at":"2025-03-14T08:00:00Z"}
{"patient":"007","measure":"heart_rate","value":110,"unit":null,"effective_at":"2025-03-15T00:00:00Z"}`,
	} {
		collection := read(t, "", content)
		assert.Empty(t, collection.Rejections, name)
		assert.Equal(t, fromClean, readings(collection), name)
	}
}

func TestAWorkbookGivesWhatItsCellsMean(t *testing.T) {
	book := excelize.NewFile()
	for cell, values := range map[string][]any{
		"A1": {"Synthetic observations"},
		"B3": {"MRN", "Time", "Pulse", "Temp (°C)", "SpO2"},
		"B4": {7, time.Date(2025, 3, 14, 8, 0, 0, 0, time.UTC), 72, 36.8},
		"B6": {"007", time.Date(2025, 3, 15, 0, 0, 0, 0, time.UTC), 110, nil, 0.94},
	} {
		require.NoError(t, book.SetSheetRow("Sheet1", cell, &values))
	}
	for cell, format := range map[string]string{"B4": "000", "E4": "0", "F6": "0%"} {
		style, err := book.NewStyle(&excelize.Style{CustomNumFmt: &format})
		require.NoError(t, err)
		require.NoError(t, book.SetCellStyle("Sheet1", cell, cell, style))
	}
	_, err := book.NewSheet("Notes")
	require.NoError(t, err)
	require.NoError(t, book.SetCellStr("Notes", "A1", "Exported on Monday"))
	saved, err := book.WriteToBuffer()
	require.NoError(t, err)

	collection := read(t, "", saved.String())
	assert.Empty(t, collection.Rejections)
	assert.Equal(t, append(fromClean[:3:3], "007 2025-03-15T00:00 spo2 94"), readings(collection))
	assert.Contains(t, said(collection.Notes), "[Notes]: a sheet with no table")
}

func TestTimes(t *testing.T) {
	const london = "time: {zone: Europe/London}"
	for _, test := range []struct{ profile, times, want, note string }{
		{"time: {date_order: day-first}", "03/04/2025 08:00", "2025-04-03T08:00", "taken as UTC"},
		{"time: {date_order: month-first}", "03/04/2025 08:00", "2025-03-04T08:00", "taken as UTC"},
		{"", "03/04/2025 08:00|13/04/2025 08:00", "2025-04-03T08:00|2025-04-13T08:00", "is read day-first"},
		{london, "2025-07-01 08:00|2025-07-01 10:00+0215", "2025-07-01T07:00|2025-07-01T07:45", ""},
		{london, "2025-10-26 01:30|2025-10-26 01:30", "2025-10-26T00:30|2025-10-26T01:30", "may be an hour out"},
		{"time: {zone: America/New_York}", "2025-03-09 02:30", "2025-03-09T07:30", "may be an hour out"},
		{london, "2025-07-01", "2025-07-01T00:00 day_only", "a date and no time"},
		{"", "2150-01-01 08:00", "", "give --shift-back=130"},
		{"time: {shift_back: 130}", "2152-02-28 08:00|2152-03-01 08:00", "2022-02-27T08:00|2022-03-01T08:00", ""},
	} {
		collection := read(t, test.profile, "mrn,hr,time\nA,72,"+strings.ReplaceAll(test.times, "|", "\nA,72,"))
		got := strings.NewReplacer("A ", "", " heart_rate 72", "").Replace(strings.Join(readings(collection), "|"))
		assert.Equal(t, test.want, got, test.times)
		assert.Contains(t, said(collection.Notes), test.note, test.times)
	}
}

func TestValuesKeepTheirMeaning(t *testing.T) {
	collection := read(t, "codes: {LAC: {measure: lactate, unit: mmol/L}}", `mrn,time,test,value,unit,status
A,2025-03-04 08:00,LAC,>15,,
A,2025-03-04 08:00,BP,120/80,,
A,2025-03-04 08:00,Oxygen,room air,,
A,2025-03-04 08:00,Temp,37,F,
A,2025-03-04 08:00,Resp,0,,
A,2025-03-04 08:00,SpO2,-999,,
A,2025-03-04 08:00,Platelets,"210,000",/uL,
A,2025-03-04 08:00,Creatinine,"1.5",mg/dL,
A,2025-03-04 08:00,Pulse,,,
A,2025-03-04 08:00,Pulse,180,,entered in error
A,2025-03-04 08:00,Mood,3,,
`)
	assert.Equal(t, "diastolic_bp 80|lactate >15|on_oxygen false|platelets 210|respiratory_rate 0|spo2 -999 implausible|systolic_bp 120|temperature 2.77777778 implausible",
		strings.ReplaceAll(strings.Join(readings(collection)[1:], "|"), "A 2025-03-04T08:00 ", ""))
	assert.Equal(t, []string{"Rows: 11 (8 gave readings, 1 had no value, 1 had nothing that Vigil tracks, 1 were cancelled or replaced)"}, collection.Tally.Lines())
	assert.Contains(t, said(collection.Notes), `"Mood" is not mapped`)
}
