package scenarios_test

import (
	"encoding/json"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/dev/stack"
	"github.com/vigil-health/vigil/internal/ops/health"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
	"github.com/vigil-health/vigil/internal/web/api"
	"github.com/vigil-health/vigil/internal/web/client"
)

// devDir avoids t.TempDir, whose private parent would send root's Postgres elsewhere.
func devDir(t *testing.T) string {
	dir, err := os.MkdirTemp("", "vigil-dev-")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(dir)) })
	return dir
}

func awaitOutput(t *testing.T, dev *wardtest.Process, text string) {
	t.Helper()
	testenv.Eventually(t, func() error {
		require.False(t, dev.Exited(), "vigil dev exited:\n%s", dev.Stderr.String())
		return testenv.Unless(strings.Contains(dev.Stdout.String(), text), "no %q in:\n%s", text, dev.Stdout.String())
	})
}

func readManifest(t *testing.T, dir string) (manifest stack.Manifest) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(dir, "dev.json"))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &manifest))
	return manifest
}

// awaitGone goes by ports: a process that has ended can stay in the table until someone reaps it.
func awaitGone(t *testing.T, manifest stack.Manifest) {
	t.Helper()
	for _, address := range []string{manifest.API, manifest.Postgres, manifest.AMQP, manifest.S3, manifest.Search, manifest.Temporal, manifest.Kafka} {
		host := testenv.HostOf(address)
		testenv.Eventually(t, func() error {
			conn, err := net.Dial("tcp", host)
			if err == nil {
				_ = conn.Close()
			}
			return testenv.Unless(err != nil, "something still listens on %s", host)
		})
	}
}

// It runs alone, since it starts every server twice.
func TestLongDevPagesSurvivesKillsKeepsItsDataAndStopsEverything(t *testing.T) {
	testenv.Long(t)
	dir := devDir(t)
	dev := wardtest.Spawn(t, nil, "dev", "--data", dir, "--free-ports")
	awaitOutput(t, dev, "PAGE to ")
	assert.Contains(t, dev.Stdout.String(), "curl ")
	first := readManifest(t, dir)
	info, err := os.Stat(filepath.Join(dir, "dev.json"))
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode().Perm())
	assert.Equal(t, http.StatusOK, wardtest.Fetch(t, "GET", first.TemporalUI, "").Status)
	assert.Contains(t, wardtest.Fetch(t, "GET", first.Metrics, "").Body, "vigil_relay_published_total")

	assert.Positive(t, first.PIDs[stack.SearchServer])
	testenv.Eventually(t, func() error {
		found, err := client.Get[api.SearchResults](t.Context(), client.Client{URL: first.API, Token: first.Tokens[auth.Nurse]}, "/search?q=synthetic")
		return testenv.Unless(found.Total > 0, "search has not caught up with the demo ward (%v)", err)
	})

	second := wardtest.Spawn(t, nil, "dev", "--data", dir, "--free-ports")
	assert.Equal(t, 1, second.Wait())
	assert.Contains(t, second.Stderr.String(), "another vigil dev is using")

	require.NoError(t, syscall.Kill(first.PIDs["postgres"], syscall.SIGKILL))
	testenv.Eventually(t, func() error {
		pid := readManifest(t, dir).PIDs["postgres"]
		return testenv.Unless(pid != 0 && pid != first.PIDs["postgres"], "Postgres has not been started again")
	})
	dev.Kill()
	awaitGone(t, first)

	ownTemporal := testenv.Temporal(t)
	dev = wardtest.Spawn(t, nil, "dev", "--data", dir, "--free-ports", "--no-demo", "--temporal", ownTemporal)
	awaitOutput(t, dev, "Vigil is ready")
	again := readManifest(t, dir)
	assert.Equal(t, ownTemporal, again.Temporal)
	assert.NotContains(t, again.PIDs, stack.ServerName("temporal"))
	stays, err := client.All[api.Encounter](t.Context(), client.Client{URL: again.API, Token: first.Tokens[auth.Nurse]}, "/encounters")
	require.NoError(t, err)
	assert.NotEmpty(t, stays, "the patients and the tokens are kept")
	testenv.Eventually(t, func() error {
		var ready health.Readiness
		require.NoError(t, json.Unmarshal([]byte(wardtest.Fetch(t, "GET", again.API+"/readyz", "").Body), &ready))
		up := ready.Dependencies["kafka"].Brokers == 1
		for _, name := range []string{"postgres", "kafka", "temporal", "rabbitmq", "s3"} {
			up = up && ready.Dependencies[name].Status == health.Up
		}
		return testenv.Unless(up, "not ready: %+v", ready)
	})

	assert.Zero(t, dev.Stop())
	assert.NoFileExists(t, filepath.Join(dir, "dev.json"))
	again.Temporal = first.Temporal
	awaitGone(t, again)
}

func TestCommandsSayWhatIsWrong(t *testing.T) {
	t.Parallel()
	policy := filepath.Join(t.TempDir(), "policy.yaml")
	require.NoError(t, os.WriteFile(policy, []byte("rules:\n  freshness: soon\n"), 0o600))
	const postgres = "--postgres=postgres://127.0.0.1/unused"
	for want, args := range map[string][]string{
		"line 2":                          {"dev", "--data", devDir(t), "--config", policy},
		"the relay role needs --kafka":    {"serve", postgres, "--roles=relay"},
		`there is no group "news3"`:       {"serve", postgres, "--roles=api", "--groups=news3"},
		"set VIGIL_TOKEN":                 {"simulate"},
		"missing.csv: no such file":       {"score", "missing.csv"},
		"--beds and --interval must be m": {"simulate", "--beds=0"},
	} {
		command := wardtest.Spawn(t, nil, args...)
		assert.NotZero(t, command.Wait(), args)
		assert.Contains(t, command.Stderr.String(), want)
	}
}
