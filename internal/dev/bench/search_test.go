package bench

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const fullTrial = 30 * time.Second

// machine sustains one rate, and another for a short while.
type machine struct {
	sustains, bursts float64
	fullTrials       int
	highest          float64
}

func (m *machine) try(_ context.Context, _ string, rate float64, span time.Duration) (*stage, string, error) {
	m.highest = max(m.highest, rate)
	limit := m.bursts
	if span == fullTrial {
		m.fullTrials++
		limit = m.sustains
	}
	if rate > limit {
		return nil, "it fell behind", nil
	}
	return nil, "", nil
}

func TestTheSearchFindsTheEdgeInAFewFullTrials(t *testing.T) {
	const floor = 60_000
	for percent := 8; percent <= 60; percent++ {
		edge := float64(floor * percent / 100)
		m := machine{sustains: edge, bursts: edge}
		best, limit, err := search(t.Context(), m.try, floor, fullTrial)
		require.NoError(t, err)
		assert.LessOrEqual(t, best, edge)
		assert.Greater(t, best*precision, edge)
		assert.Contains(t, limit, "it fell behind")
		assert.LessOrEqual(t, m.fullTrials, 3, "at %d%% of the floor", percent)
		assert.LessOrEqual(t, m.highest, edge*stride+1, "overload raises the peak of memory")
	}
}

func TestShortTrialsDoNotDecideTheRate(t *testing.T) {
	for _, bursts := range []float64{0, 40_000} {
		m := machine{sustains: 15_000, bursts: bursts}
		best, _, err := search(t.Context(), m.try, 60_000, fullTrial)
		require.NoError(t, err)
		assert.LessOrEqual(t, best, m.sustains)
		assert.Greater(t, best*precision, m.sustains)
	}
}

func TestTheSearchGivesUpWhenNoRateIsSustained(t *testing.T) {
	var m machine
	_, _, err := search(t.Context(), m.try, 60_000, fullTrial)
	assert.ErrorContains(t, err, "no rate was sustained")
}
