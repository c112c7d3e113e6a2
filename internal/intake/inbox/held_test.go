package inbox_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
)

var ward, stray = "ward", "stray_result"

func TestEveryHL7RowThatCannotBeReadIsHeldAndPagesIfFlagged(t *testing.T) {
	for name, row := range map[string]string{
		"code":      "OBX|1|NM|TNI^Troponin^L||5.2|ng/mL||%s|||F",
		"no code":   "OBX|1|NM|^Troponin||5.2|ng/mL||%s|||F",
		"unit":      "OBX|1|NM|2823-3^Potassium^LN||5.2|furlongs||%s|||F",
		"answer":    "OBX|1|CWE|67775-7^Consciousness^LN||Z^Drowsy^L|||%s|||F",
		"status":    "OBX|1|NM|2823-3^Potassium^LN||5.2|mmol/L||%s|||Z",
		"text":      "OBX|1|ST|2823-3^Potassium^LN||see note|mmol/L||%s|||F",
		"range":     "OBX|1|SN|2823-3^Potassium^LN||^5^-^7|mmol/L||%s|||F",
		"bad time":  "OBX|1|NM|2823-3^Potassium^LN||5.2|mmol/L||%s|||F|||noon",
		"time next": "OBX|1|NM|2823-3^Potassium^LN||5.2|mmol/L||%s|||F|||29990101120000",
	} {
		t.Run(name, func(t *testing.T) {
			h := admitted(t)
			h.result("L1", fmt.Sprintf(row, "H"), obx("8867-4^^LN", "80", "/min", "", "F"))
			assert.Equal(t, []string{"held"}, h.statuses())
			charted := []string{"heart_rate 80 manual"}
			if name == "answer" {
				charted = append(charted, "acvpu not_measurable manual")
			}
			assert.Equal(t, charted, h.chart())
			assert.Empty(t, h.calls())
			for range 2 {
				h.result("L2", fmt.Sprintf(row, "H~HH^Critical high^HL70078"))
				h.runAllAgain()
			}
			assert.Equal(t, []string{ward}, h.calls(), "neither a resend nor another run pages again")
			assert.Regexp(t, `^unreadable_result: .*(Troponin|Potassium|Consciousness) .*HH`, h.paging())
			assert.Len(t, h.held(), 2)
		})
	}
}

func TestEveryObservationThatCannotBeReadIsHeldAndPagesIfFlagged(t *testing.T) {
	potassium := loinc("2823-3", "5.2", "mmol/L")
	for name, members := range map[string]string{
		"code":         loinc("33959-8", "5.2", "ng/mL"),
		"no coding":    `"code": {"text": "Test"}, "valueString": "5.2"`,
		"unit":         loinc("2823-3", "5.2", "furlongs"),
		"not a number": loinc("2823-3", `"high"`, "mmol/L"),
		"range":        `"code": {"text": "Test", "coding": [{"system": "http://loinc.org", "code": "2823-3"}]}, "valueRange": {"low": {"value": 7}}`,
		"status":       potassium + `, "status": "done"`,
		"no time":      potassium + `, "effectiveDateTime": ""`,
		"future":       potassium + `, "effectiveDateTime": "2999-01-01T12:00:00Z"`,
		"modifier":     potassium + `, "modifierExtension": [{"url": "urn:test"}]`,
		"component":    `"code": {"text": "Panel"}, "component": [{` + loinc("33959-8", "5.2", "ng/mL") + `}]`,
	} {
		t.Run(name, func(t *testing.T) {
			h := admitted(t)
			assert.NotEmpty(t, h.observe(scoringtest.Physician, members, flagged("HU"), `"identifier": [{"value": "1"}]`).Notes)
			assert.Equal(t, []string{"held"}, h.statuses())
			assert.Empty(t, h.calls(), "HU is short of critical")
			for range 2 {
				h.observe(scoringtest.Physician, members, flagged("HH"), `"identifier": [{"value": "2"}]`)
				h.runAllAgain()
			}
			assert.Equal(t, []string{ward}, h.calls())
			assert.Regexp(t, `^unreadable_result: .*Test .*HH`, h.paging())
			assert.Len(t, h.held(), 2)
			assert.Empty(t, h.chart())

			h.observe(scoringtest.Physician, members, `"status": "entered-in-error"`, `"identifier": [{"value": "2"}]`, `"modifierExtension": []`, `"valueQuantity": {"value": 1}`)
			assert.Empty(t, h.paging())
		})
	}
}

