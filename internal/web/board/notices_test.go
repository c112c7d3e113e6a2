package board_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/discharge"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/ops/canary"
	"github.com/vigil-health/vigil/internal/paging"
	"github.com/vigil-health/vigil/internal/paging/rota"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
	"github.com/vigil-health/vigil/internal/web"
	"github.com/vigil-health/vigil/internal/web/board"
)

// boardFor serves the board to the named physician.
func boardFor(h *scoringtest.Hospital, name string) *web.Router {
	router := web.NewRouter(h.DB, "test")
	router.Session = func(*http.Request) (auth.Principal, error) {
		return staff(name, auth.Physician), nil
	}
	(&board.Board{Router: router, DB: h.DB, Watch: h.DB, Policy: h.Policy}).Register()
	return router
}

// pageAs reads one of the board's pages as the named physician.
func pageAs(t *testing.T, h *scoringtest.Hospital, name, path string) string {
	answer := httptest.NewRecorder()
	boardFor(h, name).ServeHTTP(answer, httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, http.NoBody))
	require.Equal(t, http.StatusOK, answer.Code, answer.Body.String())
	return answer.Body.String()
}

func raise(t *testing.T, h *scoringtest.Hospital, subjectID uuid.UUID, audience triage.Audience, ward string, finding clinical.Finding) {
	h.Do(func(tx *postgres.Tx) error {
		return alerts.Update(t.Context(), tx, h.Policy, subjectID, func(subject *alerts.Subject) error {
			subject.Audience = audience
			subject.Ward = ward
			finding.At = tx.Now
			subject.Apply(finding, triage.Origin{})
			return nil
		})
	})
}

func TestRemindersPushNoBannerOffABoard(t *testing.T) {
	t.Parallel()
	h, _ := open(t)
	stay := h.Admit("4B")
	for range 60 {
		raise(t, h, uuid.New(), triage.ForWard, "4B", clinical.Finding{Rule: clinical.RuleSummaryUnsigned, Severity: clinical.Warning, Summary: "A summary is not signed"})
	}
	raise(t, h, uuid.New(), triage.ForWard, "4B", clinical.Finding{Rule: clinical.RuleWardFeedSilent, Severity: clinical.Urgent, Summary: "The monitors are silent"})
	require.NoError(t, alerts.TellOperator(t.Context(), h.DB, h.Policy, clinical.Finding{Rule: canary.RuleLate, Severity: clinical.Critical}))

	for _, path := range []string{"/", "/?ward=4B", "/wall?ward=4B", "/mine"} {
		page := pageAs(t, h, "anyone", path)
		for _, text := range []string{"running late", "The monitors are silent", "57 more unsigned"} {
			assert.True(t, strings.Contains(page, text), "%s lacks %q", path, text)
		}
	}
	for _, path := range []string{"/?ward=7A", "/stays/" + stay.ID.String()} {
		page := pageAs(t, h, "anyone", path)
		assert.True(t, strings.Contains(page, "running late") && !strings.Contains(page, "more unsigned"), path)
	}
}

func TestAStrayResultIsOnEveryBoardAndNamesNobodyOnAWall(t *testing.T) {
	t.Parallel()
	h, _ := open(t)
	raise(t, h, uuid.New(), triage.ForStrayResult, "", clinical.Finding{Rule: "potassium_high", Severity: clinical.Critical, Summary: "Potassium 7.1 for SYNTHETIC-9"})
	raise(t, h, h.Admit("4B").ID, triage.ForWard, "4B", clinical.Finding{Rule: "unreadable_result", Severity: clinical.Critical, Summary: "Troponin of SYNTHETIC-9"})

	for _, path := range []string{"/?ward=4B", "/mine"} {
		assert.Contains(t, pageAs(t, h, "anyone", path), "Potassium 7.1 for SYNTHETIC-9", path)
	}
	wall := pageAs(t, h, "anyone", "/wall")
	assert.NotContains(t, wall, "SYNTHETIC-9")
	assert.Contains(t, wall, "not admitted")
}

