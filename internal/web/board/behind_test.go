package board_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/charttest"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
)

func TestAnyChangeThatIsNotScoredMarksThePatient(t *testing.T) {
	t.Parallel()
	h, read := open(t)
	isMarked := func() bool {
		page, _ := read()
		return strings.Contains(page, "May be out of date")
	}
	stay := h.Admit("4B")
	reading := stay.Record(charttest.Well)
	assert.False(t, isMarked())

	stay.Withdraw(reading)
	assert.True(t, isMarked(), "a withdrawal")
	stay.Score()

	h.Do(func(tx *postgres.Tx) error {
		_, err := h.Intake.ChangeSettings(t.Context(), tx, scoringtest.Physician, stay.ID, intake.Order{Pregnant: new(true)})
		return err
	})
	assert.True(t, isMarked(), "a pregnancy")
	stay.Score()

	recordedIn := func(interval string) {
		_, err := h.DB.Exec(t.Context(), "UPDATE reading_sets SET recorded_at = now() + $1::interval", interval)
		require.NoError(t, err)
	}
	stay.Store("1m heart_rate=80")
	recordedIn("1 hour")
	assert.False(t, isMarked(), "a set that has only just come")
	recordedIn("-1 minute")
	assert.True(t, isMarked(), "a set that has waited")
}
