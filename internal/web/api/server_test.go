package api_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/web"
	"github.com/vigil-health/vigil/internal/web/api"
	"github.com/vigil-health/vigil/internal/web/signin"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// server is the API alone on Postgres. Requests are literal JSON, so that a renamed field fails a test.
type server struct {
	t      *testing.T
	db     *postgres.DB
	router *web.Router
	tokens map[auth.Role]auth.Token
}

func serve(t *testing.T) *server {
	t.Parallel()
	return serveAlone(t)
}

// serveAlone is for a test that measures the whole process.
func serveAlone(t *testing.T) *server {
	s := &server{t: t, db: testenv.Database(t), tokens: map[auth.Role]auth.Token{}}
	s.router = web.NewRouter(s.db, "test")
	s.router.Policy = policies.NewLive(policy.Default())
	api.Register(s.router, s.router.DB, s.router.Policy)
	for _, role := range auth.Roles {
		s.tokens[role] = auth.NewToken()
		require.NoError(t, signin.AddUser(t.Context(), s.db, auth.Vigil, auth.Principal{Name: "test " + string(role), Role: role}, s.tokens[role]))
	}
	return s
}

func (s *server) send(role auth.Role, route, body string, headers ...string) *httptest.ResponseRecorder {
	method, path, _ := strings.Cut(route, " ")
	request := httptest.NewRequestWithContext(s.t.Context(), method, web.Prefix+path, strings.NewReader(body))
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Authorization", "Bearer "+string(s.tokens[role]))
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response := httptest.NewRecorder()
	s.router.ServeHTTP(response, request)
	return response
}

// object is a JSON reply, one level deep.
type object map[string]json.RawMessage

// text is a field as it was sent, without a string's quotes.
func (o object) text(field string) string { return strings.Trim(string(o[field]), `"`) }

// expect sends a request that must get a status.
func (s *server) expect(status int, role auth.Role, route, body string, headers ...string) (reply object) {
	s.t.Helper()
	response := s.send(role, route, body, headers...)
	require.Equal(s.t, status, response.Code, "%s %.200s: %s", route, body, response.Body)
	require.NoError(s.t, json.Unmarshal(response.Body.Bytes(), &reply))
	return reply
}

func (s *server) list(path string) (items []object) {
	s.t.Helper()
	require.NoError(s.t, json.Unmarshal(s.expect(http.StatusOK, auth.Admin, "GET "+path, "")["items"], &items))
	return items
}

// column is one field of each item of a list.
func (s *server) column(path, field string) (values []string) {
	s.t.Helper()
	for _, item := range s.list(path) {
		values = append(values, item.text(field))
	}
	return values
}

func admission(mrn string) string {
	return `{"patient": {"mrn": "` + mrn + `", "name": "Synthetic Testperson", "birth_date": "1958-03-14"}, "ward": "4B", "bed": "12"}`
}

// admit returns the new encounter's path.
func (s *server) admit(mrn string) string {
	s.t.Helper()
	return "/encounters/" + s.expect(http.StatusCreated, auth.Nurse, "POST /encounters", admission(mrn)).text("id")
}

func (s *server) count(table string) (count int) {
	s.t.Helper()
	require.NoError(s.t, s.db.QueryRow(s.t.Context(), "SELECT count(*) FROM "+table).Scan(&count))
	return count
}

func observations(each ...string) string {
	return `{"observations": [` + strings.Join(each, ",") + `]}`
}
