package retention_test

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/cmd/vigil/internal/retention"
	"github.com/vigil-health/vigil/cmd/vigil/internal/retention/retentiontest"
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

	deleted, err := retentiontest.Run(retention.Periods{Messages: 24 * time.Hour, IdempotencyKeys: 2 * time.Hour}, database, postgres.Now())
	require.NoError(t, err)
	assert.EqualValues(t, 12000, deleted["DeleteIdempotencyKeys"])
	assert.EqualValues(t, 1, deleted["DeleteRawMessages"])

	var left []string
	require.NoError(t, database.QueryRow(t.Context(), "SELECT array(SELECT key FROM idempotency_keys UNION ALL SELECT control_id FROM inbound_messages)").Scan(&left))
	assert.ElementsMatch(t, []string{"recent", "applied 3h", "held 3h", "held 25h", "refused 3h", "refused 25h"}, left)
}

func TestDangerouslyShortPeriodsAreRefused(t *testing.T) {
	require.NoError(t, keepAll.Check())
	require.NoError(t, keepAYear.Check())
	for want, change := range map[string]func(*retention.Periods){
		"--keep-clinical: must be at least 8760h, or 0": func(p *retention.Periods) { p.Clinical = 8 * time.Minute },
		"--keep-clinical: must be at least 8760h":       func(p *retention.Periods) { p.Clinical = -2 * year },
		"--keep-messages: must be at least 1h":          func(p *retention.Periods) { p.Messages = 0 },
		"--keep-idempotency-keys: must be at least 1h":  func(p *retention.Periods) { p.IdempotencyKeys = time.Minute },
		"--keep-report-resources: must be at least 24h": func(p *retention.Periods) { p.ReportResources = 0 },
	} {
		periods := keepAll
		change(&periods)
		assert.ErrorContains(t, periods.Check(), want)
	}
}

// This finds a table that nothing deletes from. TestAnExpiredStayLeavesNoTrace, among the scenarios, runs the deletions.
func TestEveryTableOfStaysIsCovered(t *testing.T) {
	var deletions string
	repository := os.DirFS("../../../..")
	require.NoError(t, fs.WalkDir(repository, "internal", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || path.Base(name) != "retention.sql" {
			return err
		}
		text, err := fs.ReadFile(repository, name)
		deletions += string(text)
		return err
	}))
	var tables []string
	require.NoError(t, testenv.Database(t).QueryRow(t.Context(), `
		SELECT array_agg(DISTINCT c.relname::text) FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid
		WHERE c.relnamespace = 'public'::regnamespace AND c.relkind IN ('r', 'p') AND NOT c.relispartition
		  AND a.attname IN ('encounter_id', 'subject_id', 'episode_id', 'alert_id', 'page_id')
		  AND NOT EXISTS (SELECT FROM pg_constraint k WHERE k.conrelid = c.oid AND k.confdeltype = 'c' AND k.conkey = ARRAY[a.attnum])`).Scan(&tables))
	require.Contains(t, tables, "reading_sets")

	keptForGood := []string{"audit_entries", "expired_stays"}
	for _, table := range tables {
		isDeleted := strings.Contains(deletions, "DELETE FROM "+table+" ")
		assert.Equal(t, !slices.Contains(keptForGood, table), isDeleted, "whether a capability's retention.sql deletes from %s", table)
	}
}
