package discharge_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/discharge"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/recovery"
)

func TestAStepWaitsWithItsCaseUntilThatIsDecided(t *testing.T) {
	h := sendHome(t)
	cases := recovery.Cases{DB: h.hospital.DB}
	standing := func() discharge.Standing {
		standing, err := discharge.ReadStanding(t.Context(), h.hospital.DB, h.ID)
		require.NoError(t, err)
		return standing
	}
	require.NoError(t, h.sign(1))
	publish := discharge.Step{EncounterID: h.ID, Kind: discharge.PublishStep, Version: 1, Status: discharge.Signed}
	assert.Equal(t, []discharge.Step{publish}, standing().Due)

	first, err := discharge.Park(t.Context(), cases, publish, "refused", 5)
	require.NoError(t, err)
	assert.Equal(t, []discharge.ParkedStep{first}, standing().Parked)
	assert.Empty(t, standing().Due)

	h.hospital.Do(func(tx *postgres.Tx) error { return recovery.Resolve(t.Context(), tx, first.CaseID) })
	second, err := discharge.Park(t.Context(), cases, publish, "refused again", 5)
	require.NoError(t, err)
	assert.NotEqual(t, first.CaseID, second.CaseID)
	unfinished, err := discharge.Unfinished(t.Context(), h.hospital.DB)
	require.NoError(t, err)
	assert.Contains(t, unfinished, h.ID)

	operator := auth.Principal{Name: "Synthetic operator", Role: auth.Operator}
	_, err = cases.Decide(t.Context(), second.CaseID, recovery.Decision{Verdict: recovery.Discard, By: operator, Reason: "sent by hand"})
	require.NoError(t, err)
	unfinished, err = discharge.Unfinished(t.Context(), h.hospital.DB)
	require.NoError(t, err)
	assert.Empty(t, unfinished, "or its workflow would be started again for ever")
}
