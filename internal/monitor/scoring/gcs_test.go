package scoring_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
)

func TestAGCSTotalIsHeldToPartsThatComeApartFromIt(t *testing.T) {
	t.Parallel()
	hospital := scoringtest.Open(t)
	const parts = "1h gcs_eye=1 gcs_verbal=0 gcs_motor=1"
	for _, requests := range [][]string{
		{parts, "1h gcs_total=15"}, {"1h gcs_total=15", parts},
		{parts, "1h30s gcs_total=15"}, {"1h30s gcs_total=15", parts},
	} {
		stay := hospital.Admit("4B")
		for _, request := range requests {
			stay.Store(request)
			stay.Score()
		}
		for name, want := range map[clinical.ScoreName]*int{clinical.GCS: nil, clinical.NEWS2: new(3), clinical.QSOFA: new(1), clinical.SOFA: new(3)} {
			history := stay.History(name)
			require.NotEmpty(t, history, "%s after %q", name, requests)
			assert.Equal(t, want, history[len(history)-1].Total, "%s after %q", name, requests)
		}
		assert.NotEmpty(t, stay.Alerts(clinical.RuleUnresponsive), requests)
	}
}
