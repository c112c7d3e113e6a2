package scoring_test

import (
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/charttest"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
)

func TestWhichChangesToAnEndedStayPage(t *testing.T) {
	t.Parallel()
	hospital := scoringtest.Open(t)
	hospital.Start = time.Now().Add(-time.Hour).Truncate(time.Second)
	const corrections = "SELECT count(*) FROM episodes WHERE subject_id = $1 AND cardinality(corrections) > 0"
	for name, c := range map[string]struct {
		// The discharge is at 30m. What is amended is the last reading before it.
		before, amendedTo, after string
		pages, corrections       int
	}{
		"a pulse amended to a critical one":     {before: "heart_rate=72", amendedTo: "160"},
		"a pulse amended beyond belief":         {before: "heart_rate=72", amendedTo: "400"},
		"a critical pulse amended a little":     {before: "heart_rate=160", amendedTo: "161"},
		"a critical pulse amended away":         {before: "heart_rate=160", amendedTo: "60"},
		"another part of a high score amended":  {before: charttest.Well + " respiratory_rate=30 systolic_bp=85 heart_rate=115", amendedTo: "116"},
		"a set from the stay entered late":      {before: "heart_rate=72", after: "20m heart_rate=160"},
		"a result amended to a critical one":    {before: "potassium=4.1", amendedTo: "7.1", pages: 1},
		"a critical result amended away":        {before: "potassium=7.1", amendedTo: "4.1", corrections: 2},
		"a critical result from the stay":       {before: "heart_rate=72", after: "20m potassium=7.1", pages: 1},
		"a patient who is plainly still in bed": {before: "heart_rate=72", after: "50m heart_rate=160", pages: 1},
	} {
		stay := hospital.Admit("4B")
		var last uuid.UUID
		for _, outcome := range stay.Store(c.before) {
			last = outcome.Reading.ID
		}
		stay.Score()
		hospital.Do(func(tx *postgres.Tx) error {
			return hospital.Intake.Discharge(t.Context(), tx, scoringtest.Physician, stay.ID, clinical.WentHome, hospital.Start.Add(30*time.Minute))
		})
		stay.Score()
		before := stay.PageRequests()

		if c.amendedTo != "" {
			stay.Amend(last, c.amendedTo)
		} else {
			stay.Store(c.after)
		}
		stay.Score()

		assert.Equal(t, c.pages, stay.PageRequests()-before, name)
		assert.Equal(t, c.corrections, hospital.Count(corrections, stay.ID), name)
	}
}
