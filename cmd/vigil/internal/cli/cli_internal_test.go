package cli

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/monitor/backtest"
)

func TestAnEmptyVariableNamesNoFile(t *testing.T) {
	t.Setenv("VIGIL_CONFIG", "")
	var parsed commands
	_, err := newParser(&parsed).Parse([]string{"score", "readings.csv"})
	require.NoError(t, err)
	assert.Empty(t, parsed.Score.Config)
	assert.Empty(t, parsed.Serve.Config)
	trials, _, err := backtest.LoadTrials(parsed.Backtest.Config, backtest.Sweep{})
	require.NoError(t, err)
	assert.Equal(t, backtest.Defaults, trials[0].Name)

	t.Setenv("VIGIL_CONFIG", "hospital.yaml")
	_, err = newParser(&parsed).Parse([]string{"score", "readings.csv"})
	require.NoError(t, err)
	assert.True(t, filepath.IsAbs(parsed.Score.Config))
}
