package outbound_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/recovery"
	"github.com/vigil-health/vigil/internal/testkit/recordtest"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

func (h hospital) openCase() recovery.Case {
	h.t.Helper()
	h.await(1, "cases WHERE closed_at IS NULL")
	cases, err := h.service.Cases.List(h.t.Context(), recovery.Filter{Status: recovery.Open}, 0, 1)
	require.NoError(h.t, err)
	return cases[0]
}

func TestOnlyAnAcceptanceOfItsOwnControlIDDeliversAMessage(t *testing.T) {
	t.Parallel()
	other := recordtest.Message("MSH|^~\\&||||||||OTHER")
	for name, test := range map[string]struct {
		replies func(recordtest.Message) []string
		copies  int
	}{
		"CA alone":            {func(m recordtest.Message) []string { return []string{m.Ack("CA")} }, 1},
		"CA, then AA":         {func(m recordtest.Message) []string { return []string{m.Ack("CA"), m.Ack("AA")} }, 1},
		"a stray AE, then AA": {func(m recordtest.Message) []string { return []string{other.Ack("AE"), m.Ack("AA")} }, 1},
		"AA, then a hang-up":  {func(m recordtest.Message) []string { return []string{m.Ack("AA"), recordtest.HangUp} }, 1},
		"CA, then AE":         {func(m recordtest.Message) []string { return []string{m.Ack("CA"), m.Ack("AE")} }, 2},
		"AR":                  {func(m recordtest.Message) []string { return []string{m.Ack("AR")} }, 2},
		"CE":                  {func(m recordtest.Message) []string { return []string{m.Ack("CE")} }, 2},
		"another's AA":        {func(recordtest.Message) []string { return []string{other.Ack("AA")} }, 2},
		"no HL7":              {func(recordtest.Message) []string { return []string{"OK"} }, 2},
		"silence":             {func(recordtest.Message) []string { return nil }, 2},
	} {
		t.Run(name, func(t *testing.T) {
			h := open(t)
			h.service.Timeout = 2 * time.Second
			isFirst := true
			h.records.Answer(func(m recordtest.Message) []string {
				if !isFirst {
					return []string{m.Ack("AA")}
				}
				isFirst = false
				return test.replies(m)
			})
			stay := h.Admit("4B")
			h.register()
			stay.Record(well + "; 1m " + well + " heart_rate=95")
			h.start()

			h.settle()
			want := append(slices.Repeat([]string{"F 0"}, test.copies), "F 1")
			assert.Equal(t, want, recordtest.Said(h.records.Received()))
			assert.Len(t, h.scores(stay, 2), 2, "a resend is the same, byte for byte")
		})
	}
}

func TestADeadReceiverIsOneCaseAndCatchesUpInOrder(t *testing.T) {
	h := open(t)
	link := testenv.NewLink(t, h.records.Address)
	link.Cut()
	h.service.RecordSystem.Address = link.Address
	h.service.CaseAfter = time.Second
	h.start()
	stays := []scoringtest.Stay{h.Admit("4B"), h.Admit("4B")}
	for _, stay := range stays {
		pulse := stay.Record(strings.Replace(well, "heart_rate=72", "", 1) + " heart_rate=72")
		h.await(0, "result_changes")
		stay.Amend(pulse, "95")
		stay.Score()
	}
	assert.EqualValues(t, "receiver_failing", h.openCase().CauseCode)

	link.Restore()

	for _, stay := range stays {
		assert.Equal(t, []string{"F 0", "C 1"}, h.allScores(stay))
	}
	assert.Equal(t, 1, h.count("cases"))
	assert.Equal(t, 1, h.count("cases WHERE status = 'resolved'"))
}

