package upgrade_test

import (
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/format/hl7"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

type reading struct {
	ID       string `json:"id"`
	Measure  string `json:"measure"`
	Value    any    `json:"value"`
	Flag     string `json:"flag"`
	Status   string `json:"status"`
	Replaces string `json:"replaces"`
}

type receipt struct {
	Accepted, Duplicates int
	Items                []reading
}

// submission is readings for one time. Each is given as the fields of a JSON object.
func submission(at string, readings ...string) string {
	objects := make([]string, len(readings))
	for i, fields := range readings {
		objects[i] = fmt.Sprintf(`{"effective_at": %q, %s}`, at, fields)
	}
	return `{"observations": [` + strings.Join(objects, ",") + `]}`
}

// fullSet has the pulse first. The rest score nothing in NEWS2.
func fullSet(pulse int) []string {
	return []string{
		fmt.Sprintf(`"measure": "heart_rate", "value": %d`, pulse),
		`"measure": "respiratory_rate", "value": 16`, `"measure": "spo2", "value": 97`, `"measure": "on_oxygen", "value": false`,
		`"measure": "systolic_bp", "value": 124`, `"measure": "acvpu", "value": "A"`, `"measure": "temperature", "value": 98.6, "unit": "[degF]"`,
	}
}

func (s *site) record(patient stay, at string, readings ...string) receipt {
	s.t.Helper()
	return decode[receipt](s, s.send(auth.Nurse, "POST "+patient.path()+"/observations", submission(at, readings...)))
}

func (s *site) history(patient stay) []reading {
	return list[reading](s, patient.path()+"/observations?history=true")
}

// assertInForce checks a measure's values, oldest first.
func (s *site) assertInForce(patient stay, measure string, want ...string) {
	s.t.Helper()
	var values []string
	for _, found := range list[reading](s, patient.path()+"/observations?measure="+measure) {
		values = append(values, fmt.Sprint(found.Value))
	}
	assert.Equal(s.t, want, values, measure)
}

func now() string { return time.Now().Format(time.RFC3339Nano) }

func chartByREST(s *site) func(*site) {
	patient := s.admit("REST-1", "4B")
	submit := "POST " + patient.path() + "/observations"
	backfill := strings.Replace(submission(s.ago(48*time.Hour), fullSet(135)...), "{", `{"backfill": true, `, 1)
	s.send(auth.Nurse, submit, backfill)
	s.record(patient, s.ago(24*time.Hour), `"measure": "sodium", "value": 139, "unit": "meq/L", "day_only": true`)
	first := s.record(patient, s.ago(3*time.Hour), fullSet(72)...)
	s.record(patient, s.ago(150*time.Minute+123456*time.Microsecond),
		`"measure": "creatinine", "value": 97, "unit": "umol/L", "source": "lab"`,
		`"measure": "bilirubin", "value": "1.30", "unit": "mg/dL", "source": "lab"`,
		`"measure": "platelets", "value": 140, "unit": "10*3/uL", "source": "lab"`,
		`"measure": "glucose", "value": 6.1, "unit": "mmol/L", "source": "lab"`,
		`"measure": "lactate", "value": "<0.5", "unit": "mmol/L", "source": "lab"`,
		`"measure": "weight", "value": 154, "unit": "[lb_av]"`,
		`"measure": "gcs_eye", "value": 4`, `"measure": "gcs_verbal", "value": "NT"`, `"measure": "gcs_motor", "value": 6`)
	mixed := s.record(patient, s.ago(2*time.Hour),
		`"measure": "heart_rate", "value": 88`, `"measure": "heart_rate", "value": 93, "source": "monitor"`,
		`"measure": "temperature", "value": 73, "unit": "Cel"`, `"measure": "systolic_bp", "value": "refused"`,
		`"measure": "spo2", "value": 0.95, "unit": "1", "source": "monitor"`, `"measure": "respiratory_rate", "value": 18`)
	require.Equal(s.t, "implausible", mixed.Items[2].Flag)
	s.send(auth.Device, submit, submission(s.ago(90*time.Minute), `"measure": "heart_rate", "value": 84`))
	amended := decode[reading](s, s.send(auth.Nurse, "POST /observations/"+first.Items[0].ID+"/amend", `{"value": 78, "reason": "misread"}`))
	moved := fmt.Sprintf(`{"value": 17, "effective_at": %q, "reason": "taken earlier"}`, s.ago(125*time.Minute))
	s.send(auth.Nurse, "POST /observations/"+mixed.Items[5].ID+"/amend", moved)
	s.send(auth.Physician, "POST /observations/"+first.Items[2].ID+"/withdraw", `{"reason": "wrong patient’s probe"}`)
	keyed := submission(s.ago(time.Hour), fullSet(80)...)
	answer := s.send(auth.Nurse, submit, keyed, "Idempotency-Key", "round-1")
	last := decode[receipt](s, answer)
	stored := s.history(patient)

	return func(s *site) {
		assert.JSONEq(s.t, answer, s.send(auth.Nurse, submit, keyed, "Idempotency-Key", "round-1"), "the key gets its first answer")
		assert.Equal(s.t, 7, decode[receipt](s, s.send(auth.Nurse, submit, backfill)).Duplicates)
		assert.Equal(s.t, 1, s.record(patient, s.ago(3*time.Hour), fullSet(72)[0]).Duplicates, "an amended reading stays amended")
		assert.Equal(s.t, stored, s.history(patient))

		asFHIR := get[observation](s, "/fhir/Observation/"+last.Items[0].ID)
		assert.Equal(s.t, 80.0, asFHIR.ValueQuantity.Value)

		again := decode[reading](s, s.send(auth.Nurse, "POST /observations/"+amended.ID+"/amend", `{"value": 79, "reason": "misread twice"}`))
		assert.Equal(s.t, amended.ID, again.Replaces)
		s.send(auth.Nurse, "POST /observations/"+mixed.Items[1].ID+"/withdraw", `{"reason": "a loose lead"}`)
		s.send(auth.Nurse, "POST /observations/"+last.Items[0].ID+"/amend", `{"value": 95, "reason": "misread"}`)
		s.assertInForce(patient, "heart_rate", "135", "79", "88", "84", "95")
		s.awaitNEWS2(patient, 1)

		s.record(patient, now(), `"measure": "respiratory_rate", "value": 22`)
		s.awaitNEWS2(patient, 3) // the new respiration, and the pulse from before
		assert.Empty(s.t, s.pagesAbout(patient), "the backfill's pulse stays history")
	}
}

// sendHL7 sends a message that must be accepted.
func (s *site) sendHL7(controlID, event string, segments ...string) {
	s.t.Helper()
	conn, err := net.Dial("tcp", s.MLLP)
	require.NoError(s.t, err)
	defer conn.Close()
	require.NoError(s.t, conn.SetDeadline(time.Now().Add(testenv.Timeout)))
	header := fmt.Sprintf(`MSH|^~\&|LAB|MAIN|VIGIL||%s||%s|%s|P|2.5.1`, s.hl7Ago(time.Hour), event, controlID)
	_, err = conn.Write(hl7.Framed([]byte(header + "\r" + strings.Join(segments, "\r"))))
	require.NoError(s.t, err)
	reply, err := hl7.NewFramer(conn).Next()
	require.NoError(s.t, err)
	require.Contains(s.t, string(reply.Data), "MSA|AA|"+controlID)
}

func (h *hospital) hl7Ago(age time.Duration) string {
	return h.began.Add(-age).Format("20060102150405-0700")
}

func chartByHL7(s *site) func(*site) {
	const pid = "PID|1||HL7-1^^^HOSP^MR||Patient^Synthetic||19580314"
	result := func(s *site, controlID, order string, rows ...string) {
		s.t.Helper()
		s.sendHL7(controlID, "ORU^R01", append([]string{pid, "OBR|1||" + order + "|panel|||" + s.hl7Ago(30*time.Minute)}, rows...)...)
	}
	potassium := func(value, status string) string { return "OBX|1|NM|2823-3^^LN||" + value + "|mmol/L|||||" + status }
	sodium := func(value, status string) string { return "OBX|2|NM|2951-2^^LN||" + value + "|mmol/L|||||" + status }
	s.sendHL7("1", "ADT^A01", pid, "PV1|1|I|4B^^2"+strings.Repeat("|", 16)+"V1")
	result(s, "2", "L1", potassium("4.1", "F"), sodium("138", "F"))
	result(s, "3", "L1", potassium("4.4", "C"))
	result(s, "4", "M1", "OBX|1|NM|147842^MDC_ECG_HEART_RATE^MDC||76|/min|||||R")
	result(s, "5", "L2", "OBX|1|NM|LACT^^L||1.2|mmol/L|||||F")
	patient := list[stay](s, "/encounters?mrn=HL7-1")[0]
	s.assertInForce(patient, "potassium", "4.4")
	s.assertInForce(patient, "heart_rate", "76")
	require.Len(s.t, list[resource](s, "/inbound-messages?status=held"), 1)
	stored := s.history(patient)

	return func(s *site) {
		result(s, "2", "L1", potassium("4.1", "F"), sodium("138", "F"))
		result(s, "6", "L1", potassium("4.1", "F"), sodium("138", "F"))
		result(s, "7", "M1", "OBX|1|NM|147842^MDC_ECG_HEART_RATE^MDC||76|/min|||||R")
		assert.Equal(s.t, stored, s.history(patient), "a resent original stores nothing, and does not undo its correction")

		result(s, "8", "L1", potassium("4.6", "C"), sodium("141", "C"))
		s.assertInForce(patient, "potassium", "4.6")
		s.assertInForce(patient, "sodium", "141")
		result(s, "9", "M1", "OBX|1|NM|147842^MDC_ECG_HEART_RATE^MDC||76|/min|||||W")
		s.assertInForce(patient, "heart_rate")

		s.send(auth.Admin, "PUT /codes", `{"sender": "LAB@MAIN", "system": "L", "code": "LACT", "measure": "lactate"}`)
		testenv.Eventually(s.t, func() error {
			return testenv.Unless(len(list[resource](s, "/inbound-messages?status=held")) == 0, "the result is still held")
		})
		s.assertInForce(patient, "lactate", "1.2")
	}
}

type observation struct {
	ID            string
	ValueQuantity struct{ Value float64 }
}

func chartByFHIR(s *site) func(*site) {
	patient := s.admit("FHIR-1", "4B")
	observe := func(identifier, status, code string, value int) string {
		return fmt.Sprintf(`{"resourceType": "Observation", "identifier": [{"system": "urn:synthetic", "value": %q}], "status": %q,
			"subject": {"identifier": {"value": "FHIR-1"}}, "code": {"coding": [{"system": "http://loinc.org", "code": %q}]},
			"effectiveDateTime": %q, "valueQuantity": {"value": %d, "code": "/min"}}`, identifier, status, code, s.ago(20*time.Minute), value)
	}
	panel := fmt.Sprintf(`{"resourceType": "Observation", "status": "final", "subject": {"identifier": {"value": "FHIR-1"}},
		"code": {"coding": [{"system": "http://loinc.org", "code": "85354-9"}]}, "effectiveDateTime": %q, "component": [
		{"code": {"coding": [{"system": "http://loinc.org", "code": "8480-6"}]}, "valueQuantity": {"value": 128, "code": "mm[Hg]"}},
		{"code": {"coding": [{"system": "http://loinc.org", "code": "8462-4"}]}, "valueQuantity": {"value": 76, "code": "mm[Hg]"}}]}`, s.ago(20*time.Minute))
	bundle := fmt.Sprintf(`{"resourceType": "Bundle", "type": "transaction", "entry": [
		{"resource": %s, "request": {"method": "POST", "url": "Observation"}},
		{"resource": %s, "request": {"method": "POST", "url": "Observation"}}]}`, observe("breaths", "final", "9279-1", 14), panel)
	s.send(auth.Nurse, "POST /fhir", bundle)
	pulse := decode[observation](s, s.send(auth.Nurse, "POST /fhir/Observation", observe("pulse", "final", "8867-4", 70)))
	stored := s.history(patient)
	require.Len(s.t, stored, 4)
	resources := map[string]any{"/fhir/Observation/" + pulse.ID: nil}
	for _, charted := range stored {
		resources["/fhir/Observation/"+charted.ID] = nil
	}
	for path := range resources {
		resources[path] = get[any](s, path)
	}

	return func(s *site) {
		for path, was := range resources {
			assertKept(s, path, was, get[any](s, path))
		}
		found := get[struct{ Entry []any }](s, "/fhir/Observation?identifier=urn:synthetic%7Cbreaths")
		assert.Len(s.t, found.Entry, 1)
		s.send(auth.Nurse, "POST /fhir", bundle)
		assert.Equal(s.t, stored, s.history(patient), "a resent Bundle stores nothing")

		update := strings.Replace(observe("pulse", "corrected", "8867-4", 74), "{", fmt.Sprintf(`{"id": %q, `, pulse.ID), 1)
		s.send(auth.Nurse, "PUT /fhir/Observation/"+pulse.ID, update)
		s.assertInForce(patient, "heart_rate", "74")
		s.send(auth.Nurse, "POST /fhir/Observation", observe("breaths", "amended", "9279-1", 15))
		s.assertInForce(patient, "respiratory_rate", "15")
	}
}
