package retention_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/cmd/vigil/internal/retention"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestOnlyExpiredKeysAndAppliedMessagesAreDeleted(t *testing.T) {
	database := testenv.Database(t)
	_, err := database.Exec(t.Context(), `
		INSERT INTO idempotency_keys SELECT 'monitor', 'old ' || n, '', '', now() - interval '3 hours' FROM generate_series(1, 12000) n;
		INSERT INTO idempotency_keys VALUES ('monitor', 'recent', '', '', now() - interval '1 hour');
		INSERT INTO inbound_messages (id, format, sender, role, control_id, event, fingerprint, raw, received_at, status)
		SELECT gen_random_uuid(), 'hl7', 'lab', 'device', status || ' ' || age, '', sha256((status || age)::bytea), '', now() - age::interval, status
		FROM unnest('{applied,held,refused}'::text[]) status, unnest('{3h,25h}'::text[]) age`)
	require.NoError(t, err)

	require.NoError(t, retention.Periods{Messages: 24 * time.Hour, IdempotencyKeys: 2 * time.Hour}.Apply(t.Context(), database, postgres.Now()))

	var left []string
	require.NoError(t, database.QueryRow(t.Context(), "SELECT array(SELECT key FROM idempotency_keys UNION ALL SELECT control_id FROM inbound_messages)").Scan(&left))
	assert.ElementsMatch(t, []string{"recent", "applied 3h", "held 3h", "held 25h", "refused 3h", "refused 25h"}, left)
}
