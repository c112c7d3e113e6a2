package app_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/alecthomas/kong"
	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/cmd/vigil/internal/app"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/testkit/signintest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/web/signin"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// access lists every route under those who may use it, besides the admin. A path with no slash before it is under /api/v1.
var access = map[string]string{
	"anyone": `GET /static/{file}; GET /sign-in; GET /sign-in/provider; GET /sign-in/callback; POST /sign-out/provider; GET /fhir/metadata; /api/v1/;
		GET /answer/{id}/{signature}; POST /answer/{id}/{signature}; POST /channels/{name}; POST /channels/{name}/{rest...}`,
	"no other": `POST facilities; PUT facilities/{id}; PUT policy; GET emergency-access; POST emergency-access/{id}/review; GET /emergency/review;
		POST patients/{id}/erase; GET erasures`,
	"integration": `GET /fhir/Subscription; POST /fhir/Subscription; GET /fhir/Subscription/{id}; PUT /fhir/Subscription/{id}; DELETE /fhir/Subscription/{id}`,
	"physician":   `POST encounters/{id}/discharge-summary/sign; PUT encounters/{id}/discharge-summary/notes`,
	"physician nurse integration": `POST patients; GET patients; GET patients/{id}; PATCH patients/{id};
		POST encounters; GET encounters; GET encounters/{id}; POST encounters/{id}/transfer; POST encounters/{id}/discharge;
		POST encounters/{id}/cancel-discharge; POST encounters/{id}/cancel-admission; GET encounters/{id}/settings;
		POST encounters/{id}/held-results; POST observations/{id}/amend; POST observations/{id}/withdraw;
		GET encounters/{id}/rules; GET encounters/{id}/scores; GET encounters/{id}/scores/{name}; GET alerts; GET /fhir/;
		GET encounters/{id}/sepsis-bundles; GET sepsis-bundles/{id}; PUT sepsis-bundles/{id}/elements/{name};
		GET bundle-kinds; GET encounters/{id}/bundles; GET bundles/{id}; PUT bundles/{id}/elements/{name}`,
	// An integration may change the settings only to record a pregnancy, which this test does not send.
	"physician nurse": `PATCH encounters/{id}/settings; GET encounters/{id}/observations; GET encounters/{id}/held-results;
		POST encounters/{id}/concerns; GET encounters/{id}/timeline; POST episodes/{id}/escalate;
		POST encounters/{id}/sepsis-bundles; POST sepsis-bundles/{id}/rule-out; POST encounters/{id}/bundles; POST bundles/{id}/cancel;
		GET encounters/{id}/discharge-summary; GET encounters/{id}/discharge-summary/html; GET encounters/{id}/discharge-summary/fhir;
		GET discharge-summaries/unsigned; GET search; POST rota/shifts; DELETE rota/shifts/{id}; POST rota/overrides; DELETE rota/overrides/{id};
		POST rota/import; PUT rota/shifts/{id}; PUT rota/overrides/{id}; PUT people/{id}; POST people/{id}/merge; POST people/{id}/unlink;
		GET reports/{id}/entries; GET reports/{id}/files/{name}; GET /{$}; GET /mine; GET /admit; GET /search; GET /unsigned; POST /wall;
		GET emergency-access/patients; POST encounters/{id}/emergency-access; GET /emergency; GET /answer/{id}/{signature}/chart;
		GET /stays/{id}; GET /stays/{id}/observe; GET /stays/{id}/readings; GET /stays/{id}/result; GET /stays/{id}/summary/{version};
		POST pages/{id}/responses; POST encounters/{id}/responses; GET encounters/{id}/responses; POST encounters/{id}/responses/{response}/withdraw;
		GET /stays/{id}/respond; GET handover; GET /handover`,
	"physician nurse downtime":                    `GET downtime-sheets; GET downtime-sheet`,
	"physician nurse integration device":          `POST encounters/{id}/observations; POST /fhir; POST /fhir/; PUT /fhir/; DELETE /fhir/`,
	"physician nurse operator integration":        `GET policy; GET policy/versions; GET policy/versions/{version}; GET wards`,
	"physician nurse operator integration device": `GET measures`,
	"physician nurse display":                     `GET /wall; GET /live`,
	"physician nurse operator": `POST alerts/{id}/acknowledge; POST alerts/{id}/snooze; POST alerts/{id}/resolve;
		GET /me; GET me; PUT me; POST me/devices; DELETE me/devices/{id}; POST me/test-page;
		GET pages; GET pages/{id}; POST pages/{id}/acknowledge; POST pages/{id}/decline; GET episodes/{id};
		GET rota/week; GET rota/coming-gaps; GET people;
		GET rota/on-call; GET rota/shifts; GET rota/overrides; GET rota/gaps; GET analytics/wards; GET inbound-messages/{id};
		GET facilities; GET facilities/{id}; GET facilities/{id}/acquisition-log; POST reports; GET reports; GET reports/{id};
		GET /reports; GET /reports/{id}; GET /rota; GET /analytics; GET /policy; GET /messages/{id}`,
	"physician nurse operator display": `POST /sign-out; GET /session`,
	"operator": `GET audit; GET facilities/{id}/audit; GET dead-letters; GET dead-letters/summary; GET dead-letters/{id}; POST dead-letters/{id}/corrections;
		POST dead-letters/{id}/retry; POST dead-letters/{id}/discard; POST dead-letters/retry; POST dead-letters/discard;
		GET inbound-messages; POST inbound-messages/{id}/run; GET senders; PUT senders; GET codes; PUT codes;
		DELETE codes; POST codes/preview; POST codes/preview-removal; GET codes/changes; GET unlisted-treatment-codes; GET /operations/mappings;
		GET held-messages; GET held-messages/summary; POST held-messages/dismiss;
		GET /operations; GET /operations/cases; GET /operations/cases/{id}; GET /operations/feeds; GET /operations/audit`,
}

