package inbox_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/intake/inbox"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

func TestOnlyMessagesAboutAnErasedPatientAreErased(t *testing.T) {
	h := open(t)
	record := models.Patient{ID: uuid.New(), MRN: "120", Authority: "HOSP"}
	stay := uuid.New()
	sought := inbox.Sought{
		Records: []models.Patient{record}, IDs: []uuid.UUID{record.ID, stay}, Before: time.Now(),
		Identifiers: []fhir.Identifier{{System: "urn:national", Value: "N/9"}},
	}
	const head = "MSH|^~\\&|LAB|MAIN|||20260314090000||ORU^R01|1|P|2.5.1\r"
	const result = "\rOBR|1||L1|panel|||20260314090000\rOBX|1|NM|8480-6^^LN||120|mm[Hg]|||||F\r"
	observation := func(members string) string {
		return `{"resourceType": "Observation", "valueQuantity": {"value": 120}, ` + members + `}`
	}
	theirs := observation(`"subject": {"reference": "Patient/` + record.ID.String() + `"}`)
	another := observation(`"subject": {"reference": "Patient/` + uuid.NewString() + `"}`)
	bundle := func(first, second string) string {
		return fmt.Sprintf(`{"resourceType": "Bundle", "entry": [{"resource": %s}, {"resource": %s}]}`, first, second)
	}
	const deleted, emptied, kept = "deleted", "emptied", "kept"
	messages := []struct{ name, format, raw, want string }{
		{"by number", "hl7", head + "PID|1||120^^^HOSP^MR" + result, deleted},
		{"with no authority", "hl7", head + "PID|1||120" + result, deleted},
		{"by a second number", "hl7", head + "PID|1||7^^^ALPHA^MR~120^^^HOSP^PI" + result, deleted},
		{"undecodable", "hl7", "garbage\rPID|1||120^^^HOSP^MR", deleted},
		{"the digits as a reading", "hl7", head + "PID|1||55^^^HOSP^MR" + result, kept},
		{"a longer number", "hl7", head + "PID|1||1200^^^HOSP^MR" + result, kept},
		{"another hospital's number", "hl7", head + "PID|1||120^^^ELSEWHERE^MR" + result, kept},
		{"two patients", "hl7", head + "PID|1||120^^^HOSP^MR" + result + "PID|2||55^^^HOSP^MR" + result, emptied},
		{"a file's rows", "file", `{"mrn": "120", "authority": "HOSP"}`, deleted},
		{"by id", "fhir", theirs, deleted},
		{"by stay", "fhir", observation(`"encounter": {"reference": "Encounter/` + stay.String() + `"}`), deleted},
		{"by an escaped identifier", "fhir", observation(`"subject": {"reference": "Patient?identifier=urn:national%7CN%2F9"}`), deleted},
		{"a Patient", "fhir", bundle(`{"resourceType": "Patient", "identifier": [{"system": "HOSP", "value": "120"}]}`, observation(`"subject": {"reference": "urn:uuid:1"}`)), deleted},
		{"another's Observation", "fhir", another, kept},
		{"a Bundle of two patients", "fhir", bundle(theirs, another), emptied},
	}
	for _, message := range messages {
		_, err := h.DB.Exec(t.Context(), `INSERT INTO inbound_messages (id, format, sender, role, control_id, event, fingerprint, raw, received_at, status)
			VALUES (gen_random_uuid(), $1, 'LAB@MAIN', 'device', $2::text, '', convert_to($2, 'UTF8'), $3, now() - interval '1 hour', 'held')`,
			message.format, message.name, []byte(message.raw))
		require.NoError(t, err)
	}
	erase := func() error {
		return inbox.FindMessages(t.Context(), h.DB, sought, func(found []inbox.Found) error {
			return h.DB.InTx(t.Context(), func(tx *postgres.Tx) error { return inbox.EraseMessages(t.Context(), tx, found) })
		})
	}

	require.ErrorContains(t, erase(), "is about another patient too")
	_, err := h.DB.Exec(t.Context(), "UPDATE inbound_messages SET status = 'applied'")
	require.NoError(t, err)
	require.NoError(t, erase())

	var want []string
	for _, message := range messages {
		if message.want != deleted {
			want = append(want, message.name+" "+message.want)
		}
	}
	assert.ElementsMatch(t, want, h.texts("SELECT control_id || CASE raw WHEN '' THEN ' emptied' ELSE ' kept' END FROM inbound_messages"))
}
