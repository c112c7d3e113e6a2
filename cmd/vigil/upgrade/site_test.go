package upgrade_test

import (
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/dev/stack"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
	"github.com/vigil-health/vigil/internal/web/client"
)

const pageSecret = "the synthetic hospital's page secret"

// The backstop is put off, so that a workflow that cannot go on is not covered for.
const policy = `
paging:
  backstop_after: 10m
  wards:
    HDU:
      steps:
        - {roles: [nurse in charge], wait: 25s}
        - {roles: [registrar], wait: 2s}
        - {roles: [consultant], wait: 1h}
`

// hospital is what outlasts an upgrade: the data folder, and the pagers.
type hospital struct {
	dir     string
	webhook string
	// began is the time from which readings are dated.
	began time.Time

	mu    sync.Mutex
	pages []pager.Page
}

func newHospital(t *testing.T) *hospital {
	// Not t.TempDir, whose private parent would send root's Postgres elsewhere.
	dir, err := os.MkdirTemp("", "vigil-upgrade-")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(dir)) })
	require.NoError(t, os.WriteFile(filepath.Join(dir, "policy.yaml"), []byte(policy), 0o600))

	h := &hospital{dir: dir, began: time.Now().UTC().Truncate(time.Second)}
	webhook := httptest.NewServer(pager.Receiver(pageSecret, h.receive))
	t.Cleanup(webhook.Close)
	h.webhook = webhook.URL
	return h
}

// receive knows a page by its id, since delivery is at least once.
func (h *hospital) receive(page pager.Page) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !slices.ContainsFunc(h.pages, func(known pager.Page) bool { return known.ID == page.ID }) {
		h.pages = append(h.pages, page)
	}
}

func (h *hospital) pagesAbout(patient stay) (pages []pager.Page) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, page := range h.pages {
		if page.EncounterID != nil && page.EncounterID.String() == patient.ID {
			pages = append(pages, page)
		}
	}
	return pages
}

// ago is a clinical time that is the same before and after the upgrade.
func (h *hospital) ago(age time.Duration) string { return h.began.Add(-age).Format(time.RFC3339Nano) }

// site is one build's `vigil dev`, running on the hospital's data.
type site struct {
	*hospital
	stack.Manifest
	t       *testing.T
	program string
	started time.Time
	dev     *wardtest.Process
}

func (h *hospital) start(t *testing.T, program string) *site {
	s := &site{hospital: h, t: t, program: program, started: time.Now()}
	s.dev = wardtest.SpawnBuild(t, program, nil, "dev", "--data", h.dir, "--free-ports", "--no-demo",
		"--config", filepath.Join(h.dir, "policy.yaml"), "--page-webhook", h.webhook, "--page-secret", pageSecret,
		"--lake-flush-after", "500ms", "--lake-compact-every", "720h")
	testenv.Eventually(t, func() error {
		require.False(t, s.dev.Exited(), "vigil dev exited:\n%s", s.dev.Stderr.String())
		manifest, err := os.ReadFile(filepath.Join(h.dir, "dev.json"))
		if err != nil {
			return err
		}
		return json.Unmarshal(manifest, &s.Manifest)
	})
	return s
}

func (s *site) stop() { require.Zero(s.t, s.dev.Stop(), s.dev.Stderr.String()) }

// in is the same site, as a subtest sees it.
func (s *site) in(t *testing.T) *site {
	view := *s
	view.t = t
	return &view
}

// run runs one of this site's own commands, which must succeed.
func (s *site) run(args ...string) {
	s.t.Helper()
	env := []string{
		"VIGIL_URL=" + s.API, "VIGIL_TOKEN=" + string(s.Tokens[auth.Admin]),
		"VIGIL_TEMPORAL=" + s.Temporal, "VIGIL_POSTGRES=" + s.Postgres, "VIGIL_SEARCH=" + s.Search, "VIGIL_S3=" + s.S3,
	}
	command := wardtest.SpawnBuild(s.t, s.program, env, args...)
	require.Zero(s.t, command.Wait(), command.Stderr.String())
}

// send makes a request that must succeed. Bodies are written out, as in a user's program, so that they do not follow Vigil's Go types.
func (s *site) send(role auth.Role, route, body string, headers ...string) string {
	s.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	headers = append(headers, "Authorization", "Bearer "+string(s.Tokens[role]))
	if strings.HasPrefix(path, "/fhir") {
		headers = append(headers, "Content-Type", "application/fhir+json")
	} else {
		path = "/api/v1" + path
	}
	answer := wardtest.Fetch(s.t, method, s.API+path, body, headers...)
	require.Equal(s.t, 2, answer.Status/100, "%s: %d %s", route, answer.Status, answer.Body)
	return answer.Body
}

func decode[Result any](s *site, text string) (result Result) {
	s.t.Helper()
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber() // or a lost digit could go unseen
	require.NoError(s.t, decoder.Decode(&result), text)
	return result
}

func (s *site) admin() client.Client { return client.Client{URL: s.API, Token: s.Tokens[auth.Admin]} }

func get[Result any](s *site, path string) Result {
	s.t.Helper()
	return decode[Result](s, s.send(auth.Admin, "GET "+path, ""))
}

func list[Item any](s *site, path string) []Item {
	s.t.Helper()
	items, err := client.All[Item](s.t.Context(), s.admin(), path)
	require.NoError(s.t, err, path)
	return items
}

// resource is anything that the API gives an id and a status.
type resource struct{ ID, Status string }

func (s *site) awaitStatus(path, want string) {
	s.t.Helper()
	testenv.Eventually(s.t, func() error {
		found, err := client.Get[resource](s.t.Context(), s.admin(), path)
		return testenv.Unless(found.Status == want, "%s is %q, not %q (%v)", path, found.Status, want, err)
	})
}

// stay is an encounter.
type stay struct {
	ID            string `json:"id"`
	ScoringBehind bool   `json:"scoring_behind"`
	ParkedEvents  int    `json:"parked_events"`
}

func (e stay) path() string { return "/encounters/" + e.ID }

func (s *site) admit(mrn, ward string) stay {
	s.t.Helper()
	return decode[stay](s, s.send(auth.Nurse, "POST /encounters", fmt.Sprintf(
		`{"patient": {"mrn": %q, "name": "Synthetic Patient", "birth_date": "1958-03-14"}, "ward": %q, "bed": %[1]q, "admitted_at": %[3]q}`,
		mrn, ward, s.ago(72*time.Hour))))
}

// awaitScoring does not wait for a stay with a parked case, which is behind until the case is closed.
func (s *site) awaitScoring(patient stay) {
	s.t.Helper()
	testenv.Eventually(s.t, func() error {
		now := get[stay](s, patient.path())
		return testenv.Unless(!now.ScoringBehind || now.ParkedEvents > 0, "the scorers are behind with %s", patient.ID)
	})
}

func (s *site) awaitNEWS2(patient stay, want int) {
	s.t.Helper()
	s.awaitScoring(patient)
	latest := get[struct{ NEWS2 struct{ Total *int } }](s, patient.path()+"/scores").NEWS2
	require.NotNil(s.t, latest.Total)
	assert.Equal(s.t, want, *latest.Total, "NEWS2")
}
