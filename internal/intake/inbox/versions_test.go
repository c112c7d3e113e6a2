package inbox_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/format/hl7"
	"github.com/vigil-health/vigil/internal/intake/inbox"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
)

func pulseAt(value, status string, at time.Time) string {
	return obx("8867-4^^LN", value, "/min", "", status) + "|||" + stamp(at)
}

func TestABedsideValueIsCorrectedByItsSampleThoughItsTimeMoves(t *testing.T) {
	for name, after := range map[string]time.Duration{"taken with the sample": 0, "taken after the sample": time.Minute} {
		t.Run(name, func(t *testing.T) {
			h := admitted(t)
			original := pulseAt("80", "F", h.then.Add(after))
			h.result("V1", original, obx("9279-1^^LN", "16", "/min", "", "F"))
			h.result("V1", pulseAt("90", "C", h.then.Add(2*time.Minute)))
			h.result("V1", original)
			assert.Equal(t, []string{"respiratory_rate 16 manual", "heart_rate 90 manual"}, h.chart())
			h.result("V1", pulseAt("90", "W", h.then.Add(3*time.Minute)))
			assert.Equal(t, []string{"respiratory_rate 16 manual"}, h.chart())
		})
	}
}

func TestAValueIsStillCorrectedAfterItsStayIsMergedIntoAnother(t *testing.T) {
	h := admitted(t)
	h.result("V1", pulseAt("80", "F", h.then))
	h.admit("S2", false)
	merge := "MSH|^~\\&|ADT|MAIN|||" + stamp(h.then) + "||ADT^A40|1|P|2.5.1\rPID|1||S2\rMRG|S1"
	require.NoError(t, h.inbox.ReceiveHL7(t.Context(), hl7.Frame{Data: []byte(merge)}).Verdict.Refusal)
	h.result("V1", pulseAt("90", "C", h.then))
	surviving := fmt.Sprintf("SELECT trim_scale(number)::text FROM observations WHERE status = 'current' AND encounter_id = '%s'", h.stay.ID)
	assert.Equal(t, []string{"90"}, h.texts(surviving))
}

func TestCopiesOfAMessageThatComeAtOnceAreUsedOnceAndSpoilNoOther(t *testing.T) {
	h := admitted(t)
	head := "MSH|^~\\&|LAB|MAIN|||" + stamp(h.then) + "||ORU^R01|1|P|2.5.1\r"
	good := head + "PID|1||S1\r" + pulseAt("80", "F", h.then)
	held := head + "PID|1||S1\r" + obx("X^Unknown^L", "1", "", "", "F")
	bad := head + pulseAt("80", "F", h.then)
	var senders sync.WaitGroup
	for range 6 {
		for _, message := range []string{good, held, bad} {
			senders.Go(func() {
				verdict := h.inbox.ReceiveHL7(t.Context(), hl7.Frame{Data: []byte(message)}).Verdict
				assert.Equal(t, message == bad, verdict.Refusal != nil, verdict.Refusal)
				assert.Equal(t, message == held, len(verdict.Warnings) > 0)
				assert.False(t, verdict.NotTaken)
			})
		}
	}
	senders.Wait()
	assert.Equal(t, []string{"heart_rate 80 manual"}, h.chart())
	assert.Equal(t, []string{"applied 5", "held 5", "refused 5"}, h.texts("SELECT status || ' ' || repeats FROM inbound_messages ORDER BY status"))
	assert.Equal(t, []string{"1"}, h.texts("SELECT seen::text FROM sender_codes"))
}

func TestAMessageThatWasStoredUnpackedIsStillKnownAndRun(t *testing.T) {
	h := admitted(t)
	raw := []byte("MSH|^~\\&|LAB|MAIN|||" + stamp(h.then) + "||ORU^R01|1|P|2.5.1\rPID|1||S1\r" + pulseAt("80", "F", h.then))
	_, err := h.DB.Exec(t.Context(), `INSERT INTO inbound_messages (id, format, sender, role, control_id, event, fingerprint, raw, received_at, status, due)
		VALUES ($1, 'hl7', 'LAB@MAIN', 'device', '1', 'ORU^R01', $2, $3, now(), 'held', true)`, uuid.New(), hl7.Fingerprint(raw), raw)
	require.NoError(t, err)
	require.NoError(t, h.inbox.ReceiveHL7(t.Context(), hl7.Frame{Data: raw}).Verdict.Refusal)
	assert.Empty(t, h.chart())
	h.settle()
	assert.Equal(t, []string{"heart_rate 80 manual"}, h.chart())
	assert.Equal(t, []string{"applied 1"}, h.texts("SELECT status || ' ' || repeats FROM inbound_messages"))
}

func TestTheWordsThatStoredMessagesReferToHaveNotChanged(t *testing.T) {
	words, err := os.ReadFile("common_words.txt")
	require.NoError(t, err)
	assert.Equal(t, "76be453190fa0bdc2d493e5e71fc5bd513acec9a1d8a92b199c8e4eef217b334", fmt.Sprintf("%x", sha256.Sum256(words)))
}

func TestAnObservationThatIsSentAgainUndoesNoLaterVersion(t *testing.T) {
	for name, inBundle := range map[string][3]bool{"alone": {}, "in Bundles": {true, true, true}, "alone after a Bundle": {true, false, false}} {
		t.Run(name, func(t *testing.T) {
			h := admitted(t)
			for i, value := range []string{"4", "7", "4"} {
				text := fmt.Sprintf(`{"resourceType": "Observation", "status": "final", "identifier": [{"value": "K1"}], "effectiveDateTime": %q,
					"subject": {"identifier": {"value": "S1"}}, %s}`, h.then.Format(time.RFC3339), loinc("2823-3", value, "mmol/L"))
				sent := &inbox.Observation{Text: []byte(text)}
				parcel := inbox.Parcel{By: scoringtest.Physician, Observations: []*inbox.Observation{sent}}
				if inBundle[i] {
					parcel.Bundle = []byte("[" + text + "]")
				}
				require.NoError(t, h.inbox.CommitFHIR(t.Context(), parcel))
				assert.NotEqual(t, uuid.Nil, sent.Filed.ID)
			}
			assert.Equal(t, []string{"potassium 7 lab"}, h.chart())
		})
	}
}
