package files_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"

	"github.com/vigil-health/vigil/internal/format/files"
)

// rowsOf writes a table in which @ stands for one patient and time.
func rowsOf(header string, rows ...string) string {
	return "mrn,time," + header + "\n" + strings.ReplaceAll(strings.Join(rows, "\n"), "@", "SYNTHETIC-1,2026-05-01T09:00Z,") + "\n"
}

func workbookFrom(t *testing.T, table string) string {
	book := excelize.NewFile()
	for i, line := range strings.Split(table, "\n") {
		require.NoError(t, book.SetSheetRow("Sheet1", fmt.Sprint("A", i+1), new(strings.Split(line, ","))))
	}
	saved, err := book.WriteToBuffer()
	require.NoError(t, err)
	return saved.String()
}

func TestARowMarkedAsAnErrorIsNotTaken(t *testing.T) {
	for _, c := range [][3]string{
		{"Result status", "Auth (Verified)", "In Error"}, {"status", "F", "W"}, {"OBX status", "F", "D"}, {"Status", "final", "Retracted"},
		{"obs_status", "Done", "Not done"}, {"State", "Active", "VOID"}, {"status", "Signed", "Deleted - wrong patient"},
		{"error", "0", "1"}, {"ERROR", "", "1.0"}, {"is_deleted", "false", "true"}, {"Entered in error", "N", "Y"}, {"error_flag", "No error", "typo"},
		{"deleted_at", "", "2026-05-01 10:00"}, {"valid", "yes", "no"}, {"is_valid", "1", "0"}, {"Pulse status", "ok", "invalid"},
	} {
		column, good, bad := c[0], c[1], c[2]
		wide := rowsOf("Pulse,"+column, "@171,"+bad, "@71,"+good)
		object := `{"mrn":"SYNTHETIC-1","time":"2026-05-01T09:00Z","pulse":%d,%q:%q}` + "\n"
		for way, content := range map[string]string{
			"wide": wide, "workbook": workbookFrom(t, wide), "long": rowsOf("measure,value,"+column, "@hr,71,"+good, "@hr,171,"+bad),
			"JSON": fmt.Sprintf(object+object, 71, column, good, 171, column, bad),
		} {
			values, remarks := charted(t, "", content)
			assert.Equal(t, []string{"heart_rate 71"}, values, "%v, %s", c, way)
			assert.Contains(t, remarks, "void", "%v, %s", c, way)
			assert.NotContains(t, remarks, "not understood", "%v, %s", c, way)
		}
	}
}

func TestLaterRowsTakeBackOrReplaceEarlierOnes(t *testing.T) {
	const long, wide, urine = "measure,value,status", "Pulse,Resp,status", "Urine (mL),site,status"
	for name, c := range map[string]struct {
		files []string
		want  string
	}{
		"voided":              {[]string{rowsOf(long, "@hr,171,final", "@rr,18,final", "@hr,171.0,in error")}, "respiratory_rate 18"},
		"in another file":     {[]string{rowsOf("Pulse,Resp", "@171,18"), rowsOf(long, "@hr,171,W")}, "respiratory_rate 18"},
		"with no value":       {[]string{rowsOf(long, "@BP,70/40,", "@rr,18,", "@BP,,deleted")}, "respiratory_rate 18"},
		"words for a value":   {[]string{rowsOf("Pulse,Resp", "@171,18", "@In Error,")}, "respiratory_rate 18"},
		"a whole wide row":    {[]string{rowsOf(wide, "@171,18,", "@171,18,void")}, ""},
		"another wide row":    {[]string{rowsOf(wide, "@71,18,", "@171,18,void")}, "heart_rate 71|respiratory_rate 18"},
		"one measure":         {[]string{rowsOf("Pulse,Resp,Pulse error", "@171,18,1")}, "respiratory_rate 18"},
		"entered afresh":      {[]string{rowsOf(wide, "@171,18,", "@171,18,void", "@71,18,")}, "heart_rate 71|respiratory_rate 18"},
		"a second order":      {[]string{rowsOf(long, "@hr,71,final", "@hr,,cancelled", "@hr,,not done")}, "heart_rate 71"},
		"unreadable":          {[]string{rowsOf(long, "@hr,7l,final", "@hr,7l,in error")}, ""},
		"corrected":           {[]string{rowsOf(long, "@hr,171,F", "@hr,17,C", "@hr,71,Modified")}, "heart_rate 71"},
		"the original resent": {[]string{rowsOf(long, "@hr,71,amended", "@hr,171,final")}, "heart_rate 71"},
		"a correction voided": {[]string{rowsOf(long, "@hr,171,F", "@hr,17,C", "@hr,17,W", "@hr,71,F")}, "heart_rate 71"},
		"preliminary":         {[]string{rowsOf(long, "@hr,171,preliminary", "@hr,71,final")}, "heart_rate 71"},
		"two that are final":  {[]string{rowsOf(long, "@hr,70,final", "@hr,71,final", "@rr,9,void")}, "heart_rate 70|heart_rate 71"},
		"one row's two":       {[]string{rowsOf("SBP lying,SBP standing,status", "@120,95,C")}, "systolic_bp 120|systolic_bp 95"},
		"one route of two":    {[]string{rowsOf(urine, "@20,left,F", "@30,right,F", "@20,left,W")}, "urine_output 30"},
		"one of two equal":    {[]string{rowsOf(urine, "@20,,F", "@20,,F"), rowsOf(urine, "@20,,F", "@20,,F", "@20,,W")}, "urine_output 20"},
		"urine, voided":       {[]string{rowsOf("Pulse,Voided", "@71,250")}, "heart_rate 71"},
	} {
		values, remarks := charted(t, "", c.files...)
		assert.Equal(t, c.want, strings.Join(values, "|"), "%s: %s", name, remarks)
		assert.Equal(t, c.want == "", len(read(t, "", c.files...).Patients) == 0, name)
	}
}

