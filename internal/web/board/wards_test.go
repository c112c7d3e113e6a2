package board_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/ops/health"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
)

func (s *site) admitTo(ward string) scoringtest.Stay {
	stay := s.Admit("synthetic")
	s.Do(func(tx *postgres.Tx) error {
		return s.Intake.Transfer(s.t.Context(), tx, scoringtest.Physician, stay.ID, ward, "1", time.Time{})
	})
	return stay
}

func TestABoardKeepsItsPatientsHoweverTheWardIsWritten(t *testing.T) {
	s := openSite(t)
	nurse, operator := s.signIn("Synthetic nurse", auth.Nurse), s.signIn("Synthetic operator", auth.Operator)
	s.board.Operations.Health = health.Checks{}.Run
	s.board.Cases.DB = s.DB
	s.admitTo("5A")
	s.admitTo("5a")
	assert.Len(t, s.rowsAt(nurse, "/?ward=5+a"), 2)
	_, page := s.get(operator, "/operations")
	assert.Contains(t, page, "<strong>5A</strong>: 2 watched under the hospital's policy")

	screen := s.watch(nurse, "board=ward&ward=5a")
	s.Apply("wards: {Cedar: {also: [5A]}}")
	require.NoError(t, s.Intake.FollowWardNames(t.Context(), s.DB))
	s.look(screen)
	assert.Equal(t, 2, strings.Count(screen.text(), `<small class="ward">Cedar</small>`))
	_, page = s.get(operator, "/operations")
	assert.Contains(t, page, "None has patients.")
}

func TestAWardsPagesGoByItsSitesClocks(t *testing.T) {
	s := openSite(t)
	s.Apply("sites: {East: {time_zone: Asia/Kolkata}}\nwards: {9C: {site: East}}")
	nurse := s.signIn("Synthetic nurse", auth.Nurse)
	stay := s.admitTo("9c")
	until := time.Now().Add(time.Hour)
	s.Do(func(tx *postgres.Tx) error {
		order := intake.Order{OffWard: new(true), OffWardUntil: until, Reason: "scan"}
		_, err := s.Intake.ChangeSettings(t.Context(), tx, scoringtest.Physician, stay.ID, order)
		return err
	})
	for path, zone := range map[string]string{"/?ward=9C": "Asia/Kolkata", "/stays/" + stay.ID.String(): "Asia/Kolkata", "/": "UTC"} {
		_, page := s.get(nurse, path)
		assert.Contains(t, page, `data-zone="`+zone+`"`, path)
		assert.Contains(t, page, until.In(s.Policy.For("9C").TimeZone.Location).Format("until 15:04 MST"), path)
	}
}
