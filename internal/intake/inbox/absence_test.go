package inbox_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
)

var (
	noSystolic  = []string{"systolic_bp not_measurable manual"}
	noPressure  = []string{"systolic_bp not_measurable manual", "diastolic_bp not_measurable manual"}
	refusedCuff = []string{"systolic_bp refused manual", "diastolic_bp refused manual"}
	lowPressure = []string{"systolic_bp 72 manual", "diastolic_bp 40 manual"}
)

func TestAnHL7VitalSignWithNoUsableValueEndsTheEarlierOne(t *testing.T) {
	for name, c := range map[string]struct {
		rows  string
		chart []string
		held  int
	}{
		"usual word":          {"OBX|1|ST|8480-6^^LN||Unrecordable.||||||F", noSystolic, 0},
		"coded word":          {"OBX|1|CWE|8480-6^^LN||9^Unable to obtain^L||||||F", noSystolic, 0},
		"word with X":         {"OBX|1|ST|8480-6^^LN||not palpable||||||X", noSystolic, 0},
		"other words":         {"OBX|1|ST|8480-6^^LN||cuff burst||||||F", noSystolic, 1},
		"other words with X":  {"OBX|1|ST|8480-6^^LN||cuff burst||||||X", noSystolic, 0},
		"unit":                {"OBX|1|NM|8480-6^^LN||70|furlongs|||||F", noSystolic, 1},
		"range":               {"OBX|1|SN|8480-6^^LN||^60^-^70||||||F", noSystolic, 1},
		"status":              {"OBX|1|NM|8480-6^^LN||120||||||Z", noSystolic, 1},
		"a monitor's":         {"OBX|1|ST|8480-6^^LN||cuff burst||||||R", nil, 1},
		"a laboratory's":      {"OBX|1|ST|2345-7^^LN||undetectable||||||F", nil, 1},
		"panel":               {"OBX|1|ST|85354-9^^LN||unobtainable||||||F", noPressure, 0},
		"panel with X":        {"OBX|1||85354-9^^LN||||||||X|||||N1", noPressure, 0},
		"panel refused":       {"OBX|1|ST|85354-9^^LN||patient declined||||||X", refusedCuff, 0},
		"panel, other words":  {"OBX|1|ST|85354-9^^LN||cuff burst||||||F", noPressure, 1},
		"panel, both numbers": {"OBX|1|SN|85354-9^^LN||^72^/^40|mm[Hg]|||||F", lowPressure, 0},
		"only a heading":      {"OBX|1||85354-9^^LN||||||||X|||||N1\rOBX|2|NM|8480-6^^LN||72||||||F", lowPressure[:1], 0},
		"a device's heading":  {"OBX|1||150020^^MDC||||||||X", nil, 0},
	} {
		t.Run(name, func(t *testing.T) {
			h := admitted(t)
			h.result("V1", c.rows)
			h.runAllAgain()
			assert.ElementsMatch(t, c.chart, h.chart())
			assert.Len(t, h.held(), c.held)
		})
	}
}

func coded(code string) string {
	return fmt.Sprintf(`"code": {"coding": [{"system": "http://loinc.org", "code": %q}]}`, code)
}

func absent(reason string) string {
	return fmt.Sprintf(`, "dataAbsentReason": {"coding": [{"code": %q}]}`, reason)
}

func TestAFHIRVitalSignWithNoUsableValueEndsTheEarlierOne(t *testing.T) {
	systolic := coded("8480-6")
	panel := coded("85354-9")
	for name, c := range map[string]struct {
		members string
		chart   []string
		held    int
	}{
		"usual word":         {systolic + `, "valueString": "undetectable"`, noSystolic, 0},
		"coded word":         {systolic + `, "valueCodeableConcept": {"coding": [{"code": "9", "display": "Unobtainable"}]}`, noSystolic, 0},
		"reason in words":    {systolic + `, "dataAbsentReason": {"text": "unable to obtain"}`, noSystolic, 0},
		"other words":        {systolic + `, "valueString": "cuff burst"`, noSystolic, 1},
		"unit":               {loinc("8480-6", "70", "furlongs"), noSystolic, 1},
		"malformed":          {loinc("8480-6", `"low"`, "mm[Hg]"), noSystolic, 1},
		"malformed part":     {panel + `, "component": [{` + loinc("8480-6", `"low"`, "mm[Hg]") + `}]`, noPressure, 1},
		"a monitor's":        {systolic + `, "valueString": "cuff burst", "device": {"display": "M1"}`, nil, 1},
		"panel":              {panel + absent("not-performed"), noPressure, 0},
		"panel, empty parts": {panel + absent("not-performed") + `, "component": [{` + systolic + `}]`, noPressure, 0},
		"panel refused":      {panel + absent("asked-declined"), refusedCuff, 0},
		"panel in words":     {panel + `, "valueString": "unrecordable"`, noPressure, 0},
		"panel, other words": {panel + `, "valueString": "cuff burst"`, noPressure, 1},
		"panel, two numbers": {panel + `, "valueString": "72/40"`, lowPressure, 0},
		"only a heading":     {panel + absent("not-performed") + `, "component": [{` + loinc("8480-6", "72", "mm[Hg]") + `}]`, lowPressure[:1], 0},
	} {
		t.Run(name, func(t *testing.T) {
			h := admitted(t)
			h.observe(scoringtest.Physician, c.members)
			h.runAllAgain()
			assert.ElementsMatch(t, c.chart, h.chart())
			assert.Len(t, h.held(), c.held)
		})
	}
}

func TestAnAmendmentReplacesAnUnreadableVitalSign(t *testing.T) {
	h := admitted(t)
	h.result("V1", obx("8480-6^^LN", "12O", "", "", "F"))
	h.result("V1", obx("8480-6^^LN", "120", "", "", "C"))
	assert.Equal(t, []string{"systolic_bp 120 manual"}, h.chart())
	assert.Empty(t, h.held())
}

func TestNoPressureAndNoPulsePage(t *testing.T) {
	h := admitted(t)
	h.observe(scoringtest.Physician, coded("85354-9")+absent("not-performed"))
	h.observe(scoringtest.Physician, coded("8867-4")+absent("not-performed"))
	assert.Contains(t, h.paging(), "vitals_not_measurable")
}
