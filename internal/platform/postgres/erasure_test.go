package postgres_test

import (
	"testing"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

func TestAnErasureLeavesANamesakesAuditTrailAlone(t *testing.T) {
	t.Parallel()
	db := testenv.Open(t, testenv.DatabaseURL(t))
	require.NoError(t, exec(t.Context(), db, `
		INSERT INTO patients (id, mrn, authority, name, created_at) VALUES
			(gen_random_uuid(), 'KEPT-1', '', 'Synthetic Smith', now()),
			(gen_random_uuid(), 'ERASED-1', 'another hospital', 'Synthetic Jones', now()),
			(gen_random_uuid(), 'KEPT-2', '', 'Synthetic Brown', now());
		INSERT INTO audit_entries (at, actor, role, action, patient_id, detail, correlation_id)
		SELECT now(), 'ana', 'nurse', 'access.emergency', id, 'Synthetic Smith, ERASED-1', '' FROM patients`))

	require.NoError(t, postgres.EraseAuditText(t.Context(), db, uuid.New(), "Synthetic Smith|ERASED-1"))

	rows, err := db.Query(t.Context(), "SELECT p.name || ': ' || a.detail FROM audit_entries a JOIN patients p ON p.id = a.patient_id")
	require.NoError(t, err)
	details, err := pgx.CollectRows(rows, pgx.RowTo[string])
	require.NoError(t, err)
	assert.ElementsMatch(t, []string{
		"Synthetic Smith: Synthetic Smith, ERASED-1", "Synthetic Jones: Synthetic Smith, ERASED-1", "Synthetic Brown: [erased], [erased]",
	}, details)
}
