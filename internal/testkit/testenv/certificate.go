package testenv

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/dev/stack"
	"github.com/vigil-health/vigil/internal/platform/tlsconfig"
)

// Certificate is for loopback. It is its own authority, and serves either end.
func Certificate(t testing.TB) tlsconfig.Files {
	t.Helper()
	files, err := stack.Certificate(t.TempDir(), UniqueName())
	require.NoError(t, err)
	return files
}