func TestAComponentsOwnFlagPages(t *testing.T) {
	h := admitted(t)
	h.observe(gateway, `"code": {"text": "Panel"}, "component": [{`+loinc("2951-2", "140", "mmol/L")+`}, {`+loinc("33959-8", "5.2", "ng/mL")+","+flagged("AA")+`}]`)
	assert.Equal(t, []string{"sodium 140 lab"}, h.chart())
	assert.Contains(t, h.paging(), "Test 5.2 ng/mL")
}

func TestAHeldResultGoesWhenItIsReadIgnoredWithdrawnOrCorrected(t *testing.T) {
	h := admitted(t)
	h.result("L1", obx("NA^Sodium^L", "140", "mmol/L", "", "F"), obx("CL^Chloride^L", "100", "mmol/L", "", "F"))
	h.result("L2", obx("K^Potassium^L", "7.2", "mmol/L", "HH", "F"))
	h.result("L3", obx("2524-7^Lactate^LN", "9", "furlongs", "HH", "F"))
	assert.Equal(t, []string{ward, ward}, h.calls(), "each result is news")
	assert.Regexp(t, "Lactate 9 furlongs.*Potassium 7.2 mmol/L", h.paging(), "the second does not hide the first")

	h.mapCode("NA", clinical.Sodium)
	h.mapCode("CL", "")
	h.result("L2", obx("K^Potassium^L", "7.2", "mmol/L", "HH", "W"))
	assert.Equal(t, []string{"Lactate 9 furlongs"}, h.held())
	assert.NotEmpty(t, h.paging())
	h.result("L3", obx("2524-7^Lactate^LN", "0.9", "mmol/L", "", "C"))
	assert.Empty(t, h.paging())

	h.result("L2", obx("K^Potassium^L", "7.2", "mmol/L", "HH", "F"))
	h.mapCode("K", clinical.Potassium)
	assert.Equal(t, []string{"sodium 140 lab", "lactate 0.9 lab"}, h.chart(), "what was withdrawn stays so")
	assert.Empty(t, h.held())
	assert.NotContains(t, h.statuses(), "held")
	assert.Len(t, h.calls(), 2)
}

func TestACriticalFlagOutranksAnIgnoredCodeAndVigilsLimits(t *testing.T) {
	h := admitted(t)
	h.mapCode("TNI", "")
	h.result("L1", obx("TNI^Troponin^L", "0.01", "ng/mL", "", "F"))
	h.result("M1", obx("TNI^Troponin^L", "5.2", "ng/mL", "HH", "R"), obx("59408-5^SpO2^LN", "70", "%", "LL", "R"))
	assert.Empty(t, h.calls(), "a monitor flags every slipped probe")
	h.result("L2", obx("TNI^Troponin^L", "5.2", "ng/mL", "HH", "F"))
	assert.Contains(t, h.paging(), "Troponin 5.2 ng/mL")
	h.result("L3", obx("2823-3^Potassium^LN", "5.8", "mmol/L", "HH", "F"))
	assert.Contains(t, h.paging(), "Potassium 5.8 mmol/L")
	assert.Len(t, h.calls(), 2)
	h.result("L4", obx("2524-7^Lactate^LN", "9", "mmol/L", "HH", "F"))
	assert.Len(t, h.calls(), 3, "a value past Vigil's own limit pages once")
	assert.NotContains(t, h.statuses(), "held")
}

func TestAMonitorsUnreadableAlarmPagesOnce(t *testing.T) {
	h := admitted(t)
	for i := range 3 {
		h.then = h.then.Add(time.Second)
		h.result("M1", obx("ICP^ICP^L", fmt.Sprint(40+i), "mm[Hg]", "HH", "R"))
	}
	assert.Len(t, h.calls(), 1)
}

func TestACriticalValueWithAWrongClockPagesUnflagged(t *testing.T) {
	h := admitted(t)
	h.then = time.Now().Add(time.Hour)
	h.result("L1", obx("2823-3^Potassium^LN", "7.2", "mmol/L", "", "F"))
	assert.Contains(t, h.paging(), "Potassium 7.2")
}

