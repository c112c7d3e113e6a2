package board_test

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/paging/rota"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/web"
	"github.com/vigil-health/vigil/internal/web/api"
	"github.com/vigil-health/vigil/internal/web/board"
	"github.com/vigil-health/vigil/internal/web/me"
	"github.com/vigil-health/vigil/internal/web/signin"
)

// site is a hospital whose board is served over HTTP, with real sessions. Its watcher looks only when told to.
type site struct {
	*scoringtest.Hospital
	t     testing.TB
	board *board.Board
	url   string
	// link carries the watcher's connection.
	link *testenv.Link
}

func newBoard(pages, watch *postgres.DB, rules *policies.Live) *board.Board {
	sessions := signin.Sessions{DB: pages, Idle: time.Hour}
	b := &board.Board{Router: web.NewRouter(pages, "test"), DB: pages, Watch: watch, Policy: rules, Sessions: sessions, Demo: true}
	b.Router.Session = sessions.Principal
	b.Router.Policy = rules
	b.Me = me.Service{DB: pages, Pager: &pager.Pager{DB: pages}}
	b.Me.Register(b.Router)
	b.Register()
	api.Register(b.Router, pages, rules)
	return b
}

func openSite(t testing.TB) *site {
	s := &site{Hospital: scoringtest.Open(t), t: t}
	// Just past a whole minute, so that no age changes during a test.
	s.Start = postgres.Now().Add(-15*time.Minute - time.Second)
	s.link = testenv.NewLink(t, s.DB.Config().ConnString())
	watch, err := postgres.Open(s.link.Address, "test", 1, postgres.ByKey...)
	require.NoError(t, err)
	t.Cleanup(watch.Close)
	s.board = newBoard(s.DB, watch, s.Policy)
	server := httptest.NewServer(s.board.Router)
	t.Cleanup(server.Close)
	t.Cleanup(server.CloseClientConnections)
	s.url = server.URL
	return s
}

// session is its cookie.
type session string

func (s *site) signIn(name string, role auth.Role) session {
	answer := httptest.NewRecorder()
	request := httptest.NewRequestWithContext(s.t.Context(), http.MethodPost, "/", http.NoBody)
	require.NoError(s.t, signin.Sessions{DB: s.DB, Idle: time.Hour}.Start(answer, request, staff(name, role), signin.Origin{}))
	cookie, _, _ := strings.Cut(answer.Header().Get("Set-Cookie"), ";")
	return session(cookie)
}

func (s *site) request(as session, path string) *http.Request {
	request, err := http.NewRequestWithContext(s.t.Context(), http.MethodGet, s.url+path, http.NoBody)
	require.NoError(s.t, err)
	request.Header.Set("Cookie", string(as))
	return request
}

// get leaves it to Go's client to ask for gzip, and to check it.
func (s *site) get(as session, path string) (status int, body string) {
	response, err := http.DefaultClient.Do(s.request(as, path))
	require.NoError(s.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(s.t, err)
	return response.StatusCode, string(text)
}

var (
	rowPattern     = regexp.MustCompile(`(?s)<tr class=.*?</tr>`)
	stayPattern    = regexp.MustCompile(`data-stay="(.*?)"`)
	versionPattern = regexp.MustCompile(`data-version="(.*?)"`)
)

func (s *site) rowsAt(as session, path string) []string {
	status, page := s.get(as, path)
	require.Equal(s.t, http.StatusOK, status, page)
	return rowPattern.FindAllString(page, -1)
}

// screen follows a stream as the board's script does.
type screen struct {
	t        testing.TB
	events   *bufio.Reader
	version  string
	overview string
	rows     []string
}

type message struct {
	Version, Overview string
	Rows              []struct {
		Place int
		HTML  string
	}
	Gone  []string
	Whole bool
}

func (s *site) connect(as session, query string) *screen {
	response, err := (&http.Client{Timeout: testenv.Timeout}).Do(s.request(as, "/live?"+query))
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = response.Body.Close() })
	require.Equal(s.t, http.StatusOK, response.StatusCode)
	require.True(s.t, response.Uncompressed, "the stream is not compressed")
	return &screen{t: s.t, events: bufio.NewReader(response.Body)}
}

// watch connects, and takes in the whole board.
func (s *site) watch(as session, query string) *screen {
	opened := s.connect(as, query)
	opened.next()
	return opened
}

// look has the watcher look, and gives what a screen is then sent.
func (s *site) look(on *screen) []message {
	s.board.Look(s.t.Context())
	return on.next()
}

// next applies the updates before the next beat, and returns them.
func (s *screen) next() (updates []message) {
	updates, err := s.tryNext()
	require.NoError(s.t, err)
	return updates
}

func (s *screen) tryNext() (updates []message, err error) {
	for {
		line, err := s.events.ReadString('\n')
		if err != nil {
			return updates, err
		}
		data, isData := strings.CutPrefix(line, "data: ")
		if !isData {
			continue
		}
		var update message
		require.NoError(s.t, json.Unmarshal([]byte(data), &update))
		if update.Version == "" {
			return updates, nil
		}
		s.apply(update)
		updates = append(updates, update)
	}
}

func stayOf(row string) string { return stayPattern.FindStringSubmatch(row)[1] }

func (s *screen) apply(update message) {
	s.version = update.Version
	if update.Overview != "" {
		s.overview = update.Overview
	}
	named := slices.Clone(update.Gone)
	for _, row := range update.Rows {
		named = append(named, stayOf(row.HTML))
	}
	s.rows = slices.DeleteFunc(s.rows, func(row string) bool { return update.Whole || slices.Contains(named, stayOf(row)) })
	for _, row := range update.Rows {
		s.rows = slices.Insert(s.rows, row.Place, row.HTML)
	}
}

func (s *screen) text() string { return s.overview + strings.Join(s.rows, "") }

// staff has a sign-in whose name is theirs alone.
func staff(name string, role auth.Role) auth.Principal {
	return auth.Principal{Name: name, Role: role, Identity: auth.IdentityAtProvider("https://id.example.org", name), Username: name}
}

var dutyDoctorByUsername = map[escalation.Role]rota.Contact{"duty doctor": {Name: "dd12"}}