func TestAResultThatWasTakenBackIsNotHeldForAPage(t *testing.T) {
	for later, want := range map[string]int{"@K,high,mmol/L,HH,W": 0, "@K,4.1,mmol/L,,C": 0, "@K,3,mmol/L,,W": 1} {
		path := write(t, rowsOf("test,value,unit,flag,status", "@Na,140,mmol/L,,F", "@K,high,mmol/L,HH,F", later))
		collection, err := files.Read([]string{path}, &files.Profile{Live: true}, now)
		require.NoError(t, err)
		assert.Len(t, collection.Patients[0].Held, want, later)
	}
}

func TestAStatusThatIsNotUnderstoodIsSaidAndCanBeListed(t *testing.T) {
	values, remarks := charted(t, "", rowsOf("Pulse,Status", "@71,Storniert"))
	assert.Equal(t, []string{"heart_rate 71"}, values)
	assert.Contains(t, remarks, `the status "Storniert" in "Status" is not understood`)

	_, remarks = charted(t, "", rowsOf("Pulse,Status", "@71,Not accepted"))
	assert.Contains(t, remarks, "not understood")

	const profile = "status: {column: Zustand, void: [storniert]}\nerror: {column: Fehler}\nspecimen: {column: Probe}"
	values, _ = charted(t, profile, rowsOf("K (mmol/L),Zustand,Fehler,Probe", "@4,F,0,Serum", "@5,Storniert,0,Serum", "@6,F,1,Serum", "@7,F,0,Urine"))
	assert.Equal(t, []string{"potassium 4"}, values)

	values, remarks = charted(t, profile, rowsOf("Pulse", "@71"))
	assert.Empty(t, values)
	assert.Contains(t, remarks, `lacks the profile's column "Zustand"`)
}

func TestAColumnCanSayThatAValueIsNotThePatients(t *testing.T) {
	for _, c := range [][3]string{
		{"subject", "Mother", "Fetus"}, {"type", "Measured", "Alarm limit"}, {"method", "ECG", "Pacemaker setting"}, {"is_fetal", "0", "1"},
		{"setting", "Home", "yes"}, {"HR source", "Monitor", "Fetal Doppler"}, {"label", "Pulse", "Fetal heart rate"},
	} {
		values, remarks := charted(t, "", rowsOf("loinc,value,"+c[0], "@8867-4,71,"+c[1], "@8867-4,150,"+c[2]))
		assert.Equal(t, []string{"heart_rate 71"}, values, c)
		assert.Regexp(t, "another specimen, subject or purpose|not mapped", remarks, c)
	}
	values, _ := charted(t, "", rowsOf("Pulse,Temp (C),Temp site,Site", "@71,31,Skin,Emergency room", "@,37,Oral,Emergency room"))
	assert.Equal(t, []string{"heart_rate 71", "temperature 37"}, values)

	values, remarks := charted(t, "", rowsOf("Pulse,Method", "@71,Zork"))
	assert.Equal(t, []string{"heart_rate 71"}, values)
	assert.Contains(t, remarks, `"Zork" is not understood`)

	values, _ = charted(t, "ignore: [type]", rowsOf("Pulse,Type", "@71,Full set"))
	assert.Equal(t, []string{"heart_rate 71"}, values)
}

func TestASpecimenColumnMayHoldANumber(t *testing.T) {
	values, _ := charted(t, "", rowsOf("label,value,valueuom,specimen,fluid",
		"@Potassium,4,mEq/L,S26-00412,Blood", "@Sodium,140,mEq/L,88123,", "@Glucose,40,mg/dL,88124,Cerebrospinal Fluid", "@Creatinine,9,mg/dL,88125,Ascites"))
	assert.Equal(t, []string{"potassium 4", "sodium 140"}, values)
}