func TestAnUnreadableCriticalResultFollowsThePatient(t *testing.T) {
	h := open(t)
	h.result("L1", obx("TNI^Troponin^L", "5.2", "ng/mL", "HH", "F"))
	assert.Regexp(t, "Troponin 5.2.*MRN S1", h.paging())
	h.admit("S1", false)
	assert.Equal(t, []string{stray, ward}, h.calls())
	assert.NotContains(t, h.paging(), "not admitted")
	h.send("ADT^A03")
	assert.Equal(t, []string{stray, ward, stray}, h.calls(), "nobody had answered")
	h.result("L2", obx("TNI^Troponin^L", "6.2", "ng/mL", "HH", "F"))
	assert.Equal(t, []string{stray, ward, stray, stray}, h.calls())
}

func TestAPatientWhoIsNotAdmittedIsJudgedAsIfTheyWere(t *testing.T) {
	for name, rows := range map[string][]string{
		"a limit": {obx("2823-3^^LN", "7.2", "mmol/L", "", "F")},
		"a score": {
			obx("9279-1^^LN", "24", "/min", "", "F"), obx("8867-4^^LN", "125", "/min", "", "F"),
			obx("8480-6^^LN", "95", "mm[Hg]", "", "F"), obx("59408-5^^LN", "93", "%", "", "F"),
		},
		"an implausible result": {obx("2823-3^^LN", "13", "mmol/L", "", "F")},
		"a flag":                {obx("2823-3^^LN", "5.8", "mmol/L", "HH", "F")},
	} {
		t.Run(name, func(t *testing.T) {
			h := open(t)
			h.result("L0", obx("2823-3^^LN", "5.6", "mmol/L", "H", "F"), obx("8867-4^^LN", "170", "/min", "", "R"))
			assert.Empty(t, h.calls())
			h.result("L1", rows...)
			h.runAllAgain()
			assert.Equal(t, []string{stray}, h.calls())
			assert.Regexp(t, "MRN S1.*7A", h.paging())
		})
	}
}

func TestWithdrawingOrCorrectingAStrayResultEndsItsPage(t *testing.T) {
	h := open(t)
	for _, status := range []string{"W", "C"} {
		h.result("L"+status, obx("2823-3^^LN", "7.2", "mmol/L", "", "F"))
		assert.NotEmpty(t, h.paging())
		h.result("L"+status, obx("2823-3^^LN", "4.2", "mmol/L", "", status))
		assert.Empty(t, h.paging(), status)
	}
	const identifier = `"identifier": [{"value": "1"}]`
	h.observe(gateway, loinc("2524-7", "9", "mmol/L"), identifier)
	assert.NotEmpty(t, h.paging())
	h.observe(gateway, loinc("2524-7", "9", "mmol/L"), identifier, `"status": "cancelled"`)
	assert.Empty(t, h.paging())
	h.admit("S1", false)
	assert.Equal(t, []string{"potassium 4.2 lab"}, h.chart())
	assert.Len(t, h.calls(), 3)
	assert.NotContains(t, h.statuses(), "held")
}

func TestAMessageHeldWithoutItsRowsIsStillReleased(t *testing.T) {
	h := open(t)
	h.result("L1", obx("2823-3^^LN", "7.2", "mmol/L", "", "F"), obx("NA^Sodium^L", "140", "mmol/L", "", "F"))
	h.texts("DELETE FROM held_results RETURNING ''") // as before the table was there
	h.runAllAgain()
	assert.Equal(t, []string{stray}, h.calls())
	h.texts("DELETE FROM held_results RETURNING ''")
	h.admit("S1", false)
	h.mapCode("NA", clinical.Sodium)
	assert.Equal(t, []string{"potassium 7.2 lab", "sodium 140 lab"}, h.chart())
	assert.NotContains(t, h.paging(), "not admitted")
	assert.Equal(t, []string{"applied"}, h.statuses())
}

func TestAPatientWhoIsNotAdmittedIsJudgedByConsciousnessAndAge(t *testing.T) {
	h := open(t)
	h.born = time.Now().AddDate(0, -1, 0).Format("20060102")
	h.result("M1", obx("8867-4^^LN", "140", "/min", "", "F"), obx("9279-1^^LN", "42", "/min", "", "F"), obx("8480-6^^LN", "80", "mm[Hg]", "", "F"))
	assert.Empty(t, h.calls(), "a well infant")
	h.result("M2", obx("8867-4^^LN", "55", "/min", "", "F"))
	assert.Len(t, h.calls(), 1)
	h.born = "19580314"
	h.result("M3", obx("67775-7^^LN", "U", "", "", "F"))
	assert.Len(t, h.calls(), 2)
}
