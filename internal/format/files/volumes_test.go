package files_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func longTable(rows ...string) string {
	const start = "\nSYNTHETIC-1,2026-05-01T09:00Z,"
	return "mrn,time,measure,value,unit" + start + strings.Join(rows, start) + "\n"
}

func TestEqualVolumesInAFileAreTwoAndTheFileGivenTwiceAddsNone(t *testing.T) {
	const row, quantity = "OBX|1|NM|9187-6^^LN||35|mL|||||F", `"valueQuantity":{"value":35,"unit":"mL"}`
	anonymous := observationWith("9187-6", quantity)
	for name, contents := range map[string][]string{
		"rows":         {longTable("urine_output,35,mL", "urine_output,0.035,L")},
		"overlapping":  {longTable("urine_output,35,mL"), longTable("urine_output,35,mL", "urine_output,35,mL")},
		"segments":     {message("ORU^R01", anOrder, row, row)},
		"orders":       {message("ORU^R01", anOrder, row), message("ORU^R01", strings.Replace(anOrder, "N1", "N2", 1), row)},
		"Observations": {anonymous + anonymous},
		"ids":          {observationWith("9187-6", `"id":"a",`+quantity), observationWith("9187-6", `"id":"b",`+quantity)},
	} {
		for _, given := range [][]string{contents, slices.Concat(contents, contents)} {
			values, remarks := charted(t, "", given...)
			assert.Equal(t, []string{"urine_output 35", "urine_output 35"}, values, "%s in %d files: %s", name, len(given), remarks)
		}
	}
	first := observationWith("9187-6", `"id":"a",`+quantity)
	idUsedAgain := first + strings.Replace(first, "T09", "T10", 1)
	values, _ := charted(t, "", idUsedAgain, idUsedAgain)
	assert.Len(t, values, 2)
	values, _ = charted(t, "", longTable("urine_output_24h,900,mL", "urine_output_24h,900,mL", "pulse,80,", "pulse,80,"))
	assert.Len(t, values, 2, "other measures do not add up")
}

func TestVoidingOneOfSeveralEqualVolumesLeavesTheOthers(t *testing.T) {
	const volume = "\nSYNTHETIC-1,2026-05-01T09:00Z,urine_output,35,mL,"
	table := "mrn,time,measure,value,unit,site,status" + volume + "left," + volume + "right," + volume + "foley," + volume + "left,In Error"
	values, remarks := charted(t, "", table, table)
	assert.Equal(t, []string{"urine_output 35", "urine_output 35"}, values, remarks)
}

func TestAUnitThatIsMissingIsNeverGuessedInSilence(t *testing.T) {
	for _, content := range []string{
		longTable("weight,176,"),
		message("ORU^R01", anOrder, "OBX|1|NM|29463-7^^LN||176||||||F"),
		observationWith("29463-7", `"valueQuantity":{"value":176}`),
	} {
		values, remarks := charted(t, "", content)
		assert.Empty(t, values)
		assert.Contains(t, remarks, "weight needs a unit")
	}
	values, _ := charted(t, "units: {weight: kg}", longTable("weight,80,"))
	assert.Equal(t, []string{"weight 80"}, values)

	values, remarks := charted(t, "", longTable("norepinephrine,0.2,"))
	assert.Equal(t, []string{"norepinephrine 0.2"}, values)
	assert.Contains(t, remarks, "norepinephrine has no unit, and is taken as ug/kg/min")
}

func TestAColumnNamedPHUnitsHoldsValuesOrUnits(t *testing.T) {
	for _, table := range []string{
		"mrn,time,pH units\nSYNTHETIC-1,2026-05-01T09:00Z,7.21\n",
		"mrn,time,pH,pH units\nSYNTHETIC-1,2026-05-01T09:00Z,7.21,pH\n",
	} {
		values, remarks := charted(t, "", table)
		assert.Equal(t, []string{"ph 7.21"}, values, table)
		assert.Equal(t, "[][]", remarks, table)
	}
}

func TestALongTableMayGiveAnyStandardCode(t *testing.T) {
	for row, want := range map[string][]string{
		"150301,82,mmHg":                       {"systolic_bp 82"},
		"1000651000000109,6.6,mmol/L":          {"potassium 6.6"},
		"http://snomed.info/sct|86290005,28,":  {"respiratory_rate 28"},
		"0002-4bb8,88,%":                       {"spo2 88"},
		"75367002,90/50,":                      {"diastolic_bp 50", "systolic_bp 90"},
		"150344,39.5,Cel":                      {"temperature 39.5"},
		"150344,31,Cel":                        nil,
		"http://example.org/local|150301,82,%": nil,
	} {
		values, remarks := charted(t, "", longTable(row))
		assert.ElementsMatch(t, want, values, "%s: %s", row, remarks)
	}
}
