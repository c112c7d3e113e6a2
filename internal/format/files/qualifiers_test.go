package files_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// charted leaves out the patient and the time.
func charted(t *testing.T, profile string, contents ...string) (values []string, remarks string) {
	t.Helper()
	collection := read(t, profile, contents...)
	for _, reading := range readings(collection) {
		values = append(values, strings.SplitN(reading, " ", 3)[2])
	}
	return values, said(collection.Notes) + said(collection.Rejections)
}

func message(event string, segments ...string) string {
	return `MSH|^~\&|LAB|SITE|||202605011000+0000||` + event + "|1|P|2.5.1\rPID|1||SYNTHETIC-1\r" + strings.Join(segments, "\r") + "\r"
}

const anOrder = "OBR|1||N1|PANEL|||202605010900+0000"

func observationWith(loinc, members string) string {
	return `{"resourceType":"Observation","status":"final","subject":{"identifier":{"value":"SYNTHETIC-1"}},` +
		`"effectiveDateTime":"2026-05-01T09:00:00Z","code":{"coding":[{"system":"http://loinc.org","code":"` + loinc + `"}]},` + members + "}\n"
}

// withSpecimen tells one laboratory result in every way that a specimen can be given.
func withSpecimen(name, loinc, value, unit, specimen string) map[string]string {
	row := fmt.Sprintf("OBX|1|NM|%s^^LN||%s|%s|||||F", loinc, value, unit)
	spm := "SPM|1|||X1^" + specimen
	return map[string]string{
		"label":  fmt.Sprintf("mrn,time,test,value,unit\nSYNTHETIC-1,2026-05-01T09:00Z,%s (%s),%s,%s\n", name, specimen, value, unit),
		"header": fmt.Sprintf("mrn,time,Pulse,%s (%s) [%s]\nSYNTHETIC-1,2026-05-01T09:00Z,,%s\n", name, specimen, unit, value),
		"column": fmt.Sprintf("mrn,time,test,value,unit,fluid\nSYNTHETIC-1,2026-05-01T09:00Z,%s,%s,%s,%s\n", loinc, value, unit, specimen),
		"wide":   fmt.Sprintf("mrn,time,Sample type,%s (%s)\nSYNTHETIC-1,2026-05-01T09:00Z,%s,%s\n", name, unit, specimen, value),
		"OBR-15": message("ORU^R01", anOrder+"||||||||X1&"+specimen, row),
		"SPM-4":  message("ORU^R30", anOrder, row, spm),
		"early":  message("ORU", anOrder, spm, row),
		"OUL":    message("OUL^R22", spm, anOrder, "ORC|SC", row),
		"FHIR": observationWith(loinc, fmt.Sprintf(`"valueQuantity":{"value":%s,"unit":%q},"specimen":{"reference":"#s"},`+
			`"contained":[{"resourceType":"Specimen","id":"s","type":{"text":%q}}]`, value, unit, specimen)),
	}
}

func TestASpecimenCountsInEveryWayIn(t *testing.T) {
	for _, c := range []struct {
		name, loinc, value, unit, specimen string
		want                               []string
	}{
		{"Potassium", "2823-3", "6.6", "mmol/L", "Venous blood", []string{"potassium 6.6"}},
		{"Potassium", "2823-3", "9", "mmol/L", "Urine", nil},
		{"Glucose", "2345-7", "21", "mg/dL", "Pleural fluid", nil},
		{"PaO2", "2703-7", "35", "mmHg", "Venous blood", nil},
		{"PaO2", "2703-7", "55", "mmHg", "Arterial blood", []string{"pao2 55"}},
		{"Sodium", "2951-2", "118", "mmol/L", "Zork", nil},
	} {
		for way, content := range withSpecimen(c.name, c.loinc, c.value, c.unit, c.specimen) {
			values, remarks := charted(t, "", content)
			assert.Equal(t, c.want, values, "%s in %s, by %s", c.name, c.specimen, way)
			if c.want == nil {
				assert.Regexp(t, "specimen|not mapped|not taken|Zork", remarks, "%s in %s, by %s", c.name, c.specimen, way)
			}
		}
	}
}

