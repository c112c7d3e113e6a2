package testenv

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/dev/stack"
)

// NeedPgBouncer skips the test unless VIGIL_TEST_PGBOUNCER is set.
func NeedPgBouncer(t testing.TB) {
	t.Helper()
	if os.Getenv("VIGIL_TEST_PGBOUNCER") == "" {
		t.Skip("set VIGIL_TEST_PGBOUNCER=1, with pgbouncer on PATH")
	}
}

// PgBouncer runs one in front of a database until the test ends, and gives the URL that leads through it.
// It has its default configuration but for the settings, each as "name = value".
func PgBouncer(t testing.TB, database string, settings ...string) string {
	t.Helper()
	NeedPgBouncer(t)
	server, err := url.Parse(database)
	require.NoError(t, err)
	port, err := OwnStack(t).Port("PgBouncer", stack.AnyPort)
	require.NoError(t, err)

	dir := t.TempDir()
	users := filepath.Join(dir, "users.txt")
	password, _ := server.User.Password()
	require.NoError(t, os.WriteFile(users, fmt.Appendf(nil, "%q %q\n", server.User.Username(), password), 0o600))
	lines := append([]string{
		"[databases]", fmt.Sprintf("* = host=%s port=%s", server.Hostname(), server.Port()),
		"[pgbouncer]", "listen_addr = " + stack.Loopback, "listen_port = " + port.String(), "unix_socket_dir =", "auth_file = " + users,
	}, settings...)
	if os.Geteuid() == 0 {
		lines = append(lines, "user = nobody")
	}
	config := filepath.Join(dir, "pgbouncer.ini")
	require.NoError(t, os.WriteFile(config, []byte(strings.Join(lines, "\n")+"\n"), 0o600))

	command := exec.Command("pgbouncer", config)
	require.NoError(t, command.Start())
	t.Cleanup(func() {
		_ = command.Process.Kill() // it may have ended already
		_ = command.Wait()
	})
	Eventually(t, func() error {
		conn, err := net.Dial("tcp", port.Address())
		if err != nil {
			return err
		}
		return conn.Close()
	})
	return strings.Replace(database, server.Host, port.Address(), 1)
}
