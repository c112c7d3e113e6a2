// Package wardtest runs the whole of Vigil, on real servers, for tests that
// read as the ward would tell them. A ward fails its test on any page that the
// test did not expect, and on any error in Vigil's log.
package wardtest

import (
	"crypto/rand"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	temporalclient "go.temporal.io/sdk/client"

	"github.com/vigil-health/vigil/internal/dev/stack"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/kafka"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/web/client"
	"github.com/vigil-health/vigil/internal/web/signin"
)

// Settings are Vigil's variables, without their VIGIL_ prefix.
type Settings map[string]string

// Ward is one installation of Vigil, with a database, topics, queues and a namespace of its own.
type Ward struct {
	T testing.TB
	// URL is that of the API.
	URL string
	// Vigil is the process that Start began.
	Vigil    *Process
	DB       *postgres.DB
	Kafka    kafka.Config
	Settings Settings
	// Env has further variables, as NAME=VALUE, for processes yet to start.
	Env []string

	ports     *stack.Stack
	tokens    map[auth.Role]auth.Token
	pages     *pageLog
	processes []*Process
	tolerated []string
	emptyRota bool
}

// Option changes a ward before Vigil starts.
type Option func(*Ward)

// With sets variables, over the ward's own.
func With(settings Settings) Option { return func(w *Ward) { maps.Copy(w.Settings, settings) } }

// Policy gives the ward a hospital policy, in YAML.
func Policy(yaml string) Option {
	return func(w *Ward) {
		w.Settings["CONFIG"] = filepath.Join(w.T.TempDir(), "policy.yaml")
		require.NoError(w.T, os.WriteFile(w.Settings["CONFIG"], []byte(yaml), 0o600))
	}
}

// WithObjectStore gives the ward buckets of its own, and so a lake and discharge summaries.
func WithObjectStore() Option {
	return func(w *Ward) {
		With(Settings{"S3": testenv.S3(w.T), "LAKE_BUCKET": testenv.UniqueName(), "SUMMARY_BUCKET": testenv.UniqueName()})(w)
	}
}

// WithReports turns quality reporting on, which has many topics and so is otherwise off.
func WithReports() Option {
	return func(w *Ward) {
		WithObjectStore()(w)
		With(Settings{"REPORTS": "true", "REPORT_BUCKET": testenv.UniqueName(), "SUBMISSION_BUCKET": testenv.UniqueName(), "REPORT_KEY": rand.Text()})(w)
	}
}

// For is the same ward, as a subtest sees it.
func (w *Ward) For(t testing.TB) *Ward {
	view := *w
	view.T = t
	return &view
}

// WithSearch gives the ward indices of its own on a search server.
func WithSearch(address string) Option {
	return With(Settings{"SEARCH": address, "SEARCH_PREFIX": testenv.UniqueName() + "-"})
}

// Through puts a link that the test can cut between Vigil and the server that a setting names.
func Through(setting string, link **testenv.Link) Option {
	return func(w *Ward) {
		*link = testenv.NewLink(w.T, w.Settings[setting])
		w.Settings[setting] = (*link).Address
	}
}

// Start runs every role in one process, and waits until it is ready.
func Start(t testing.TB, options ...Option) *Ward {
	t.Helper()
	w := &Ward{T: t, pages: &pageLog{arrivals: map[uuid.UUID]time.Time{}}, ports: testenv.OwnStack(t), Kafka: testenv.Kafka(t), tokens: map[auth.Role]auth.Token{}}
	database := testenv.DatabaseURL(t)
	secret := testenv.UniqueName()
	webhook := httptest.NewServer(pager.Receiver(pager.Secret(secret), w.pages.add))
	t.Cleanup(webhook.Close)
	w.DB = testenv.Open(t, database)
	w.Settings = Settings{
		"POSTGRES": database, "LISTEN": w.FreeAddress(), "AMQP": testenv.RabbitMQ(t), "QUEUE_PREFIX": testenv.UniqueName() + ".",
		"KAFKA": w.Kafka.Seeds[0], "KAFKA_PREFIX": w.Kafka.Prefix, "KAFKA_PARTITIONS": "3", "KAFKA_REPLICATION": "1",
		"TEMPORAL": testenv.Temporal(t), "PAGE_WEBHOOK": webhook.URL, "PAGE_SECRET": secret, "PAGE_FALLBACK": "Synthetic switchboard",
		// A test that stops a role on purpose would be paged about it.
		"CANARY_INTERVAL": "0", "REPORTS": "false",
	}
	for _, option := range options {
		option(w)
	}
	w.Settings["TEMPORAL_NAMESPACE"] = testenv.Namespace(t, w.Settings["TEMPORAL"])
	w.URL = "http://" + w.Settings["LISTEN"]
	for _, role := range auth.Roles {
		w.tokens[role] = auth.NewToken()
		require.NoError(t, signin.AddUser(t.Context(), w.DB, auth.Vigil, auth.Principal{Name: "test " + string(role), Role: role}, w.tokens[role]))
	}
	w.Settings["PUBLIC_URL"] = w.URL
	w.staffRota()
	// Registered first, so that it runs once every process has stopped and nothing more can arrive.
	t.Cleanup(w.checkNothingElseHappened)
	w.Vigil = w.Serve(nil)
	return w
}

