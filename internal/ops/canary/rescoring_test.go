package canary_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/ops/canary"
	"github.com/vigil-health/vigil/internal/ops/health"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestARescoringThatMakesNoProgressIsLate(t *testing.T) {
	database := testenv.Database(t)
	watch := canary.Watch{Canary: &canary.Canary{DB: database, Scorers: []string{rules.PrimaryScorer}}, Timeout: time.Minute}
	probeAfter := func(idle string) error {
		const putOff = `INSERT INTO scorer_cursors (encounter_id, scorer, previous_seq, applied_seq, rescoring_seq, rescoring_lease)
			VALUES (gen_random_uuid(), $1, 1, 1, 2, now() - $2::interval)`
		_, err := database.Exec(t.Context(), putOff, rules.PrimaryScorer, idle)
		require.NoError(t, err)
		return watch.Probe(t.Context(), &health.Finding{})
	}
	assert.NoError(t, probeAfter("10 seconds"))
	assert.ErrorContains(t, probeAfter("2 minutes"), "news2-scoring (rescoring a stay)")
}
