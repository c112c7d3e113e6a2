package intake_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
)

const day = 24 * time.Hour

func settingsOf(t *testing.T, h *scoringtest.Hospital, stay scoringtest.Stay) clinical.Settings {
	current, err := chartdb.New(h.DB).CurrentSettings(t.Context(), stay.ID)
	require.NoError(t, err)
	return current.Settings
}

func TestAPregnancyOrARecentBirthFollowsThePatientToANewStay(t *testing.T) {
	h := scoringtest.Open(t)
	for since, carried := range map[time.Duration]bool{10 * day: true, 29 * day: false} {
		first := h.Admit("Maternity")
		first.Order(intake.Order{GaveBirthAt: time.Now().Add(-since)})
		assert.Equal(t, carried, !settingsOf(t, h, first.Readmit()).GaveBirthAt.IsZero(), since)
	}
	for since, carried := range map[time.Duration]bool{200 * day: true, 300 * day: false} {
		h.Start = postgres.Now().Add(-since)
		first := h.Admit("Maternity")
		first.Order(intake.Order{Pregnant: new(true), At: h.Start})
		assert.Equal(t, carried, settingsOf(t, h, first.Readmit().Readmit()).Pregnant, since)
	}
}

func TestAMergeKeepsAPregnancy(t *testing.T) {
	h := scoringtest.Open(t)
	kept := h.Admit("4B")
	folded := h.Admit("4B")
	folded.Order(intake.Order{Pregnant: new(true)})
	h.Do(func(tx *postgres.Tx) error {
		return h.Intake.Merge(t.Context(), tx, scoringtest.Physician, kept.Patient(), folded.Patient())
	})
	assert.True(t, settingsOf(t, h, kept).Pregnant)
}
