package api_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/web"
	"github.com/vigil-health/vigil/internal/web/api"
)

func TestListingAStrayResultIsAudited(t *testing.T) {
	s := serve(t)
	require.NoError(t, s.db.InTx(t.Context(), func(tx *postgres.Tx) error {
		return alerts.Update(t.Context(), tx, policies.NewLive(policy.Default()), uuid.New(), func(subject *alerts.Subject) error {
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

// The indexes order entries only by blocks of ids, and a page may begin or end anywhere in one.
func TestPagesOfTheAuditTrailMissNothing(t *testing.T) {
	s := serve(t)
	first := s.admit("SYNTHETIC-1")
	patient := s.column("/patients", "id")[0]
	s.expect(http.StatusOK, auth.Nurse, "POST "+first+"/discharge", "{}")
	stays := []string{path.Base(first), path.Base(s.admit("SYNTHETIC-1")), path.Base(s.admit("SYNTHETIC-2"))}
	_, err := s.db.Exec(t.Context(), `
		INSERT INTO audit_entries (at, actor, role, action, encounter_id, patient_id, detail, correlation_id)
		SELECT now(), (ARRAY['ana', 'ben'])[n % 2 + 1], 'nurse', 'observation.record', ($1::uuid[])[n % 5], CASE WHEN n % 7 = 0 THEN $2::uuid END, '', ''
		FROM generate_series(1, 5000) n`, stays, patient)
	require.NoError(t, err)

	ofPatient := fmt.Sprintf("(patient_id = '%s' OR encounter_id IN ('%s', '%s'))", patient, stays[0], stays[1])
	for filter, condition := range map[string]string{
		"actor=ana":                                           "actor = 'ana'",
		"encounter_id=" + stays[0]:                            "encounter_id = '" + stays[0] + "'",
		"actor=ben&encounter_id=" + stays[1]:                  "actor = 'ben' AND encounter_id = '" + stays[1] + "'",
		"patient_id=" + patient:                               ofPatient,
		"actor=ana&patient_id=" + patient:                     ofPatient + " AND actor = 'ana'",
		"patient_id=" + patient + "&encounter_id=" + stays[2]: ofPatient + " AND encounter_id = '" + stays[2] + "'",
	} {
		var wanted, listed []int64
		query := "SELECT array_agg(id ORDER BY id DESC) FROM audit_entries WHERE " + condition
		require.NoError(t, s.db.QueryRow(t.Context(), query).Scan(&wanted))
		for cursor := ""; ; {
			var page web.List[api.AuditEntry]
			response := s.send(auth.Operator, "GET /audit?limit=130&"+filter+"&cursor="+cursor, "")
			require.NoError(t, json.Unmarshal(response.Body.Bytes(), &page))
			for _, entry := range page.Items {
				listed = append(listed, entry.ID)
			}
			if page.Next == nil {
				break
			}
			cursor = *page.Next
		}
		require.NotEmpty(t, wanted, filter)
		assert.Equal(t, wanted, listed, filter)
	}
}

func TestOperatorsReadNothingOfTheChartInTheAuditTrail(t *testing.T) {
	s := serve(t)
	stay := s.admit("SYNTHETIC-1")
	alert := s.expect(http.StatusCreated, auth.Nurse, "POST "+stay+"/concerns", `{"reason": "Quillfeather"}`).text("id")
	s.expect(http.StatusOK, auth.Nurse, "POST /alerts/"+alert+"/snooze", `{"minutes": 10, "reason": "Quillfeather"}`)
	s.expect(http.StatusOK, auth.Nurse, "POST /alerts/"+alert+"/resolve", `{"reason": "Quillfeather"}`)
	assert.Zero(t, s.count("audit_entries WHERE detail ~ 'Quillfeather'"), "the trail outlasts the stay, and the alert's history has these")

	s.expect(http.StatusOK, auth.Physician, "PATCH "+stay+"/settings", `{"spo2_scale": 2, "reason": "Quillfeather"}`)
	for _, action := range []string{"alert.snooze", "bundle.rule_out", "observation.amend"} {
		_, err := s.db.Exec(t.Context(), `
			INSERT INTO audit_entries (at, actor, role, action, detail, correlation_id)
			VALUES (now(), 'ana', 'nurse', $1, split_part($1, '.', 1) || ' ' || $2 || ' Quillfeather', '')`, action, alert)
		require.NoError(t, err)
	}
	trail := s.send(auth.Operator, "GET /audit", "").Body.String()
	assert.NotContains(t, trail, "Quillfeather")
	assert.Contains(t, trail, `"detail":"bundle `+alert+`"`)
	assert.Contains(t, trail, "test nurse as nurse")
	assert.Contains(t, s.send(auth.Admin, "GET /audit", "").Body.String(), "ordered by test physician: Quillfeather")
}
