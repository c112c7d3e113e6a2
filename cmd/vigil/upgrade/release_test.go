package upgrade_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// buildRelease returns the path of a commit's vigil, which is built once and kept in the user's cache.
func buildRelease(t *testing.T, commit string) string {
	cache, err := os.UserCacheDir()
	require.NoError(t, err)
	program := filepath.Join(cache, "vigil-releases", commit, "vigil")
	if _, err := os.Stat(program); err == nil {
		return program
	}

	run := func(dir, name string, args ...string) ([]byte, error) {
		command := exec.CommandContext(t.Context(), name, args...)
		command.Dir = dir
		return command.CombinedOutput()
	}
	source := t.TempDir()
	archive := filepath.Join(source, "source.tar")
	output, err := run("../../..", "git", "archive", "--output", archive, commit)
	require.NoError(t, err, "this test needs commit %s in git's history; in a shallow clone, run git fetch --unshallow\n%s", commit, output)
	output, err = run(source, "tar", "-xf", archive)
	require.NoError(t, err, "%s", output)

	// It gets its name only when whole, so that a build that was cut short is never run.
	require.NoError(t, os.MkdirAll(filepath.Dir(program), 0o750))
	building, err := os.MkdirTemp(filepath.Dir(program), "building-")
	require.NoError(t, err)
	defer os.RemoveAll(building)
	output, err = run(source, "go", "build", "-buildvcs=false", "-o", building, "./cmd/vigil")
	require.NoError(t, err, "build %s:\n%s", commit, output)
	require.NoError(t, os.Rename(filepath.Join(building, "vigil"), program))
	return program
}
