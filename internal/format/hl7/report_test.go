package hl7_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/format/hl7"
)

func TestAReportKeepsPeoplesTextAsText(t *testing.T) {
	const text = "a|b^c~d\\e&f\rOBX|g\x1c"
	at := time.Date(2026, time.March, 1, 8, 0, 0, 0, time.UTC)
	alert := events.Alert{Rule: clinical.RuleStaffConcern, Severity: clinical.Urgent, Status: "open", OnsetAt: at}
	alert.Explanation.Summary = text
	report := hl7.Report{
		Route: hl7.Route{FromFacility: "MAIN", ToApplication: "RECORDS"}, ControlID: "C1", Created: at, ResultID: "r1", Status: hl7.Final,
		Subject: hl7.Subject{Identifier: hl7.Identifier{MRN: "S^1", Authority: "HOSP"}, Name: "Zoë Synthetic O'Test&person", Visit: "V|1", Ward: "4B", Bed: "12"},
		Content: hl7.AlertContent(&alert),
	}

	segments := strings.Split(string(report.Encode()), "\r")

	require.Len(t, segments, 8)
	assert.Equal(t, `MSH|^~\&|VIGIL|MAIN|RECORDS||20260301080000+0000||ORU^R01^ORU_R01|C1|P|2.5.1||||||UNICODE UTF-8`, segments[0])
	assert.Equal(t, `PID|1||S\S\1^^^HOSP^MR||O'Test\T\person^Zoë Synthetic`, segments[1])
	assert.Equal(t, `PV1|1|I|4B^^12||||||||||||||||V\F\1`, segments[2])
	assert.Equal(t, `OBX|1|TX|alert.staff_concern^Alert^99VIGIL||a\F\b\S\c\R\d\E\e\T\f\X0D\OBX\F\g\X1C\|||A|||F|||20260301080000+0000`, segments[4])
}

func TestRepliesOfEveryAgeAreRead(t *testing.T) {
	for raw, want := range map[string]hl7.Reply{
		"MSH|^~\\&|||||||ACK|1|P|2.3\nMSA|aa|C1\n":                              {Code: "AA", ControlID: "C1"},
		"MSH#^~\\&#######ACK#1#P#2.3\rMSA#AR#C1\rERR#PID^1^3^204&Unknown key\r": {Code: "AR", ControlID: "C1", Condition: "204"},
		"MSH|^~\\&|||||||ACK|1|P|2.5\rMSA|CE|C1\rERR|||Testperson\r":            {Code: "CE", ControlID: "C1"},
	} {
		reply, err := hl7.ReadReply([]byte(raw))
		require.NoError(t, err)
		assert.Equal(t, want, reply)
	}
	for _, raw := range []string{"", "MSA|AA|C1", "MSH|^~\\&|||||||ACK|1|P|2.5\rMSA||C1"} {
		_, err := hl7.ReadReply([]byte(raw))
		assert.Error(t, err, raw)
	}
}
