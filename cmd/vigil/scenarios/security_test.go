package scenarios_test

import (
	"crypto/tls"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/vigil-health/vigil/internal/ops/health"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
	"github.com/vigil-health/vigil/internal/web/signin"
)

func secretFile(t *testing.T, secret string) string {
	path := filepath.Join(t.TempDir(), "secret")
	require.NoError(t, os.WriteFile(path, []byte(secret+"\n"), 0o600))
	return path
}

// Kafka does its own TLS and SASL here. The other servers check passwords, behind proxies that do the TLS.
func TestAPageComesThroughWithTLSAndCredentialsEverywhere(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("only on Linux does Go take its authorities from SSL_CERT_FILE")
	}
	files := testenv.Certificate(t)
	mutual, err := files.Server()
	require.NoError(t, err)
	oneWay := mutual.Clone()
	oneWay.ClientAuth = tls.NoClientCert
	speaking := func(protocol string) *tls.Config {
		config := mutual.Clone()
		config.NextProtos = []string{protocol}
		return config
	}
	kafka, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.TLS(mutual), kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-512", "vigil", "a password"))
	require.NoError(t, err)
	t.Cleanup(kafka.Close)

	ward := wardtest.Start(t, wardtest.WithObjectStore(), wardtest.WithSearch(testenv.Search(t)))
	ward.Vigil.Stop()
	behind := func(setting, scheme string, config *tls.Config, query url.Values) string {
		address, err := url.Parse(testenv.NewSecureLink(t, ward.Settings[setting], config).Address)
		require.NoError(t, err)
		address.Scheme = scheme
		address.RawQuery = query.Encode()
		return address.String()
	}
	secured := wardtest.Settings{
		"POSTGRES": "", "POSTGRES_FILE": secretFile(t, behind("POSTGRES", "postgres", speaking("postgresql"), url.Values{
			"sslmode": {"verify-full"}, "sslnegotiation": {"direct"}, "sslrootcert": {files.CA}, "sslcert": {files.Cert}, "sslkey": {files.Key},
		})),
		"AMQP": behind("AMQP", "amqps", mutual, url.Values{"cacertfile": {files.CA}, "certfile": {files.Cert}, "keyfile": {files.Key}}),
		"S3":   behind("S3", "https", oneWay, nil), "SEARCH": behind("SEARCH", "https", oneWay, nil),
		"KAFKA": kafka.ListenAddrs()[0], "KAFKA_USER": "vigil", "KAFKA_PASSWORD_FILE": secretFile(t, "a password"),
		"KAFKA_CA": files.CA, "KAFKA_CERT": files.Cert, "KAFKA_KEY": files.Key,
		"TEMPORAL": testenv.NewSecureLink(t, ward.Settings["TEMPORAL"], speaking("h2")).Address, "TEMPORAL_API_KEY": "a key",
		"TEMPORAL_CA": files.CA, "TEMPORAL_CERT": files.Cert, "TEMPORAL_KEY": files.Key,
	}
	ward.Env = []string{"SSL_CERT_FILE=" + files.CA}
	vigil := ward.Serve(secured)
	bed := ward.Admit("4B-12")
	bed.Record(wardtest.Pulse(140))
	ward.Pager("nurse in charge").Expect(bed)
	bed.Acknowledge()
	assert.Zero(t, ward.Count("SELECT count(*) FROM calls WHERE by_backstop"))
	assert.Empty(t, unreached(t, vigil))

	wrong := ward.Serve(with(secured, wardtest.Settings{
		"ROLES": "api", "LISTEN": ward.FreeAddress(), "KAFKA_PASSWORD_FILE": secretFile(t, "another"), "TEMPORAL_CERT": "", "TEMPORAL_KEY": "",
	}))
	assert.ElementsMatch(t, []string{"kafka", "temporal"}, unreached(t, wrong))
}

func with(settings, changes wardtest.Settings) wardtest.Settings {
	changed := maps.Clone(settings)
	maps.Copy(changed, changes)
	maps.DeleteFunc(changed, func(name, value string) bool { return value == "" && name != "POSTGRES" })
	return changed
}

// unreached names the dependencies that stay down once search and S3, which may be slow, are up.
func unreached(t *testing.T, vigil *wardtest.Process) (down []string) {
	testenv.Eventually(t, func() error {
		var ready struct {
			Dependencies map[string]health.Finding
		}
		answer := wardtest.Fetch(t, "GET", strings.TrimSuffix(vigil.Metrics, "metrics")+"readyz", "")
		require.NoError(t, json.Unmarshal([]byte(answer.Body), &ready))
		down = slices.DeleteFunc([]string{"postgres", "rabbitmq", "s3", "search", "kafka", "temporal"}, func(name string) bool { return ready.Dependencies[name].Status == health.Up })
		return testenv.Unless(len(down) == 0 || slices.Equal(down, []string{"kafka", "temporal"}), "down: %s", answer.Body)
	})
	return down
}

func TestServeRefusesDemoCredentials(t *testing.T) {
	t.Parallel()
	ward := wardtest.Start(t)
	token := auth.Token(auth.DemoPrefix + "left-from-a-trial")
	require.NoError(t, signin.AddUser(t.Context(), ward.DB, auth.Vigil, auth.Principal{Name: "demo admin", Role: auth.Admin}, token))
	answer := wardtest.Fetch(t, "GET", ward.URL+"/api/v1/encounters", "", "Authorization", "Bearer "+string(token))
	assert.Equal(t, http.StatusUnauthorized, answer.Status)
	assert.Contains(t, answer.Body, "demo token")

	refused := ward.Command("serve", "--amqp", "amqp://guest:guest@"+testenv.HostOf(ward.Settings["AMQP"]))
	assert.Equal(t, 1, refused.Wait())
	assert.Contains(t, refused.Stderr.String(), "--amqp: the password is a demo one")
}

func TestTheAPICanServeTLSItself(t *testing.T) {
	t.Parallel()
	files := testenv.Certificate(t)
	ward := wardtest.Start(t, wardtest.With(wardtest.Settings{"ROLES": "api", "TLS_CERT": files.Cert, "TLS_KEY": files.Key}))
	trusting, err := files.Client()
	require.NoError(t, err)
	answer, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: trusting}}).Get("https://" + ward.Settings["LISTEN"] + "/healthz")
	require.NoError(t, err)
	defer answer.Body.Close()
	assert.Equal(t, http.StatusOK, answer.StatusCode)
}