func TestARejectedMessageHoldsUpOnlyItsPatientUntilItIsDiscarded(t *testing.T) {
	h := open(t)
	h.records.Answer(func(m recordtest.Message) []string {
		if m.Says() == "F 1" {
			return []string{m.Ack("AE") + "ERR|||204^Unknown key^HL70357|E||||no Testperson here\r"}
		}
		return []string{m.Ack("AA")}
	})
	h.start()
	first := h.Admit("4B")
	first.Record(well + " heart_rate=95")
	second := first.Readmit()
	second.Record("120m " + well)
	other := h.Admit("4B")
	other.Record(well)

	h.scores(other, 1)
	stuck := h.openCase()
	assert.Equal(t, &first.ID, stuck.EncounterID)
	assert.True(t, strings.HasSuffix(stuck.Cause, "it rejected the message: AE 204"), stuck.Cause)
	assert.Len(t, h.scores(second, 1), 1, "the patient's next stay waits too")

	_, err := h.service.Cases.Decide(t.Context(), stuck.ID, recovery.Decision{Verdict: recovery.Discard, By: scoringtest.Physician, Reason: "unknown there"})
	require.NoError(t, err)
	assert.Equal(t, []string{"F 1", "F 0"}, h.allScores(second))
}

func TestAMessageThatBreaksTheReceiverHoldsUpOnlyItsPatient(t *testing.T) {
	h := open(t)
	h.records.Answer(func(m recordtest.Message) []string {
		if m.Says() == "F 1" {
			return []string{recordtest.HangUp}
		}
		return []string{m.Ack("AA")}
	})
	h.start()
	stuck := h.Admit("4B")
	stuck.Record(well + " heart_rate=95")
	h.await(1, "outbound_messages WHERE attempts >= 2")
	other := h.Admit("4B")
	other.Record(well)

	h.scores(other, 1)
	assert.EqualValues(t, "message_refused", h.openCase().CauseCode)

	// It goes under the number that the patient has by then.
	h.Do(func(tx *postgres.Tx) error {
		return h.Intake.Merge(t.Context(), tx, scoringtest.Physician, other.Patient(), stuck.Patient())
	})
	other.Score()
	h.records.Accept()
	h.await(1, "cases WHERE status = 'resolved'")
	assert.Contains(t, h.allScores(other), "F 1")
}

func TestAReceiverThatRejectsEverythingIsOneCase(t *testing.T) {
	h := open(t)
	h.records.Answer(func(m recordtest.Message) []string { return []string{m.Ack("AR")} })
	h.service.CaseAfter = time.Second
	h.register()
	for range 12 {
		h.Admit("4B").Record(well)
	}
	h.start()

	h.await(1, "cases WHERE cause_code = 'receiver_failing'")
	h.records.Accept()
	h.settle()
	assert.Equal(t, 1, h.count("cases"))
}

func TestAnUntrustedReceiverIsSentNothing(t *testing.T) {
	h := open(t)
	serving, err := testenv.Certificate(t).Server()
	require.NoError(t, err)
	untrusted := recordtest.Listen(t, serving)
	h.service.RecordSystem.Address = untrusted.Address
	h.service.RecordSystem.TLS, err = testenv.Certificate(t).Client()
	require.NoError(t, err)
	h.service.CaseAfter = 0
	h.start()

	h.Admit("4B").Record(well)

	assert.Contains(t, h.openCase().Cause, "certificate")
	assert.Empty(t, untrusted.Received())
}

func TestARelapseIsNotBlamedOnEveryMessage(t *testing.T) {
	h := open(t)
	h.register()
	for range 12 {
		h.Admit("4B").Record(well)
	}
	require.NoError(t, h.service.Compose(t.Context()))
	// This is how an outage leaves them, once one message has got through.
	_, err := h.DB.Exec(t.Context(), "UPDATE outbound_messages SET attempts = 5")
	require.NoError(t, err)
	h.records.Answer(func(recordtest.Message) []string { return []string{recordtest.HangUp} })
	h.start()

	h.await(0, "outbound_messages WHERE attempts = 5")
	assert.LessOrEqual(t, h.count("cases"), 5)
}
