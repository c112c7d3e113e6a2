package scenarios_test

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/testkit/signintest"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
)

// visitor follows redirects and keeps cookies, as a browser does.
type visitor struct {
	t      *testing.T
	url    string
	client *http.Client
}

func (v visitor) visit(route string, headers ...string) (status int, path, body string) {
	v.t.Helper()
	method, target, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(v.t.Context(), method, v.url+target, http.NoBody)
	require.NoError(v.t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := v.client.Do(request)
	require.NoError(v.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(v.t, err)
	if strings.HasPrefix(response.Header.Get("Content-Type"), "text/html") {
		assert.Contains(v.t, response.Header.Get("Content-Security-Policy"), "default-src 'none'")
	}
	return response.StatusCode, strings.TrimPrefix(response.Request.URL.String(), v.url), string(text)
}

func TestSignInSessionsAndProviderTokens(t *testing.T) {
	t.Parallel()
	provider := signintest.Start(t)
	ward := wardtest.Start(t, withProvider(provider), wardtest.With(wardtest.Settings{
		"ROLES": "api", "OIDC_ROLES_CLAIM": "realm.groups", "OIDC_ROLES": "ward-staff=nurse;it=operator",
	}))
	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	v := visitor{t, ward.URL, &http.Client{Jar: jar}}
	expect := func(wantStatus int, wantPath, route string, headers ...string) {
		t.Helper()
		status, path, body := v.visit(route, headers...)
		assert.Equal(t, wantStatus, status, "%s: %s", route, body)
		assert.True(t, strings.HasPrefix(path, wantPath), "%s led to %s", route, path)
	}
	const nurse = `"email": "nurse@example.org", "realm": {"groups": ["ward-staff"]}`

	expect(http.StatusOK, "/sign-in?next=%2Frota", "GET /rota")
	expect(http.StatusNotFound, "/", "POST /sign-in/demo/admin")
	expect(http.StatusForbidden, "/sign-in/callback", "GET /sign-in/callback?code=stolen&state=guessed")
	for _, claims := range []string{`"realm": {"groups": ["admin"]}`, nurse + `, "nonce": "another"`, nurse + `, "aud": "another"`} {
		provider.SignsIn(claims)
		expect(http.StatusForbidden, "/sign-in/callback", "GET /sign-in/provider")
	}
	provider.SignsIn(nurse)
	expect(http.StatusOK, "/", "GET /sign-in/provider?next=//elsewhere.invalid")
	expect(http.StatusOK, "/rota", "GET /sign-in/provider?next=/rota")
	expect(http.StatusOK, "/api", "GET /api/v1/encounters")
	expect(http.StatusForbidden, "/operations", "GET /operations")
	expect(http.StatusForbidden, "/api", "POST /api/v1/encounters", "Sec-Fetch-Site", "cross-site")
	expect(http.StatusForbidden, "/sign-out", "POST /sign-out", "Origin", "https://elsewhere.invalid")

	ageSession := func(by string) {
		_, err := ward.DB.Exec(t.Context(), "UPDATE sessions SET idle_until = idle_until - $1::text::interval", by)
		require.NoError(t, err)
	}
	ageSession("20 minutes")
	expect(http.StatusOK, "/rota", "GET /rota")
	ageSession("20 minutes")
	expect(http.StatusOK, "/rota", "GET /rota", "X-Vigil-Background", "1")
	ageSession("20 minutes")
	expect(http.StatusOK, "/sign-in", "GET /rota")
	expect(http.StatusOK, "/rota", "GET /sign-in/provider?next=/rota")
	expect(http.StatusOK, "/sign-in", "POST /sign-out")
	assert.Zero(t, ward.Count("SELECT count(*) FROM sessions"))

	for claims, status := range map[string]int{
		nurse: http.StatusOK, `"realm": {"groups": ["it"]}`: http.StatusForbidden,
		nurse + `, "exp": 1`: http.StatusUnauthorized, nurse + `, "aud": "another"`: http.StatusUnauthorized,
	} {
		expect(status, "/api", "GET /api/v1/encounters", "Authorization", "Bearer "+provider.Token(claims))
	}
	expect(http.StatusUnauthorized, "/api", "GET /api/v1/encounters", "Authorization", "Bearer "+signintest.Start(t).Token(nurse+`, "iss": "`+provider.URL+`"`))
}