func TestEachOrderHasItsOwnSpecimenAndTime(t *testing.T) {
	const sampled = "|||||||||||||"
	collection := read(t, "", message("ORU^R01",
		"OBR|1||N1", "OBX|1|NM|2160-0^^LN||22|mg/dL|||||F", "SPM|1|||UR"+sampled+"202605010700+0000",
		"OBR|2||N2", "OBX|1|NM|2160-0^^LN||1.1|mg/dL|||||F", "SPM|1|||SER"+sampled+"202605010730+0000^202605010731+0000"))
	assert.Equal(t, []string{"SYNTHETIC-1 2026-05-01T07:30 creatinine 1.1"}, readings(collection))
}

func TestASettingOrAnotherSubjectIsNotThePatients(t *testing.T) {
	for name, content := range map[string]string{
		"a setting":     "mrn,time,measure,value,unit\nSYNTHETIC-1,2026-05-01T09:00Z,Resp rate (set),30,/min\n",
		"a limit":       "mrn,time,Temp (C),HR (alarm high)\nSYNTHETIC-1,2026-05-01T09:00Z,,150\n",
		"a label":       message("ORU^R01", anOrder, "OBX|1|NM|8867-4^Fetal heart rate^LN||150|/min|||||F"),
		"a skin probe":  message("ORU^R01", anOrder, "OBX|1|NM|150344^MDC_TEMP^MDC||31.5|Cel|||||F"),
		"a site":        message("ORU^R01", anOrder, "OBX|1|NM|8310-5^^LN||31.5|Cel|||||F|||||||||^Skin of foot"),
		"a focus":       observationWith("8867-4", `"valueInteger":150,"focus":[{"reference":"Patient/unborn"}]`),
		"a FHIR method": observationWith("9279-1", `"valueInteger":30,"method":{"text":"Ventilator setting"}`),
	} {
		values, remarks := charted(t, "", content)
		assert.Empty(t, values, name)
		assert.NotEqual(t, "[][]", remarks, name)
	}
	values, _ := charted(t, "", message("ORU^R01", anOrder,
		"OBX|1|NM|150344^^MDC|1|39.5|Cel|||||F", "OBX|2|NM|150344^^MDC|2|33|Cel|||||F|||||||||^Bladder"))
	assert.Equal(t, []string{"temperature 33", "temperature 39.5"}, values)
}

func TestShorthandAndMappingsHoldInEveryFormat(t *testing.T) {
	const profile = `codes:
  PRESSURE: {measure: blood_pressure}
  WARMTH: {measure: temperature, unit: "[degF]"}
  MIND: {measure: acvpu, answers: {"3": P}}`
	own := func(code, members string) string {
		return strings.Replace(observationWith(code, members), "http://loinc.org", "urn:example:flowsheet", 1)
	}
	for name, content := range map[string]string{
		"table": "mrn,time,measure,value\n" + strings.ReplaceAll("@PRESSURE,72/44 (53)\n@WARMTH,104\n@MIND,3\n@GCS,9/15\n", "@", "SYNTHETIC-1,2026-05-01T09:00Z,"),
		"HL7": message("ORU^R01", anOrder, "OBX|1|SN|PRESSURE||^72^/^44||||||F", "OBX|2|NM|8478-0^^LN||53 L||||||F", "OBX|3|NM|WARMTH||104||||||F",
			"OBX|4|CE|MIND||3^Rousable||||||F", "OBX|5|ST|35088-4^^LN||9/15||||||F"),
		"FHIR": own("PRESSURE", `"valueString":"72/44 (53)"`) + own("WARMTH", `"valueQuantity":{"value":104}`) +
			own("MIND", `"valueCodeableConcept":{"coding":[{"code":"3"}]}`) + observationWith("9269-2", `"valueString":"9/15"`),
	} {
		values, remarks := charted(t, profile, content)
		assert.Equal(t, []string{"acvpu P", "diastolic_bp 44", "gcs_total 9", "map 53", "systolic_bp 72", "temperature 40"}, values, "%s: %s", name, remarks)
	}
}

