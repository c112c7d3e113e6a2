package fhirapi_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

const (
	serverID     = `{"use":"usual","type":{"text":"FHIR"},"system":"http://ehr.example/fhir-id","value":"aB3"}`
	recordNumber = `{"use":"usual","type":{"text":"MRN"},"system":"urn:oid:1.2.3","value":"SYNTHETIC-1"}`
)

func patientEntry(born, identifiers string) string {
	return entryOf("urn:uuid:p", fmt.Sprintf(`{"resourceType":"Patient","birthDate":%q,"identifier":[%s]}`, born, identifiers))
}

func encounterEntry(identifiers string) string {
	return entryOf("", `{"resourceType":"Encounter","status":"in-progress","subject":{"reference":"urn:uuid:p"},"identifier":[`+identifiers+`]}`)
}

func (f *feed) numbers() []string {
	return f.texts("SELECT mrn FROM patients WHERE merged_into IS NULL ORDER BY id")
}

func TestAPatientWhoWasFiledUnderAServersIDIsRenumbered(t *testing.T) {
	t.Parallel()
	f := openFeed(t)
	const csn = `{"use":"usual","type":{"text":"CSN"},"system":"urn:oid:1.2.4","value":"1001"}`
	before := f.post("transaction", patientEntry("1960-01-01", serverID), encounterEntry(serverID))
	for range 2 {
		after := f.post("transaction", patientEntry("1960-01-01", serverID+","+recordNumber), encounterEntry(serverID+","+csn))
		assert.Equal(t, "200 200", codesOf(after))
		assert.Equal(t, before[0].Location, after[0].Location)
		assert.Equal(t, before[1].Location, after[1].Location)
	}
	assert.Equal(t, []string{"SYNTHETIC-1"}, f.numbers())
	assert.Equal(t, before[0].Location, f.post("batch", patientEntry("1960-01-01", serverID))[0].Location, "the old number still finds them")
}

func TestARecordUnderAServersIDJoinsTheOneUnderTheRightNumber(t *testing.T) {
	t.Parallel()
	f := openFeed(t)
	f.post("transaction", patientEntry("1960-01-01", serverID), encounterEntry(serverID))
	right := f.post("transaction", patientEntry("1960-01-01", recordNumber))[0].Location
	assert.Equal(t, right, f.post("transaction", patientEntry("1960-01-01", serverID+","+recordNumber))[0].Location)
	assert.Equal(t, []string{"SYNTHETIC-1"}, f.numbers())
	assert.Equal(t, "201", codesOf(f.post("batch", observed(right, f.then, pulse(70)))), "the stay has come too")
}

func TestARecordWithAnotherBirthDateIsNotRenumbered(t *testing.T) {
	t.Parallel()
	f := openFeed(t)
	f.post("transaction", patientEntry("1960-01-01", serverID))
	f.post("transaction", patientEntry("1990-01-01", serverID+","+recordNumber))
	assert.Equal(t, []string{"aB3", "SYNTHETIC-1"}, f.numbers())
}
