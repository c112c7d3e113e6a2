package inbox_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
)

func TestAnObservationSaysWhereItCameFrom(t *testing.T) {
	const nurse, device = `"performer": [{"reference": "Practitioner/1"}]`, `"device": {"reference": "Device/1"}`
	h := admitted(t)
	var want []string
	for i, test := range []struct {
		by              auth.Principal
		members, source string
	}{
		{gateway, `"note": []`, "monitor"},
		{scoringtest.Physician, `"note": []`, "manual"},
		{gateway, nurse, "manual"},
		{gateway, nurse + "," + device, "manual"},
		{gateway, `"performer": [{"type": "Practitioner", "display": "A nurse"}]`, "manual"},
		{gateway, `"performer": [{"reference": "Organization/1"}]`, "monitor"},
		{scoringtest.Physician, device, "monitor"},
		{gateway, `"category": [{"coding": [{"code": "laboratory"}]}],` + device, "lab"},
		{gateway, `"meta": {"tag": [{"system": "urn:vigil:source", "code": "manual"}]},` + device, "manual"},
	} {
		h.observe(test.by, loinc("8867-4", fmt.Sprint(70+i), "/min"), test.members)
		want = append(want, fmt.Sprintf("heart_rate %d %s", 70+i, test.source))
	}
	assert.Equal(t, want, h.chart())
}

func TestCodedAnswersAndAbsencesAreRead(t *testing.T) {
	h := admitted(t)
	coded := func(system, code, answer string) {
		h.observe(scoringtest.Physician, fmt.Sprintf(`"code": {"coding": [{"system": %q, "code": %q}]}`, system, code), answer)
	}
	const standard, own = "http://loinc.org", "urn:vigil:measure"
	absent := func(reason string) string {
		return fmt.Sprintf(`"dataAbsentReason": {"coding": [{"code": %q}]}`, reason)
	}
	coded(standard, "67775-7", `"valueCodeableConcept": {"coding": [{"system": "http://loinc.org", "code": "LA17107-6"}]}`)
	coded(standard, "107117-4", `"valueCodeableConcept": {"coding": [{"system": "http://snomed.info/sct", "code": "427591007"}]}`)
	coded(own, "respiratory_distress", `"valueCodeableConcept": {"coding": [{"code": "severe"}]}`)
	coded(own, "respiratory_distress", `"valueCodeableConcept": {"text": "Mild"}`)
	coded(standard, "8867-4", absent("not-performed"))
	coded(standard, "9279-1", absent("error")+`, "performer": [{"reference": "Practitioner/1"}]`)
	coded(standard, "59408-5", absent("error"))
	coded(standard, "59408-5", absent("unknown"))
	coded(standard, "2823-3", absent("not-performed"))
	assert.Equal(t, []string{
		"acvpu P manual", "oxygen_device non_rebreather manual", "respiratory_distress severe manual", "respiratory_distress mild manual",
		"heart_rate not_measurable manual", "respiratory_rate not_measurable manual", "spo2 not_measurable manual",
	}, h.chart())

	before := len(h.chart())
	h.then = h.then.Add(time.Minute)
	h.result("M1",
		"OBX|1|CWE|67775-7^^LN||LA9343-0^^LN||||||F", "OBX|2|NM|44963-7^^LN||4|s|||||F",
		"OBX|3|CWE|oxygen_device^^urn:vigil:measure||high_flow^Optiflow^urn:vigil:measure||||||F",
		"OBX|4|NM|8480-6^^LN||||||||X|||||N1^Nurse", "OBX|5|ST|8310-5^^LN||refused||||||X",
		"OBX|6|NM|59408-5^^LN||||||||X", "OBX|7|NM|150456^^MDC||||||||X|||||N1^Nurse", "OBX|8|NM|2823-3^^LN||||||||X|||||T1^Technician")
	assert.Equal(t, []string{
		"acvpu U manual", "capillary_refill 4 manual", "oxygen_device high_flow manual", "systolic_bp not_measurable manual", "temperature refused manual",
	}, h.chart()[before:])
}

// pastStay is visit V1 as history: imported with no end, or finished two days ago.
func pastStay(t *testing.T, finished bool) *hospital {
	h := open(t)
	h.admit("S1", true)
	ended := time.Now().Add(-48 * time.Hour)
	h.stay.Submit(intake.Submission{Readings: []clinical.RawReading{{Measure: "heart_rate", Value: "80", At: ended}}, Backfill: true})
	if finished {
		h.Do(func(tx *postgres.Tx) error {
			return h.Intake.Discharge(t.Context(), tx, scoringtest.Physician, h.stay.ID, clinical.WentHome, ended)
		})
	}
	return h
}

func TestAPastStayTakesOnlyItsOwnResultsAndPagesNoOne(t *testing.T) {
	for name, finished := range map[string]bool{"finished": true, "imported": false} {
		t.Run(name, func(t *testing.T) {
			h := pastStay(t, finished)
			named := fmt.Sprintf(`"encounter": {"reference": "Encounter/%s"}`, h.stay.ID)
			h.then = time.Now().Add(-60 * time.Hour)
			h.observe(gateway, loinc("2823-3", "7.2", "mmol/L"), named, `"identifier": [{"value": "1"}]`)
			h.observe(gateway, loinc("2823-3", "7.4", "mmol/L"), named, `"identifier": [{"value": "1"}], "status": "corrected"`)
			h.result("L1", obx("2524-7^^LN", "9", "mmol/L", "", "F"), obx("TNI^Troponin^L", "5.2", "ng/mL", "HH", "F"), obx("2951-2^^LN", "80", "mmol/L", "", "F"))
			assert.Len(t, h.chart(), 4)
			assert.Empty(t, h.calls())

			h.then = time.Now()
			h.observe(gateway, loinc("2823-3", "7.1", "mmol/L"), named)
			h.result("L2", obx("2524-7^^LN", "8", "mmol/L", "", "F"))
			assert.Len(t, h.chart(), 4)
			assert.Equal(t, []string{stray, stray}, h.calls())
		})
	}
}

func TestALiveAdmissionWakesAPastStay(t *testing.T) {
	for name, wake := range map[string]func(*hospital){
		"REST": func(h *hospital) { h.admit("S1", false) },
		"A01":  func(h *hospital) { h.send("ADT^A01") },
		"A13":  func(h *hospital) { h.send("ADT^A13") },
		"merge": func(h *hospital) {
			past := h.stay.ID
			h.admit("S2", false)
			h.stay.ID = past
			h.send("ADT^A40", "MRG|S2")
		},
	} {
		for _, finished := range []bool{true, false} {
			t.Run(fmt.Sprint(name, " finished ", finished), func(t *testing.T) {
				h := pastStay(t, finished)
				wake(h)
				assert.Equal(t, 1, h.Count(`SELECT count(*) FROM encounters e JOIN observation_rounds r ON r.encounter_id = e.id
					WHERE e.id = $1 AND e.status = 'active' AND NOT e.backfill AND NOT r.paused`, h.stay.ID))
				h.result("L1", obx("2823-3^^LN", "7.2", "mmol/L", "", "F"))
				assert.Equal(t, []string{ward}, h.calls())
			})
		}
	}
}
