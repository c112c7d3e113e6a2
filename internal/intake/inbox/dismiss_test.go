package inbox_test

import (
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/intake/inbox"
	"github.com/vigil-health/vigil/internal/problem"
)

func TestDismissingLeavesACriticalResultThatIsPagingAndLosesNothing(t *testing.T) {
	h := admitted(t)
	h.result("L1", obx("X^K^L", "4.2", "mmol/L", "", "F"), obx("Y^Other^L", "1", "g", "", "F"))
	h.then = h.then.Add(time.Minute)
	h.result("L2", obx("X^K^L", "7.2", "mmol/L", "HH", "F"))

	outcome, err := h.inbox.Dismiss(t.Context(), operator, inbox.Dismissal{Sender: "LAB@MAIN", Cause: "unmapped", Code: "L|X", Reason: "tidying"})
	require.NoError(t, err)
	assert.Equal(t, inbox.Dismissed{Dismissed: 1, Paging: 1}, outcome)
	assert.Equal(t, []string{"Other 1 g", "K 7.2 mmol/L"}, h.held())

	messages := h.texts("SELECT id::text FROM inbound_messages ORDER BY id")
	_, err = h.inbox.Dismiss(t.Context(), operator, inbox.Dismissal{MessageID: uuid.MustParse(messages[1]), Reason: "tidying"})
	assert.True(t, problem.Is(err, problem.KindConflict), err)
	_, err = h.inbox.Dismiss(t.Context(), operator, inbox.Dismissal{MessageID: uuid.MustParse(messages[0]), Reason: "not ours"})
	require.NoError(t, err)
	h.runAllAgain()
	assert.Equal(t, []string{"applied", "held"}, h.statuses())
	assert.Contains(t, h.paging(), "K 7.2")
	assert.Len(t, h.texts("SELECT detail FROM audit_entries WHERE action = 'held_result.dismiss' AND actor = 'olga' AND encounter_id IS NOT NULL"), 2)

	h.remap(local(clinical.Potassium))
	assert.Equal(t, "potassium=4.2 potassium=7.2", h.values())
}

func TestADismissedResultDoesNotFollowItsPatientIn(t *testing.T) {
	h := open(t)
	h.result("L1", obx("2823-3^K^LN", "4.2", "mmol/L", "", "F"))
	h.result("L2", obx("2524-7^Lactate^LN", "9", "mmol/L", "", "F"))
	outcome, err := h.inbox.Dismiss(t.Context(), operator, inbox.Dismissal{Sender: "LAB@MAIN", Cause: "not_admitted", Reason: "a clinic's"})
	require.NoError(t, err)
	assert.Equal(t, inbox.Dismissed{Dismissed: 1, Paging: 1}, outcome)
	h.admit("S1", false)
	assert.Equal(t, "lactate=9", h.values())
}
