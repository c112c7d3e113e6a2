package inbox_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

func TestHeldMessagesAreRunPastOneThatIsLocked(t *testing.T) {
	h := open(t)
	h.result("first", obx("8867-4^^LN", "70", "/min", "", "F"))
	h.then = h.then.Add(time.Minute)
	h.result("second", obx("8867-4^^LN", "80", "/min", "", "F"))
	h.Do(func(tx *postgres.Tx) error {
		_, _, err := h.Intake.Admit(t.Context(), tx, auth.Vigil, intake.Admission{Patient: intake.Person{MRN: "S1"}, Ward: "4B"})
		return err
	})
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	lock, err := h.DB.Begin(ctx)
	require.NoError(t, err)
	defer func() { _ = lock.Rollback(ctx) }()
	_, err = lock.Exec(ctx, "SELECT FROM inbound_messages ORDER BY id LIMIT 1 FOR UPDATE")
	require.NoError(t, err)

	require.Error(t, h.inbox.RunDue(ctx))
	assert.Equal(t, []string{"held", "applied"}, h.statuses())

	require.NoError(t, lock.Rollback(ctx))
	h.settle()
	assert.Equal(t, []string{"applied", "applied"}, h.statuses())
}

func TestResultsAreReadAgainPastAPatientWhoIsLocked(t *testing.T) {
	h := admitted(t)
	locked := h.stay.ID
	h.admit("S2", false)
	h.result("first", obx("X^^L", "80", "/min", "", "F"))
	h.send("ORU^R01", "PID|2||S2", "OBR|1||second|panel|||"+stamp(h.then.Add(-time.Minute)), obx("X^^L", "70", "/min", "", "F"))
	h.saveMapping(local(clinical.HeartRate))
	lock, err := h.DB.Begin(t.Context())
	require.NoError(t, err)
	defer func() { _ = lock.Rollback(t.Context()) }()
	_, err = lock.Exec(t.Context(), "SELECT FROM encounters WHERE id = $1 FOR UPDATE", locked)
	require.NoError(t, err)

	awaitValues := func(want string) {
		testenv.Eventually(t, func() error {
			require.NoError(t, h.inbox.Reread(t.Context()))
			return testenv.Unless(h.values() == want, "the chart has %s", h.values())
		})
	}
	awaitValues("heart_rate=70")
	require.NoError(t, lock.Rollback(t.Context()))
	awaitValues("heart_rate=70 heart_rate=80")
}