func TestACorrectionTakesBackAllThatShorthandSaid(t *testing.T) {
	oxygen := func(value, status string) string {
		return message("ORU^R01", anOrder, "OBX|1|ST|on_oxygen^^urn:vigil:measure||"+value+"||||||"+status)
	}
	values, _ := charted(t, "", oxygen("4L NC", "F")+oxygen("RA", "C"))
	assert.Equal(t, []string{"on_oxygen false"}, values)
	values, _ = charted(t, "", oxygen("4L NC", "F")+oxygen("", "W"))
	assert.Empty(t, values)
}

func TestOrdinaryQualifiersLeaveAValueCharted(t *testing.T) {
	for cells, want := range map[string]string{
		"SpO2 (scale 2),84,%,":              "spo2 84",
		"SpO2 (room air),84,%,":             "spo2 84",
		"SpO2 (post-ductal),84,%,":          "spo2 84",
		"Temp (temporal artery),39.5,Cel,":  "temperature 39.5",
		"Potassium (K+),6.9,mmol/L,":        "potassium 6.9",
		"Potassium (i-STAT),6.9,mmol/L,":    "potassium 6.9",
		"Creatinine (enzymatic),4,mg/dL,":   "creatinine 4",
		"GCS (motor),3,,":                   "gcs_motor 3",
		"Urine output (24h),300,mL,":        "urine_output_24h 300",
		"Pulse,140,/min,Full set":           "heart_rate 140",
		"Resp rate,34,/min,Vital Signs Set": "respiratory_rate 34",
		"Temp,39.5,Cel,Room 4":              "temperature 39.5",
	} {
		values, remarks := charted(t, "", "mrn,time,measure,value,unit,category\nSYNTHETIC-1,2026-05-01T09:00Z,"+cells+"\n")
		assert.Equal(t, []string{want}, values, "%s: %s", cells, remarks)
	}
	for _, label := range []string{"SpO2 Scale 2 (target range 88-92%)", "SpO2 (target 94 to 98)", "Sats, observation set"} {
		values, remarks := charted(t, "", message("ORU^R01", anOrder, "OBX|1|NM|59408-5^"+label+"^LN||80|%|||||F"))
		assert.Equal(t, []string{"spo2 80"}, values, "%s: %s", label, remarks)
	}
}

func TestAnotherSpecimenOrSiteIsFoundInItsLessUsualPlaces(t *testing.T) {
	site := func(code string) string {
		return `"bodySite":{"coding":[{"system":"http://snomed.info/sct","code":"` + code + `"}]}`
	}
	for name, content := range map[string]string{
		"OBR-15.4":   message("ORU^R01", anOrder+"||||||||^^^Urine, clean catch", "OBX|1|NM|2823-3^^LN||9|mmol/L|||||F"),
		"a column":   "mrn,time,Potassium (mmol/L),spec_type_desc\nSYNTHETIC-1,2026-05-01T09:00Z,9,URINE\n",
		"coded skin": observationWith("8310-5", `"valueQuantity":{"value":32,"code":"Cel"},`+site("39937001")),
		"coded site": observationWith("8867-4", `"valueInteger":150,`+site("83418008")),
		"a target":   message("ORU^R01", anOrder, "OBX|1|NM|59408-5^SpO2 target^LN||88|%|||||F"),
		"rescinded":  "mrn,time,pulse,status\nSYNTHETIC-1,2026-05-01T09:00Z,150,Rescinded\n",
	} {
		values, _ := charted(t, "", content)
		assert.Empty(t, values, name)
	}
}
