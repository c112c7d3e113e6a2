package api_test

import (
	"net/http"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/policy"
)

func TestListingAStrayResultIsAudited(t *testing.T) {
	s := serve(t)
	require.NoError(t, s.db.InTx(t.Context(), func(tx *postgres.Tx) error {
		return alerts.Update(t.Context(), tx, &policy.Default().Alerts, uuid.New(), func(subject *alerts.Subject) error {
			subject.Audience = triage.ForStrayResult
			subject.Apply(clinical.Finding{Rule: "potassium_high", At: tx.Now, Severity: clinical.Critical}, triage.Origin{})
			return nil
		})
	}))
	require.Len(t, s.list("/alerts"), 1)
	assert.Equal(t, 1, s.count("audit_entries WHERE action = 'alert.read'"))
}

func TestARepeatedRequestIsAudited(t *testing.T) {
	s := serve(t)
	for range 2 {
		s.expect(http.StatusCreated, auth.Nurse, "POST /encounters", admission("SYNTHETIC-1"), "Idempotency-Key", "first")
	}
	assert.Equal(t, 1, s.count("audit_entries WHERE action = 'request.repeat' AND actor = 'test nurse'"))
}
