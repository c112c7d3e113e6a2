package cli

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnEmptyVariableNamesNoFile(t *testing.T) {
	t.Setenv("VIGIL_CONFIG", "")
	var parsed commands
	_, err := newParser(&parsed).Parse([]string{"score", "readings.csv"})
	require.NoError(t, err)
	assert.Empty(t, parsed.Score.Config)
	assert.Empty(t, parsed.Serve.Config)
	assert.Empty(t, parsed.Backtest.Config)

	t.Setenv("VIGIL_CONFIG", "hospital.yaml")
	_, err = newParser(&parsed).Parse([]string{"score", "readings.csv"})
	require.NoError(t, err)
	assert.True(t, filepath.IsAbs(parsed.Score.Config))
}
