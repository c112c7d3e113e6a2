package app_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/web"
	"github.com/vigil-health/vigil/internal/web/signin"
)

// beyondLimits are the routes that may serve a patient on any ward, on purpose.
var beyondLimits = []string{
	"POST /api/v1/encounters/{id}/observations", "POST /api/v1/encounters/{id}/held-results", "POST /api/v1/encounters/{id}/concerns",
	"POST /api/v1/pages/{id}/acknowledge", "POST /api/v1/pages/{id}/decline", "POST /api/v1/pages/{id}/responses",
	"GET /api/v1/emergency-access/patients", "POST /api/v1/encounters/{id}/emergency-access", "GET /emergency",
	"GET /answer/{id}/{signature}/chart",
}

// limitedToken is an admin's, whom no route refuses for their role.
func (h *history) limitedToken(t testing.TB, name string, wards ...string) string {
	token := auth.NewToken()
	user := auth.Principal{Name: name, Role: auth.Admin, Limit: auth.NewLimit(nil, wards)}
	require.NoError(t, signin.AddUser(t.Context(), h.vigil.Router.DB, auth.Vigil, user, token))
	return "Bearer " + string(token)
}

func (h *history) send(t testing.TB, token, method, address string) *httptest.ResponseRecorder {
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	request := httptest.NewRequestWithContext(ctx, method, h.names.Replace(address), strings.NewReader("{}"))
	request.Header.Set("Authorization", token)
	answer := httptest.NewRecorder()
	h.vigil.Router.ServeHTTP(leaver{answer, hangUp}, request)
	return answer
}

func (h *history) texts(t testing.TB, query string) []string {
	rows, err := h.vigil.Router.DB.Query(t.Context(), query)
	require.NoError(t, err)
	texts, err := pgx.CollectRows(rows, pgx.RowTo[string])
	require.NoError(t, err)
	return texts
}

// addressOf fills a pattern with something that exists.
func addressOf(pattern string) (method, address string) {
	method, address, _ = strings.Cut(strings.Replace(pattern, "{$}", "", 1), " ")
	address = strings.NewReplacer(
		"encounters/{id}", "encounters/{stay}", "stays/{id}", "stays/{stay}", "reports/{id}", "reports/{stay}", "overrides/{id}", "overrides/{stay}",
		"patients/{id}", "patients/{patient}", "observations/{id}", "observations/{reading}", "shifts/{id}", "shifts/{stay}",
		"{id}", "{trouble}", "{name}", "news2", "{version}", "1",
	).Replace(address)
	return method, address
}

func TestALimitHoldsOnEveryRoute(t *testing.T) {
	h := openHistory(t, 60)
	every := h.texts(t, `
		INSERT INTO wards (key, name, feed_site, spellings, first_seen_at) SELECT DISTINCT ward, ward, '', ARRAY[ward], now() FROM encounters
		ON CONFLICT (key) DO UPDATE SET name = excluded.name RETURNING name`)
	identifiers := h.texts(t, "SELECT id::text FROM encounters UNION ALL SELECT id::text FROM patients UNION ALL SELECT 'SYNTHETIC-'")
	identifies := regexp.MustCompile(strings.Join(identifiers, "|"))
	// Some of the history's rota entries and reports have their stays' ids.
	namesSomeone := regexp.MustCompile(`SYNTHETIC-|Quillfeather`)
	nowhere := h.limitedToken(t, "nowhere", "No such ward")
	everywhere := h.limitedToken(t, "everywhere", every...)
	guards := map[string]web.Guard{}

	for _, rule := range h.vigil.Router.Rules() {
		guards[rule.Pattern] = rule.Guard
	}

	for _, route := range readRoutes {
		if slices.Contains(beyondLimits, route.pattern) {
			continue
		}
		for _, address := range route.requests("10") {
			// Pairs of filters would only take longer.
			if strings.Count(address, "&") > 1+strings.Count(route.address(), "?") {
				continue
			}
			unlimited := h.send(t, h.token, http.MethodGet, address)
			none := h.send(t, nowhere, http.MethodGet, address)
			assert.Contains(t, []int{http.StatusOK, http.StatusForbidden}, none.Code, address)
			if !strings.Contains(address, "/rota") {
				for _, shown := range identifies.FindAllString(none.Body.String(), -1) {
					assert.Contains(t, h.names.Replace(address), shown, "%s shows a patient", address)
				}
			}
			all := h.send(t, everywhere, http.MethodGet, address)
			mayBeRefused := guards[route.pattern] == web.Refused || needsAPatient.MatchString(address)
			if !mayBeRefused {
				assert.Equal(t, unlimited.Code, all.Code, address)
				assert.Subset(t, identifies.FindAllString(all.Body.String(), -1), identifies.FindAllString(unlimited.Body.String(), -1), address)
			}
		}
	}

	// Last, since some of these change the history.
	for _, rule := range h.vigil.Router.Rules() {
		if rule.Public || slices.Contains(beyondLimits, rule.Pattern) {
			continue
		}
		method, address := addressOf(rule.Pattern)
		answer := h.send(t, nowhere, method, address)
		assert.NotRegexp(t, namesSomeone, answer.Body.String(), rule.Pattern)
		isAboutOne := strings.Contains(rule.Pattern, "{id}") && !strings.Contains(rule.Pattern, "/shifts/") // the history has no shift
		isOwn := strings.Contains(rule.Pattern, "/me/")
		if rule.Guard == web.Refused || isAboutOne && !isOwn {
			assert.Equal(t, http.StatusForbidden, answer.Code, rule.Pattern)
		}
		if method != http.MethodGet && rule.Guard != web.Refused {
			assert.NotEqual(t, http.StatusForbidden, h.send(t, everywhere, method, address).Code, rule.Pattern)
		}
	}
}

// needsAPatient are the requests that someone with a limit must narrow.
var needsAPatient = regexp.MustCompile(`/audit|\?_lastUpdated`)

// BenchmarkLimits reads a year's history with no limit, with one ward of nine, and with a limit that covers nothing.
func BenchmarkLimits(b *testing.B) {
	h := openHistory(b, 365*24)
	tokens := [][2]string{{"none", h.token}, {"ICU", h.limitedToken(b, "ana", "ICU")}, {"nowhere", h.limitedToken(b, "ben", "No such ward")}}
	for _, address := range []string{"/api/v1/encounters/{long}", "/api/v1/encounters", "/api/v1/patients", "/api/v1/alerts", "/api/v1/pages", "/fhir/Patient", "/"} {
		for _, token := range tokens {
			b.Run(address+"/"+token[0], func(b *testing.B) {
				for b.Loop() {
					require.Less(b, h.send(b, token[1], http.MethodGet, address).Code, http.StatusInternalServerError)
				}
			})
		}
	}
}