// openAPI wires the api role, and runs none of its background work.
func openAPI(t testing.TB, flags ...string) *app.App {
	var settings app.Settings
	_, err := kong.Must(&settings).Parse(append(flags, "--roles=api", "--postgres="+testenv.DatabaseURL(t)))
	require.NoError(t, err)
	vigil, err := app.New(settings, "test")
	require.NoError(t, err)
	t.Cleanup(vigil.Close)
	return vigil
}

func tokenFor(t testing.TB, vigil *app.App, role auth.Role) string {
	token := auth.NewToken()
	require.NoError(t, signin.AddUser(t.Context(), vigil.Router.DB, auth.Vigil, auth.Principal{Name: string(role), Role: role}, token))
	return "Bearer " + string(token)
}

// leaver is a client that hangs up on the first flush, which ends a stream.
type leaver struct {
	*httptest.ResponseRecorder
	hangUp context.CancelFunc
}

func (l leaver) Flush() { l.hangUp() }

func TestEveryRouteWithEveryRoleAndWithNone(t *testing.T) {
	vigil := openAPI(t, "--oidc-issuer="+signintest.Start(t).URL, "--oidc-client-id=vigil", "--public-url=http://127.0.0.1", "--page-secret=secret", "--s3="+testenv.S3(t))
	allowed := map[string]string{}
	for roles, routes := range access {
		for route := range strings.SplitSeq(routes, ";") {
			allowed[regexp.MustCompile(` (\w)`).ReplaceAllString(strings.TrimSpace(route), " /api/v1/$1")] = roles
		}
	}
	tokens := map[auth.Role]string{}
	for _, role := range auth.Roles {
		tokens[role] = tokenFor(t, vigil, role)
	}
	for _, rule := range vigil.Router.Rules() {
		roles, listed := allowed[rule.Pattern]
		delete(allowed, rule.Pattern)
		if !assert.True(t, listed, "%s has no rule in this test's table", rule.Pattern) || !assert.Equal(t, roles == "anyone", rule.Public, rule.Pattern) || rule.Public {
			continue
		}
		method, path, _ := strings.Cut(strings.Replace(rule.Pattern, "{$}", "", 1), " ")
		path = regexp.MustCompile(`\{\w+\}`).ReplaceAllString(path, uuid.NewString())
		for _, role := range append([]auth.Role{"", auth.Display}, auth.Roles...) {
			ctx, hangUp := context.WithCancel(t.Context())
			request := httptest.NewRequestWithContext(ctx, method, path, strings.NewReader("{}"))
			answer := httptest.NewRecorder()
			if request.Header.Set("Authorization", tokens[role]); role == auth.Display {
				started := httptest.NewRecorder()
				require.NoError(t, signin.Sessions{DB: vigil.Router.DB, Idle: time.Hour}.Start(started, request, auth.Principal{Name: "a wall", Role: role}, signin.Origin{}))
				request.Header.Set("Cookie", strings.Split(started.Header().Get("Set-Cookie"), ";")[0])
			}
			vigil.Router.ServeHTTP(leaver{answer, hangUp}, request)
			hangUp()
			unknown := answer.Code == http.StatusUnauthorized || strings.HasPrefix(answer.Header().Get("Location"), "/sign-in?next=")
			assert.Equal(t, role == "", unknown, "%s as %q: %d", rule.Pattern, role, answer.Code)
			forbidden := role != "" && role != auth.Admin && !strings.Contains(roles, string(role))
			assert.Equal(t, forbidden, answer.Code == http.StatusForbidden, "%s as %q: %d", rule.Pattern, role, answer.Code)
			assert.NotEqual(t, http.StatusInternalServerError, answer.Code, "%s as %q", rule.Pattern, role)
		}
	}
	assert.Empty(t, allowed, "routes that no longer exist")
}
