package fhirapi_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/charttest"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
)

func TestAPollSeesAStayMoveAndThenBeCancelled(t *testing.T) {
	t.Parallel()
	hospital := scoringtest.Open(t)
	scores, flags := pollers(t, hospital)
	cancel := func(stay scoringtest.Stay) {
		hospital.Do(func(tx *postgres.Tx) error {
			return hospital.Intake.CancelAdmission(t.Context(), tx, scoringtest.Physician, stay.ID)
		})
		stay.Score()
	}
	survivor := hospital.Admit("7A")
	cancel(survivor)
	stay := hospital.Admit("4B")
	stay.Record(charttest.Well + " heart_rate=160")
	require.Len(t, scores.statuses(), 1)
	require.Len(t, flags.statuses(), 1)

	hospital.Do(func(tx *postgres.Tx) error {
		return hospital.Intake.Merge(t.Context(), tx, scoringtest.Physician, survivor.Patient(), stay.Patient())
	})
	stay.Score()
	assert.Equal(t, []string{"final"}, scores.statuses())
	assert.Equal(t, []string{"active"}, flags.statuses(), "it has another subject")

	cancel(stay)
	assert.Equal(t, []string{"entered-in-error"}, scores.statuses())
	assert.Equal(t, []string{"entered-in-error"}, flags.statuses())
	assert.Len(t, flags.search("Flag?code=heart_rate_high&status=entered-in-error&_lastUpdated=gt2001"), 1)
	assert.Empty(t, flags.search("Flag?status=inactive&encounter="+stay.ID.String()))
}
