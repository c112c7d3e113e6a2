package inbox_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/hl7"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/intake/inbox"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var gateway = auth.Principal{Name: "gateway", Role: auth.Device}

// hospital has one synthetic patient, S1, of whom feeds speak.
type hospital struct {
	*scoringtest.Hospital
	inbox inbox.Inbox
	t     *testing.T
	sent  int
	// born is PID-7, and then the time of each result.
	born string
	then time.Time
	stay scoringtest.Stay
}

func open(t *testing.T) *hospital {
	t.Parallel()
	return openAlone(t)
}

// openAlone is for a test that applies a policy.
func openAlone(t *testing.T) *hospital {
	h := &hospital{Hospital: scoringtest.Open(t), t: t, born: "19580314", then: time.Now().Add(-10 * time.Minute).Truncate(time.Second)}
	h.inbox = inbox.New(h.DB, h.Intake)
	return h
}

// admit opens visit V1 of a patient, three days ago.
func (h *hospital) admit(mrn string, backfill bool) {
	h.t.Helper()
	if h.stay.ID == uuid.Nil {
		h.stay = h.Admit("spare")
	}
	h.Do(func(tx *postgres.Tx) error {
		admission := intake.Admission{Patient: intake.Person{MRN: mrn}, Visit: "V1", Ward: "4B", At: time.Now().Add(-72 * time.Hour), Backfill: backfill}
		encounter, _, err := h.Intake.Admit(h.t.Context(), tx, scoringtest.Physician, admission)
		h.stay.ID = encounter.ID
		return err
	})
	h.settle()
}

func admitted(t *testing.T) *hospital {
	h := open(t)
	h.admit("S1", false)
	return h
}

// settle does what Vigil does in the background.
func (h *hospital) settle() {
	h.t.Helper()
	require.NoError(h.t, h.inbox.Reread(h.t.Context()))
	require.NoError(h.t, h.inbox.RunDue(h.t.Context()))
	if h.stay.ID != uuid.Nil {
		h.stay.Score()
	}
}

func stamp(at time.Time) string { return at.Format("20060102150405-0700") }

func (h *hospital) send(event string, segments ...string) {
	h.t.Helper()
	h.sent++
	head := fmt.Sprintf("MSH|^~\\&|LAB|MAIN|||%s||%s|%d|P|2.5.1\rPID|1||S1||Synthetic||%s\rPV1|1|I|7A^^3%sV1\r", stamp(time.Now()), event, h.sent, h.born, strings.Repeat("|", 16))
	receipt := h.inbox.ReceiveHL7(h.t.Context(), hl7.Frame{Data: []byte(head + strings.Join(segments, "\r"))})
	require.NoError(h.t, receipt.Verdict.Refusal)
	h.settle()
}

func (h *hospital) result(order string, rows ...string) {
	h.t.Helper()
	h.send("ORU^R01", append([]string{"OBR|1||" + order + "|panel|||" + stamp(h.then)}, rows...)...)
}

func obx(code, value, unit, flag, status string) string {
	return fmt.Sprintf("OBX|1||%s||%s|%s||%s|||%s", code, value, unit, flag, status)
}

// observe posts an Observation. Members that are given replace the usual ones.
func (h *hospital) observe(by auth.Principal, members ...string) inbox.Filed {
	h.t.Helper()
	raw := fmt.Sprintf(`{"resourceType": "Observation", "status": "final", "subject": {"identifier": {"value": "S1"}}, "effectiveDateTime": %q, %s}`,
		h.then.Format(time.RFC3339), strings.Join(members, ","))
	sent := &inbox.Observation{Text: []byte(raw)}
	h.Do(func(tx *postgres.Tx) error {
		return h.inbox.ReceiveFHIR(h.t.Context(), tx, inbox.Parcel{By: by, Observations: []*inbox.Observation{sent}})
	})
	h.settle()
	return sent.Filed
}

func loinc(code, value, unit string) string {
	return fmt.Sprintf(`"code": {"coding": [{"system": "http://loinc.org", "code": %q, "display": "Test"}]}, "valueQuantity": {"value": %s, "unit": %q}`, code, value, unit)
}

func flagged(flag string) string {
	return fmt.Sprintf(`"interpretation": [{"coding": [{"code": %q}]}]`, flag)
}

func (h *hospital) mapCode(code string, measure clinical.Measure) {
	h.t.Helper()
	h.Do(func(tx *postgres.Tx) error {
		_, err := h.inbox.Map(h.t.Context(), tx, auth.Vigil, inbox.Mapping{Sender: "LAB@MAIN", System: "L", Code: code, Measure: measure})
		return err
	})
	h.settle()
}

func (h *hospital) runAllAgain() {
	h.t.Helper()
	for _, id := range h.texts("SELECT id::text FROM inbound_messages ORDER BY id") {
		require.NoError(h.t, h.inbox.RunAgain(h.t.Context(), auth.Vigil, uuid.MustParse(id)))
	}
	h.settle()
}

func (h *hospital) texts(query string) []string {
	h.t.Helper()
	rows, err := h.DB.Query(h.t.Context(), query)
	require.NoError(h.t, err)
	texts, err := pgx.CollectRows(rows, pgx.RowTo[string])
	require.NoError(h.t, err)
	return texts
}

// calls lists the audience of each decision to page someone.
func (h *hospital) calls() []string {
	return h.texts("SELECT e.audience FROM page_requests s JOIN episodes e ON e.id = s.episode_id ORDER BY s.created_at")
}

// paging is what the alerts that still page say.
func (h *hospital) paging() string {
	return strings.Join(h.texts("SELECT rule || ': ' || (explanation ->> 'summary') FROM alerts WHERE pages ORDER BY id"), "\n")
}

func (h *hospital) chart() []string {
	return h.texts("SELECT concat_ws(' ', measure, coalesce(number::text, code), source) FROM observations WHERE status = 'current' ORDER BY id")
}

func (h *hospital) statuses() []string {
	return h.texts("SELECT status FROM inbound_messages ORDER BY id")
}

func (h *hospital) held() []string {
	return h.texts("SELECT concat_ws(' ', label, value, unit) FROM held_results WHERE NOT superseded AND cause <> 'flagged' ORDER BY id")
}
