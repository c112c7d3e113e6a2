package files_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/vigil-health/vigil/internal/testkit/charttest"
)

// cell gives what a wide table makes of one value, and what it refuses.
func cell(t *testing.T, header, value string) (taken string, refused int) {
	t.Helper()
	collection := read(t, "", fmt.Sprintf("mrn,time,pulse,%q\nA,2025-03-04T08:00Z,,%q\n", header, value))
	return withoutTimes(readings(collection)), collection.Rejections.Total()
}

func withoutTimes(readings []string) string {
	return strings.ReplaceAll(strings.Join(readings, "; "), "A 2025-03-04T08:00 ", "")
}

func TestNewerMeasuresAreReadInTheirEverydayUnits(t *testing.T) {
	for _, c := range [][3]string{
		{"Pain score", "7/10", "pain 7"},
		{"Fluid intake", "1.5 L", "fluid_intake 1500"},
		{"CRP (mg/dL)", "12", "crp 120"},
		{"hs-TnT (ng/L)", "52", "troponin 52"},
		{"Troponin I (ng/mL)", "0.04", "troponin 40"},
		{"Ca (mg/dL)", "10.02", "calcium 2.5"},
		{"Mg (mEq/L)", "1.7", "magnesium 0.85"},
		{"PaCO2 (kPa)", "10", "paco2 75.0062"},
		{"ANC (/µL)", "400", "neutrophils 0.4"},
	} {
		taken, _ := cell(t, c[0], c[1])
		assert.Equal(t, c[2], taken, c[0])
	}
}

func TestLookAlikeColumnsAreNotTaken(t *testing.T) {
	for _, header := range []string{
		"Ca++ (mmol/L)", "Ca²⁺ (mmol/L)", "Ca2+ (mmol/L)", "Calcium (Ca++)", "Calcium (ionized)", "Ionised calcium (mmol/L)", "Calcium POC (mmol/L)",
		"Calcium ++ (mmol/L)", "Adjusted calcium (mmol/L)", "pCO2 (kPa)", "Venous PaCO2 (kPa)", "Pain goal", "Troponin delta (ng/L)",
	} {
		taken, _ := cell(t, header, "1.2 mmol/L")
		assert.Empty(t, taken, header)
	}
	for _, header := range []string{"Neutrophils %", "Neutrophils (%)", "NEUT%"} {
		taken, refused := cell(t, header, "62")
		assert.Empty(t, taken, header)
		assert.Zero(t, refused, header)
	}
	long := read(t, "", "mrn,time,test,value,unit\nA,2025-03-04T08:00Z,Neutrophils,62,%\nA,2025-03-04T08:00Z,Neutrophils,4.1,K/uL\n")
	assert.Equal(t, "neutrophils 4.1", withoutTimes(readings(long)))
	assert.Empty(t, long.Rejections)
}

func TestOwnMeasuresAreReadFromTables(t *testing.T) {
	taken, _ := cell(t, "Ferritin (ug/L)", "300")
	assert.Empty(t, taken)

	charttest.UseCatalogue(t, charttest.OwnMeasures)
	for _, c := range [][3]string{
		{"Ferritin (ug/L)", "300", "ferritin 300"},
		{"Serum ferr", "300 ng/mL H", "ferritin 300"},
		{"ferritin_pmol_l", "1000", "ferritin 445"},
		{"Ferritin", "300", ""},
		{"RASS", "-1", "rass -1"},
		{"Drain loss", "2 L", ""},
		{"Urine protein", "None", "dipstick none"},
		{"Urine protein", "2+", "dipstick 2+"},
		{"Urine protein", "Not detected", "dipstick not_detected"},
		{"Urine protein", "declined", "dipstick refused"},
		{"Urine sodium (mmol/L)", "12", "urine_sodium 12"},
		{"Glucose (CSF) (mmol/L)", "2.1", "csf_glucose 2.1"},
		{"Ca++ (mmol/L)", "1.2", "ionised_calcium 1.2"},
		{"Troponin T (ng/L)", "52", "troponin_t 52"},
		{"Troponin I (ng/L)", "52", "troponin 52"},
	} {
		taken, _ := cell(t, c[0], c[1])
		assert.Equal(t, c[2], taken, c[0])
	}
	long := read(t, "", "mrn,time,code,value,unit,specimen\nA,2025-03-04T08:00Z,2955-3,12,mmol/L,Urine\nA,2025-03-04T08:00Z,2276-4,9,ug/L,CSF\n")
	assert.Equal(t, "urine_sodium 12", withoutTimes(readings(long)))
}

func TestOwnMeasuresAreReadFromMessages(t *testing.T) {
	charttest.UseCatalogue(t, charttest.OwnMeasures)
	message := func(specimen string, rows ...string) string {
		head := "MSH|^~\\&|LAB|MAIN|||202503040800+0000||ORU^R01|1|P|2.5.1\rPID|1||A\rOBR|1||L1|panel|||202503040800+0000||||||||" + specimen
		return head + "\rOBX|1|" + strings.Join(rows, "|||||F\rOBX|1|") + "|||||F\r"
	}
	for text, want := range map[string]string{
		message("SER", "NM|FER^Ferritin^L^2276-4^Ferritin^LN||300|ng/mL"):                    "ferritin 300",
		message("UR", "NM|2955-3^Sodium, urine^LN||12|mmol/L", "ST|20454-5^Protein^LN||1+|"): "dipstick 1+; urine_sodium 12",
		message("BLDV", "NM|2955-3^Sodium^LN||140|mmol/L"):                                   "",
		message("BLDV", "NM|2019-8^pCO2^LN||50|mmHg", "NM|1994-3^Ca++^LN||1.2|mmol/L"):       "ionised_calcium 1.2",
		message("", "NM|rass^^urn:vigil:measure||-1|", "NM|8867-4^^LN||-1|/min"):             "rass -1",
	} {
		assert.Equal(t, want, withoutTimes(readings(read(t, "", text))), text)
	}
}
