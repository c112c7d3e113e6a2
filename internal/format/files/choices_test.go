package files_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheTimeOfTheObservationOutranksTheRest(t *testing.T) {
	const observed, later = "2026-05-01 23:50", "2026-05-02 00:10"
	for _, c := range [][3]string{
		{"Timestamp,Observation time", later + "," + observed, `from "Observation time" rather than "Timestamp"`},
		{"Timestamp,Date,Time", later + ",2026-05-01,23:50", `from "Date", "Time" rather than "Timestamp"`},
		{"Timestamp,Time of observation", later + ",23:50", `dates are taken from "Timestamp"`},
		{"Timestamp,Observation date", later + "," + observed, `from "Observation date"`},
		{"Completion time,Date and time of obs", later + "," + observed, `from "Date and time of obs"`},
		{"time,specimen_collected_at", later + "," + observed, `from "specimen_collected_at"`},
		{"storetime,charttime", later + "," + observed, `from "charttime"`},
		{"ENTRY_TIME,RECORDED_TIME", later + "," + observed, `from "RECORDED_TIME"`},
		{"Result date,Result time,Collection date,Collection time", "2026-05-02,00:10,2026-05-01,23:50", `from "Collection date", "Collection time"`},
		{"Date,Timestamp", "2026-05-01," + observed, `so that in "Timestamp" is taken`},
		{"Collected,Resulted at", "," + observed, `no time in "Collected"`},
		{"time,timestamp", "120," + observed, `from "timestamp" rather than "time"`},
		{"Result time", observed, "no column says when a value was observed"},
	} {
		collection := read(t, "", "mrn,hr,"+c[0]+"\nA,72,"+c[1]+"\n")
		assert.Equal(t, []string{"A 2026-05-01T23:50 heart_rate 72"}, readings(collection), c[0])
		assert.Contains(t, said(collection.Notes), c[2])
	}
	collection := read(t, "", "mrn,hr,Timestamp,Observation date\nA,72,"+later+",2026-05-01\n")
	assert.Equal(t, []string{"A 2026-05-01T00:00 heart_rate 72 day_only"}, readings(collection), "a stamp of another day says nothing of the time")
}

func TestAChoiceAmongColumnsIsSaid(t *testing.T) {
	collection := read(t, "", `Patient,Patient ID,MRN,Visit,CSN,time,Observation,Test,Analyte,value,valuenum,unit
Pat Example,17,A,Follow-up,V1,2026-05-01T09:00Z,991,U&E,Potassium,___,4.1,mmol/L
`)
	assert.Equal(t, []string{"A 2026-05-01T09:00 potassium 4.1"}, readings(collection))
	for _, choice := range []string{
		`the patient is taken from "MRN" rather than "Patient ID", "Patient"`, `the visit is taken from "CSN" rather than "Visit"`,
		`the measure is taken from "Analyte"`, `the value is taken from "value" rather than "valuenum"`,
	} {
		assert.Contains(t, said(collection.Notes), choice)
	}
	values, _ := charted(t, "", rowsOf("observation,label,value", "@991,Pulse,71"))
	assert.Equal(t, []string{"heart_rate 71"}, values, "a column that names no measure is passed over")
}

func TestTimesMayBeOffsetsFromAnAnchor(t *testing.T) {
	for key, cells := range map[string]string{"minutes_after": "-90|1530|-0:30|48:05", "hours_after": "-1.5|25.5|-00:30|48:05:00"} {
		collection := read(t, "time: {column: t, "+key+": 2020-01-02T00:00:00Z}", "mrn,hr,t\nA,72,"+strings.ReplaceAll(cells, "|", "\nA,72,")+"\nA,72,NaN\n")
		got := strings.NewReplacer("A 2020-01-", "", " heart_rate 72", "").Replace(strings.Join(readings(collection), "|"))
		assert.Equal(t, "01T22:30|01T23:30|03T01:30|04T00:05", got, key)
		assert.Contains(t, said(collection.Rejections), `"NaN" is not a number of hours or minutes`)
	}
}

func TestARefusalSaysWhatTheFileIs(t *testing.T) {
	for cause, content := range map[string]string{
		`line 2 has no patient column, and no time column, and no measures (a column for each, or columns of measure and value). It has "wer", "wann", "was", "wert"`: "Export\nwer,wann,was,wert\nA,2026-05-01,Pulse,72\n",
		"--profile clif":          "hospitalization_id,recorded_dttm,vital_category,vital_value\n1,2026-05-01,sbp,90\n",
		"line 1 is not JSON":      "// saved by hand\n" + observationWith("8867-4", `"valueInteger":72`),
		"line 1 is not HL7":       "Messages of Monday\r" + message("ORU^R01"),
		"array must hold objects": `[["mrn","hr"],["A",72]]`,
		"neither text nor":        "\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR",
		"Parquet file is damaged": "PAR1\x15\x04",
		`its keys has no time`:    `{"mrn": "A", "hr": 72}`,
	} {
		assert.Contains(t, said(read(t, "", content).Rejections), cause)
	}
}
