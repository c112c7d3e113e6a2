package postgres_test

import (
	"os"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

// Each alert's ward is its name. A discharge ended "first" and was cancelled, twice; a person resolved "typed".
const alertsOfAnEndedStay = `
INSERT INTO alerts (id, subject_id, encounter_id, ward, rule, raiser, severity, level, status, historical, pages, explanation, evidence, version,
                    onset_at, better_peak, created_at, acknowledged_by, snooze_reason, ended_at, ended_by, end_reason)
SELECT gen_random_uuid(), stay, stay, name, rule, '', 'urgent', 0, 'resolved', false, false, '{}', '{}', 1,
       day + onset * interval '1h', '', day + created * interval '1h', '', '', day + (created + 1) * interval '1h', '', reason
FROM gen_random_uuid() AS stay, date_trunc('day', now()) AS day, (VALUES
    ('first', 'news2', 0, 0, 'the patient was discharged'), ('second', 'news2', 0, 2, 'the patient died'),
    ('third', 'news2', 0, 4, 'recovered'), ('relapse', 'news2', 6, 6, 'the admission was cancelled'),
    ('typed', 'spo2_low', 0, 0, 'the patient was discharged')) AS given (name, rule, onset, created, reason);
INSERT INTO audit_entries (at, actor, role, action, encounter_id, detail, correlation_id)
SELECT ended_at, 'synthetic nurse', 'nurse', 'alert.resolve', encounter_id, 'alert ' || id || ' ' || end_reason, '' FROM alerts WHERE ward = 'typed'`

func TestAlertsThatAStayEndedAreMarkedAndLinked(t *testing.T) {
	t.Parallel()
	const released = 21
	ctx := t.Context()
	database := testenv.Open(t, testenv.EmptyDatabaseURL(t))
	old, err := goose.NewProvider(goose.DialectPostgres, stdlib.OpenDBFromPool(database.Pool), os.DirFS("migrations"))
	require.NoError(t, err)
	_, err = old.UpTo(ctx, released)
	require.NoError(t, err)
	require.NoError(t, old.Close())
	_, err = database.Exec(ctx, alertsOfAnEndedStay)
	require.NoError(t, err)
	_, err = database.Migrate(ctx)
	require.NoError(t, err)

	rows, err := database.Query(ctx, `SELECT concat_ws('/', a.ward, a.ended_with, first.ward) FROM alerts a LEFT JOIN alerts first ON first.id = a.continues`)
	require.NoError(t, err)
	got, err := pgx.CollectRows(rows, pgx.RowTo[string])
	require.NoError(t, err)
	assert.ElementsMatch(t, []string{"first/discharged", "second/died/first", "third//first", "relapse/admission_cancelled", "typed/"}, got)
}