func TestWhoeverIsPagedFindsADischargedPatient(t *testing.T) {
	t.Parallel()
	h, _ := open(t)
	stay := h.Admit("4B")
	h.Do(func(tx *postgres.Tx) error {
		return h.Intake.Discharge(t.Context(), tx, scoringtest.Physician, stay.ID, clinical.WentHome, tx.Now)
	})
	stay.Record("potassium=7.1")
	// The rota is empty, so the page goes to someone who is on no ward.
	h.Do(func(tx *postgres.Tx) error {
		calls := paging.Service{Policy: h.Policy, Fallback: rota.Contact{Name: "Synthetic Fallback"}}
		_, err := calls.Advance(t.Context(), tx, *stay.Alerts("potassium_high")[0].EpisodeID, paging.Workflow)
		return err
	})
	h.Do(func(tx *postgres.Tx) error {
		return rota.Rota{Policy: h.Policy}.AddStandIns(t.Context(), tx, dutyDoctorByUsername)
	})

	for name, finds := range map[string]bool{"synthetic fallback": true, "dd12": true, "someone else": false} {
		assert.Equal(t, finds, strings.Contains(pageAs(t, h, name, "/mine"), stay.ID.String()), name)
	}
}

// leaveUnsigned discharges a patient, whose summary's first reminder is due at once.
func leaveUnsigned(t *testing.T, h *scoringtest.Hospital) scoringtest.Stay {
	stay := h.Admit("4B")
	h.Do(func(tx *postgres.Tx) error {
		return h.Intake.Discharge(t.Context(), tx, scoringtest.Physician, stay.ID, clinical.WentHome, tx.Now)
	})
	stay.Score()
	h.Do(func(tx *postgres.Tx) error {
		return discharge.Service{Policy: h.Policy}.Prepare(t.Context(), tx, stay.ID)
	})
	return stay
}

func TestAReminderFromBeforeAnUpgradeNamesThePatient(t *testing.T) {
	t.Parallel()
	h, _ := open(t)
	leaveUnsigned(t, h)
	migration, err := os.ReadFile("../../platform/postgres/migrations/00036_summary_reminders.sql")
	require.NoError(t, err)
	_, err = h.DB.Exec(t.Context(), "DROP TABLE summary_reminders;\n"+string(migration), pgx.QueryExecModeSimpleProtocol)
	require.NoError(t, err)
	assert.Contains(t, pageAs(t, h, "anyone", "/"), "MRN SYNTHETIC-")
}

func TestAReminderNamesThePatientExceptOnAWall(t *testing.T) {
	t.Parallel()
	h, _ := open(t)
	stay := leaveUnsigned(t, h)
	const reads = "SELECT count(*) FROM audit_entries WHERE action = 'board.read' AND encounter_id = $1"

	wall := pageAs(t, h, "anyone", "/wall")
	assert.Contains(t, wall, "A discharge summary is not signed")
	assert.NotContains(t, wall, "SYNTHETIC-")
	assert.NotContains(t, wall, stay.ID.String())
	assert.Zero(t, h.Count(reads, stay.ID))

	for _, path := range []string{"/?ward=4B", "/mine"} {
		page := pageAs(t, h, "anyone", path)
		assert.True(t, strings.Contains(page, "MRN SYNTHETIC-"), "%s does not name the patient", path)
		assert.True(t, strings.Contains(page, `href="/stays/`+stay.ID.String()), "%s has no link to the stay", path)
	}
	assert.NotZero(t, h.Count(reads, stay.ID))
}

func TestReadingAStrayResultIsAudited(t *testing.T) {
	t.Parallel()
	h, _ := open(t)
	subject := uuid.New()
	raise(t, h, subject, triage.ForStrayResult, "", clinical.Finding{Rule: "potassium_high", Severity: clinical.Critical, Summary: "Potassium 7.1"})
	const reads = `SELECT count(*) FROM audit_entries e JOIN alerts a ON e.detail = 'alert ' || a.id WHERE a.subject_id = $1 AND e.action = 'board.read'`

	pageAs(t, h, "anyone", "/wall")
	assert.Zero(t, h.Count(reads, subject), "a wall does not show it")
	pageAs(t, h, "anyone", "/")
	assert.Equal(t, 1, h.Count(reads, subject))
}
