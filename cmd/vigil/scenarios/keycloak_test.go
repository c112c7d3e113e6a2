package scenarios_test

import (
	"context"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"

	"github.com/vigil-health/vigil/internal/testkit/browsertest"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
)

const (
	keycloakVersion  = "26.4.7"
	keycloakPassword = "test-password"
)

// startKeycloak has a realm with people, roles and Vigil's client, and otherwise Keycloak's own defaults.
func startKeycloak(t *testing.T, address, publicURL string) {
	home := t.TempDir()
	run := func(program string, args ...string) {
		output, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput()
		require.NoError(t, err, string(output))
	}
	run("mvn", "--batch-mode", "--quiet", "--file", "../../../deployments/interop/pom.xml", "dependency:copy",
		"-Dartifact=org.keycloak:keycloak-quarkus-dist:"+keycloakVersion+":tar.gz", "-DoutputDirectory="+home)
	run("tar", "-xzf", filepath.Join(home, "keycloak-quarkus-dist-"+keycloakVersion+".tar.gz"), "-C", home, "--strip-components=1")
	realm, err := os.ReadFile("testdata/keycloak-realm.json")
	require.NoError(t, err)
	imports := filepath.Join(home, "data", "import")
	require.NoError(t, os.MkdirAll(imports, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(imports, "ward-realm.json"), []byte(strings.ReplaceAll(string(realm), "PUBLIC_URL", publicURL)), 0o600))

	host, port, err := net.SplitHostPort(address)
	require.NoError(t, err)
	var log wardtest.Output
	server := exec.CommandContext(t.Context(), filepath.Join(home, "bin", "kc.sh"), "start-dev", "--db=dev-mem", "--import-realm",
		"--http-host="+host, "--http-port="+port, "--bootstrap-admin-username=admin", "--bootstrap-admin-password="+keycloakPassword)
	server.Env = append(os.Environ(), "JAVA_OPTS_APPEND=-XX:TieredStopAtLevel=1")
	server.Stdout = &log
	server.Stderr = &log
	// The script starts Java more than once, so the whole group is stopped.
	server.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	server.Cancel = func() error { return syscall.Kill(-server.Process.Pid, syscall.SIGKILL) }
	require.NoError(t, server.Start())
	running, exited := context.WithTimeout(context.Background(), 10*time.Minute)
	stopped := make(chan struct{})
	go func() {
		_ = server.Wait() // it is killed
		exited()
		close(stopped)
	}()
	t.Cleanup(func() { <-stopped })
	for !strings.Contains(log.String(), "Listening on") {
		require.NoError(t, running.Err(), "Keycloak did not start:\n%s", log.String())
		time.Sleep(200 * time.Millisecond)
	}
}

func logOutAtKeycloak(t *testing.T, keycloak, userID string) {
	console := oauth2.Config{ClientID: "admin-cli", Endpoint: oauth2.Endpoint{TokenURL: keycloak + "/realms/master/protocol/openid-connect/token"}}
	token, err := console.PasswordCredentialsToken(t.Context(), "admin", keycloakPassword)
	require.NoError(t, err)
	answer := wardtest.Fetch(t, "POST", keycloak+"/admin/realms/ward/users/"+userID+"/logout", "", "Authorization", "Bearer "+token.AccessToken)
	require.Equal(t, http.StatusNoContent, answer.Status, answer.Body)
}

func TestKeycloakSignsPeopleInAndOut(t *testing.T) {
	if os.Getenv("VIGIL_TEST_KEYCLOAK") == "" {
		t.Skip("it needs Java, Maven and Chromium; run `task keycloak`")
	}
	var keycloak string
	ward := wardtest.Start(t, apiOnly, func(w *wardtest.Ward) {
		keycloak = w.FreeAddress()
		wardtest.With(wardtest.Settings{"OIDC_ISSUER": "http://" + keycloak + "/realms/ward", "OIDC_CLIENT_ID": "vigil", "OIDC_CLIENT_SECRET": "test-secret"})(w)
	})
	startKeycloak(t, keycloak, ward.URL)
	browser := browsertest.Open(t)
	const atSignIn = `location.pathname === "/sign-in"`
	const asksForPassword = `document.querySelector("[name=password]")`
	prove := func(name string) {
		browser.Fill("username", name)
		browser.Fill("password", keycloakPassword)
		browser.Type("\r")
	}
	signIn := func(name string) {
		browser.Until(atSignIn)
		browser.Press("Sign in with")
		prove(name)
	}

	browser.Go(ward.URL)
	signIn("synthetic-nurse")
	browser.Sees(".who", "synthetic-nurse")
	browser.Press("Sign out")
	signIn("synthetic-doctor")
	browser.Sees(".who", "synthetic-doctor")
	require.Equal(t, 1, ward.Count("SELECT count(*) FROM sessions WHERE role = 'physician'"))

	// Keycloak still has the doctor's session. It asks for their password, and lets someone else start again.
	_, err := ward.DB.Exec(t.Context(), "UPDATE sessions SET idle_until = now()")
	require.NoError(t, err)
	browser.Until(atSignIn)
	browser.Press("Sign in with")
	browser.Until(asksForPassword)
	browser.Press("Restart login")
	prove("synthetic-nurse")
	browser.Sees(".who", "synthetic-nurse")

	browser.Press("Wall mode")
	browser.Sees(".who", "wall display")
	logOutAtKeycloak(t, "http://"+keycloak, "nurse")
	signIn("synthetic-porter")
	browser.Sees("main", `realm_access.roles is ["porter"]`)
}