// FreeAddress is an unused host:port on loopback.
func (w *Ward) FreeAddress() string {
	port, err := w.ports.Port("a test", stack.AnyPort)
	require.NoError(w.T, err)
	return port.Address()
}

func (w *Ward) env(overrides Settings) []string {
	settings := Settings{"URL": w.URL, "TOKEN": string(w.tokens[auth.Admin])}
	maps.Copy(settings, w.Settings)
	maps.Copy(settings, overrides)
	env := slices.Clone(w.Env)
	for name, value := range settings {
		env = append(env, "VIGIL_"+name+"="+value)
	}
	return env
}

// Serve starts another `vigil serve` on the same servers: other roles, a second copy, or a restart.
func (w *Ward) Serve(overrides Settings) *Process {
	w.T.Helper()
	metrics := w.FreeAddress()
	process := Spawn(w.T, append(w.env(overrides), "VIGIL_METRICS_LISTEN="+metrics), "serve")
	process.Metrics = "http://" + metrics + "/metrics"
	w.processes = append(w.processes, process)
	testenv.Eventually(w.T, func() error {
		require.False(w.T, process.Exited(), "vigil serve exited:\n%s", process.Stderr.String())
		return testenv.Unless(strings.Contains(process.Stderr.String(), "Vigil is running"), "vigil serve is not ready")
	})
	return process
}

// Command starts a vigil command against the ward, as its admin.
func (w *Ward) Command(args ...string) *Process { return Spawn(w.T, w.env(nil), args...) }

// Run runs a vigil command that must succeed, and returns what it printed.
func (w *Ward) Run(args ...string) string {
	w.T.Helper()
	return Run(w.T, w.env(nil), args...)
}

// As is the API as a role sees it.
func (w *Ward) As(role auth.Role) client.Client {
	return client.Client{URL: w.URL, Token: w.tokens[role]}
}

// Temporal is a client of the ward's namespace.
func (w *Ward) Temporal() temporalclient.Client {
	temporal, err := temporalclient.Dial(temporalclient.Options{HostPort: w.Settings["TEMPORAL"], Namespace: w.Settings["TEMPORAL_NAMESPACE"]})
	require.NoError(w.T, err)
	w.T.Cleanup(temporal.Close)
	return temporal
}

// Response is an answer, whatever its status.
type Response struct {
	Status int
	Header http.Header
	Body   string
}

// Send makes a request exactly as given. The route is a method and a whole path; headers come in pairs.
func (w *Ward) Send(role auth.Role, route, body string, headers ...string) Response {
	w.T.Helper()
	method, path, _ := strings.Cut(route, " ")
	if token := w.tokens[role]; token != "" {
		headers = append([]string{"Authorization", "Bearer " + string(token)}, headers...)
	}
	return Fetch(w.T, method, w.URL+path, body, headers...)
}

// Fetch makes an HTTP request, of JSON unless the headers say otherwise.
func Fetch(t testing.TB, method, url, body string, headers ...string) Response {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	require.NoError(t, err)
	request.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return Response{Status: response.StatusCode, Header: response.Header, Body: string(answer)}
}

// Call makes an API call that must succeed. The route is under /api/v1.
func Call[Result, Body any](w *Ward, role auth.Role, route string, body Body) Result {
	w.T.Helper()
	result, err := client.Call[Result](w.T.Context(), w.As(role), route, body)
	require.NoError(w.T, err, route)
	return result
}

// Get reads one thing, as the admin.
func Get[Result any](w *Ward, path string) Result {
	w.T.Helper()
	return Call[Result](w, auth.Admin, "GET "+path, client.Nothing{})
}

// All reads a whole list, as the admin.
func All[Item any](w *Ward, path string) []Item {
	w.T.Helper()
	items, err := client.All[Item](w.T.Context(), w.As(auth.Admin), path)
	require.NoError(w.T, err, path)
	return items
}

// Count runs a query for one number.
func (w *Ward) Count(query string) (count int) {
	w.T.Helper()
	require.NoError(w.T, w.DB.QueryRow(w.T.Context(), query).Scan(&count))
	return count
}

// TolerateError allows errors in the log that contain a text.
func (w *Ward) TolerateError(text string) { w.tolerated = append(w.tolerated, text) }

func (w *Ward) checkNothingElseHappened() {
	assert.Empty(w.T, w.pages.unaccounted(), "pages that the test did not expect")
	for _, process := range w.processes {
		for line := range strings.Lines(process.Stderr.String()) {
			tolerated := slices.ContainsFunc(w.tolerated, func(text string) bool { return strings.Contains(line, text) })
			assert.False(w.T, strings.Contains(line, `"level":"ERROR"`) && !tolerated, "Vigil logged an error: %s", line)
			assert.NotContains(w.T, line, patientName, "a patient's name is in the log")
		}
	}
}
