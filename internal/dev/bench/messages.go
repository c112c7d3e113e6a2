package bench

import (
	"bytes"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
)

// Messages are put together from pieces, since an encoder would take processor time from what is being measured.

// milliseconds is RFC 3339, as fine as it takes to tell a patient's sets apart.
const milliseconds = "2006-01-02T15:04:05.000Z07:00"

// chartedSet is a set with its patient and time.
type chartedSet struct {
	values set
	of     *patient
	at     time.Time
	// number is unique in the run.
	number int
}

type message struct{ bytes.Buffer }

func (m *message) add(pieces ...string) {
	for _, piece := range pieces {
		m.WriteString(piece)
	}
}

func (m *message) addConcept(c code) {
	m.add(`{"coding":[{"system":"`, c.system, `","code":"`, c.code, `","display":"`, c.display, `"}],"text":"`, c.display, `"}`)
}

func (m *message) addCodedField(c code) { m.add(c.code, "^", c.display, "^", c.hl7System) }

// submission is the body of a REST request. It gives no time, so the set is taken as of now.
func (s set) submission() []byte {
	var m message
	m.Grow(512)
	m.add(`{"observations":[`)
	for i, sign := range signs {
		if i > 0 {
			m.add(",")
		}
		m.add(`{"measure":"`, string(sign.measure), `","value":"`, s[i], `"`)
		if sign.statedUnit != "" {
			m.add(`,"unit":"`, sign.statedUnit, `"`)
		}
		m.add("}")
	}
	m.add("]}")
	return m.Bytes()
}

var vitalSigns = code{system: "http://terminology.hl7.org/CodeSystem/observation-category", code: "vital-signs", display: "Vital Signs"}

// bundle is a FHIR transaction, with an Observation for each sign.
func (s chartedSet) bundle() []byte {
	patientID := s.of.id.String()
	encounterID := s.of.encounter.String()
	at := s.at.Format(milliseconds)
	var m message
	m.Grow(6 << 10)
	m.add(`{"resourceType":"Bundle","type":"transaction","entry":[`)
	for i, sign := range signs {
		if i > 0 {
			m.add(",")
		}
		m.add(`{"fullUrl":"urn:uuid:`, uuid.NewString(), `","resource":{"resourceType":"Observation","status":"final","category":[`)
		m.addConcept(vitalSigns)
		m.add(`],"code":`)
		m.addConcept(sign.code)
		m.add(`,"subject":{"reference":"Patient/`, patientID, `"},"encounter":{"reference":"Encounter/`, encounterID, `"}`)
		m.add(`,"effectiveDateTime":"`, at, `"`)
		if sign.unit == "" {
			m.add(`,"valueCodeableConcept":`)
			m.addConcept(sign.answer)
		} else {
			m.add(`,"valueQuantity":{"value":`, s.values[i], `,"unit":"`, sign.unit, `","system":"http://unitsofmeasure.org","code":"`, sign.ucum, `"}`)
		}
		m.add(`},"request":{"method":"POST","url":"Observation"}}`)
	}
	m.add("]}")
	return m.Bytes()
}

// oru is an HL7 v2 ORU^R01.
func (s chartedSet) oru() []byte {
	at := s.at.Format("20060102150405.000-0700")
	number := strconv.Itoa(s.number)
	var m message
	m.Grow(1 << 10)
	m.add(`MSH|^~\&|BENCH|SYNTHETIC|VIGIL||`, at, "||ORU^R01^ORU_R01|", number, "|P|2.5.1\r")
	m.add("PID|1||", s.of.mrn, "^^^^MR||Patient^Synthetic||19600101\r")
	m.add("PV1|1|I\r")
	m.add("OBR|1||V", number, "|8716-3^Vital signs^LN|||", at, "\r")
	for i, sign := range signs {
		if sign.unit == "" {
			m.add("OBX|", strconv.Itoa(i+1), "|CWE|")
			m.addCodedField(sign.code)
			m.add("||")
			m.addCodedField(sign.answer)
			m.add("|")
		} else {
			m.add("OBX|", strconv.Itoa(i+1), "|NM|")
			m.addCodedField(sign.code)
			m.add("||", s.values[i], "|", sign.ucum, "^", sign.unit, "^UCUM")
		}
		m.add("|||||F|||", at, "\r")
	}
	return m.Bytes()
}

// csvHeader heads a wide table.
func csvHeader() string {
	columns := []string{"mrn", "time"}
	for _, sign := range signs {
		column := string(sign.measure)
		if sign.statedUnit != "" {
			column += " (" + sign.statedUnit + ")"
		}
		columns = append(columns, column)
	}
	return strings.Join(columns, ",") + "\n"
}

func (s chartedSet) csvRow() string {
	return s.of.mrn + "," + s.at.Format(milliseconds) + "," + strings.Join(s.values[:], ",") + "\n"
}
