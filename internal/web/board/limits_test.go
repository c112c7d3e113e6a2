package board_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/web/signin"
)

func TestALimitedScreenShowsOnlyItsWardsAndSoDoesItsWall(t *testing.T) {
	t.Parallel()
	s := openSite(t)
	near := s.Admit("5A")
	far := s.Admit("7B")
	for _, ward := range []string{"5A", "7B", ""} {
		raise(t, s.Hospital, uuid.New(), triage.ForWard, ward, clinical.Finding{Rule: clinical.RuleWardFeedSilent, Severity: clinical.Urgent, Summary: "Silent [" + ward + "]"})
	}
	cookieOf := func(start func(http.ResponseWriter, *http.Request) error, replaced session) session {
		answer := httptest.NewRecorder()
		require.NoError(t, start(answer, s.request(replaced, "/")))
		cookie, _, _ := strings.Cut(answer.Header().Get("Set-Cookie"), ";")
		return session(cookie)
	}
	ana := auth.Principal{Name: "ana", Role: auth.Nurse, Limit: &auth.Limit{Wards: []string{"5 a"}}}
	signIn := func(w http.ResponseWriter, r *http.Request) error {
		return s.board.Sessions.Start(w, r, ana, signin.Origin{})
	}
	nurse := cookieOf(signIn, "")
	wall := cookieOf(func(w http.ResponseWriter, r *http.Request) error { return s.board.Sessions.StartWall(w, r, ana) }, cookieOf(signIn, ""))

	unlimited := s.watch(s.signIn("ben", auth.Nurse), "board=ward")
	assert.Contains(t, unlimited.text(), far.ID.String())
	board := s.watch(nurse, "board=ward")
	for _, limited := range []*screen{board, s.watch(wall, "board=wall")} {
		assert.Len(t, limited.rows, 1)
		assert.Contains(t, limited.text(), "Silent [5A]")
		assert.Contains(t, limited.text(), "Silent []")
		assert.NotContains(t, limited.text(), "7B")
	}

	chart := s.watch(nurse, "stay="+near.ID.String())
	require.NoError(t, s.DB.InTx(t.Context(), func(tx *postgres.Tx) error {
		return intake.Service{Policy: s.Policy}.Transfer(t.Context(), tx, auth.Vigil, near.ID, "7B", "2", time.Time{})
	}))
	s.look(board)
	assert.Empty(t, board.rows)
	require.Eventually(t, func() bool {
		s.board.Look(t.Context())
		_, err := chart.tryNext()
		return err != nil
	}, testenv.Timeout, 100*time.Millisecond, "the chart's stream goes on")
	status, page := s.get(nurse, "/stays/"+near.ID.String()+"/result")
	assert.Equal(t, http.StatusForbidden, status)
	assert.Contains(t, page, "Your observations were saved")
}
