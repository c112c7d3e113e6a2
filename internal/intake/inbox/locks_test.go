package inbox_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/intake/inbox"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

func TestHeldMessagesAreRunPastOneThatIsLocked(t *testing.T) {
	h := admitted(t)
	h.result("first", obx("PULSE^^L", "70", "/min", "", "F"))
	h.then = h.then.Add(time.Minute)
	h.result("second", obx("PULSE^^L", "80", "/min", "", "F"))
	h.Do(func(tx *postgres.Tx) error {
		_, err := h.inbox.Map(t.Context(), tx, auth.Vigil, inbox.Mapping{Sender: "LAB@MAIN", System: "L", Code: "PULSE", Measure: clinical.HeartRate})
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
