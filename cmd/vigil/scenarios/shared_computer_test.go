package scenarios_test

import (
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/testkit/browsertest"
	"github.com/vigil-health/vigil/internal/testkit/signintest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
)

var apiOnly = wardtest.With(wardtest.Settings{"ROLES": "api"})

func newVisitor(t *testing.T, address string) visitor {
	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	return visitor{t, address, &http.Client{Jar: jar}}
}

func nurseNamed(name string) string {
	return fmt.Sprintf(`"sub": %q, "preferred_username": %q, "roles": ["nurse"]`, name, name)
}

var signedInAs = regexp.MustCompile(`class="who"><span>(.*?)</span>`)

// who is empty if nobody is signed in.
func (v visitor) who() string {
	_, _, page := v.visit("GET /wall")
	found := signedInAs.FindStringSubmatch(page)
	if found == nil {
		return ""
	}
	return found[1]
}

// signIn is one click, and gives the page that it leads to.
func (v visitor) signIn() string {
	_, _, page := v.visit("GET /sign-in/provider")
	return html.UnescapeString(page)
}

func TestTheNextPersonMustProveWhoTheyAre(t *testing.T) {
	t.Parallel()
	provider := signintest.Start(t)
	ward := wardtest.Start(t, withProvider(provider), apiOnly)
	leavings := map[string]func(visitor){
		"sign-out":  func(v visitor) { v.visit("POST /sign-out") },
		"wall mode": func(v visitor) { v.visit("POST /wall") },
		"expiry": func(v visitor) {
			_, err := ward.DB.Exec(v.t.Context(), "UPDATE sessions SET idle_until = now() - interval '1 second'")
			require.NoError(v.t, err)
		},
	}
	for _, c := range []struct {
		habits  signintest.Habits
		refusal string
	}{
		{habits: signintest.Habits{}},
		{habits: signintest.Habits{ClockError: -10 * time.Minute}},
		{habits: signintest.Habits{OmitsAuthTime: true}},
		{habits: signintest.Habits{IgnoresPrompt: true}, refusal: "did not ask who you are"},
		{habits: signintest.Habits{IgnoresPrompt: true, ClockError: 10 * time.Minute}, refusal: "did not ask who you are"},
		{habits: signintest.Habits{IgnoresPrompt: true, OmitsAuthTime: true}, refusal: "--oidc-trust-prompt"},
	} {
		for leaving, leave := range leavings {
			t.Run(fmt.Sprintf("%s %+v", leaving, c.habits), func(t *testing.T) {
				provider.Has(c.habits)
				computer := newVisitor(t, ward.URL)
				provider.SignsIn(nurseNamed("first"))
				computer.signIn()
				require.Equal(t, "first", computer.who())
				provider.AgeSessions(30 * time.Second)
				leave(computer)

				provider.SignsIn(nurseNamed("second"))
				page := computer.signIn()
				if c.refusal == "" {
					assert.Equal(t, "second", computer.who())
					return
				}
				assert.NotEqual(t, "first", computer.who())
				assert.Contains(t, page, c.refusal)
			})
		}
	}

	t.Run("a provider that always asks, and does not say so", func(t *testing.T) {
		address := ward.FreeAddress()
		ward.For(t).Serve(wardtest.Settings{"LISTEN": address, "PUBLIC_URL": "http://" + address, "OIDC_TRUST_PROMPT": "true"})
		provider.Has(signintest.Habits{OmitsAuthTime: true})
		computer := newVisitor(t, "http://"+address)
		computer.signIn()
		computer.visit("POST /sign-out")
		computer.signIn()
		assert.Equal(t, "second", computer.who())
	})
}

func TestSigningOutInABrowser(t *testing.T) {
	t.Parallel()
	d := workstation{Browser: browsertest.Open(t), provider: signintest.Start(t)}
	d.provider.Has(signintest.Habits{IgnoresPrompt: true, EndsSessions: true})
	d.ward = wardtest.Start(t, withProvider(d.provider), apiOnly)
	bed := d.ward.Admit("4B-12")
	bedside := "/stays/" + bed.ID.String() + "/observe"
	const atSignIn = `location.pathname === "/sign-in"`

	d.signIn("Synthetic first nurse", auth.Nurse, bedside)
	d.leaveBy("Wards")
	d.Press("Sign out")
	d.Until(atSignIn)
	require.Zero(t, d.provider.Sessions())
	d.Until(`(setTimeout(() => history.go(-2)), true)`)
	d.Until(atSignIn + ` && location.search.includes("observe")`)

	// A form is not kept up to date, and must leave the screen all the same.
	d.signIn("Synthetic second nurse", auth.Nurse, bedside)
	d.provider.AgeSessions(time.Hour)
	_, err := d.ward.DB.Exec(t.Context(), "UPDATE sessions SET idle_until = now()")
	require.NoError(t, err)
	d.Until(atSignIn)
	d.Press("Sign in with")
	d.Sees("main", "did not ask who you are")
	d.Audit("signed-out")
	d.Press("Sign out of")
	d.Until(atSignIn)
	d.signIn("Synthetic third nurse", auth.Nurse, "/")
}

func TestRolesAreFoundWhereProvidersPutThem(t *testing.T) {
	t.Parallel()
	provider := signintest.Start(t)
	stranger := signintest.Start(t)
	ward := wardtest.Start(t, withProvider(provider), apiOnly)
	keycloak := func(claims string) signintest.Habits {
		return signintest.Habits{AccessToken: provider.Token(`"aud": "account", "azp": "vigil", ` + claims)}
	}
	const realmNurse = `"realm_access": {"roles": ["offline_access", "nurse"]}`
	for name, c := range map[string]struct {
		identity string
		habits   signintest.Habits
		role     auth.Role
		refusal  string
	}{
		"Entra's app role":        {identity: `, "roles": ["physician"]`, role: auth.Physician},
		"Entra's too many groups": {identity: `, "_claim_names": {"groups": "a"}, "_claim_sources": {"a": {}}`, refusal: "too many groups"},
		"Keycloak's realm role":   {habits: keycloak(realmNurse), role: auth.Nurse},
		"Keycloak's client role":  {habits: keycloak(realmNurse + `, "resource_access": {"vigil": {"roles": ["admin"]}}`), role: auth.Admin},
		"Okta's userinfo":         {habits: signintest.Habits{UserInfo: `{"sub": "subject-1", "groups": ["Everyone", "nurse"]}`}, role: auth.Nurse},
		"Okta's access token": {
			habits: signintest.Habits{AccessToken: provider.Token(`"aud": "api://default", "cid": "vigil", "sub": "a@example.org", "uid": "subject-1", "groups": ["nurse"]`)},
			role:   auth.Nurse,
		},
		"a scope that is refused":  {identity: `, "roles": ["nurse"]`, habits: signintest.Habits{RefusesGroups: true}, role: auth.Nurse},
		"a role is not raised":     {identity: `, "roles": ["nurse"], "groups": ["physician"]`, role: auth.Nurse},
		"the whole realm's admin":  {habits: keycloak(`"realm_access": {"roles": ["admin"]}`), refusal: `realm_access.roles is ["admin"]`},
		"another client's role":    {habits: keycloak(`"resource_access": {"pharmacy": {"roles": ["nurse"]}}`), refusal: "resource_access"},
		"another client's token":   {habits: keycloak(realmNurse + `, "azp": "pharmacy"`), refusal: "issued to another client"},
		"another person's token":   {habits: keycloak(realmNurse + `, "sub": "subject-2"`), refusal: "about someone else"},
		"an expired token":         {habits: keycloak(realmNurse + `, "exp": 1`), refusal: "cannot be verified"},
		"another person's info":    {habits: signintest.Habits{UserInfo: `{"sub": "subject-2", "groups": ["nurse"]}`}, refusal: "about someone else"},
		"another provider's token": {habits: signintest.Habits{AccessToken: stranger.Token(realmNurse + `, "iss": "` + provider.URL + `"`)}, refusal: "cannot be verified"},
	} {
		t.Run(name, func(t *testing.T) {
			c.habits.ListsGroups = true
			provider.Has(c.habits)
			provider.SignsIn(fmt.Sprintf(`"preferred_username": %q%s`, name, c.identity))
			page := newVisitor(t, ward.URL).signIn()
			var role auth.Role
			require.NoError(t, ward.DB.QueryRow(t.Context(), "SELECT coalesce(min(role), '') FROM sessions WHERE name = $1", name).Scan(&role))
			assert.Equal(t, c.role, role)
			assert.Contains(t, page, c.refusal)
		})
	}
}

// follow opens a wall's stream, and gives a function that waits for its end.
func (v visitor) follow() (awaitEnd func()) {
	request, err := http.NewRequestWithContext(v.t.Context(), http.MethodGet, v.url+"/live?board=wall", http.NoBody)
	require.NoError(v.t, err)
	patient := &http.Client{Jar: v.client.Jar, Timeout: 25 * time.Second}
	response, err := patient.Do(request) //nolint:bodyclose // awaitEnd closes it.
	require.NoError(v.t, err)
	require.Equal(v.t, http.StatusOK, response.StatusCode)
	return func() {
		defer response.Body.Close()
		_, err := io.Copy(io.Discard, response.Body)
		assert.NoError(v.t, err, "the stream goes on")
	}
}

func TestASessionEndsWithWhatItCameFrom(t *testing.T) {
	t.Parallel()
	provider := signintest.Start(t)
	provider.Has(signintest.Habits{EndsSessions: true})
	ward := wardtest.Start(t, withProvider(provider), apiOnly)
	wallByToken := func(token string) visitor {
		wall := newVisitor(t, ward.URL)
		wall.visit("POST /wall", "Authorization", "Bearer "+token)
		return wall
	}
	signedIn := func(claims string) visitor {
		computer := newVisitor(t, ward.URL)
		provider.SignsIn(claims)
		computer.signIn()
		return computer
	}
	wallBySignIn := func(claims string) visitor {
		wall := signedIn(claims)
		wall.visit("POST /wall")
		return wall
	}
	providerLogsOut := func(token string) int {
		form := url.Values{"logout_token": {token}}.Encode()
		return wardtest.Fetch(t, "POST", ward.URL+"/sign-out/provider", form, "Content-Type", "application/x-www-form-urlencoded").Status
	}
	const logout = `"jti": "1", "events": {"http://schemas.openid.net/event/backchannel-logout": {}}, `

	ending := map[string]visitor{
		"a revoked token":              wallByToken(string(ward.As(auth.Nurse).Token)),
		"a revoked name":               wallBySignIn(nurseNamed("leaver")),
		"a revoked name's own session": signedIn(nurseNamed("leaver")),
		"a person logged out":          wallBySignIn(nurseNamed("dismissed")),
		"a session logged out":         signedIn(nurseNamed("stayer") + `, "sid": "one"`),
	}
	lasting := map[string]visitor{
		"another token":   wallByToken(string(ward.As(auth.Physician).Token)),
		"another session": wallBySignIn(nurseNamed("stayer") + `, "sid": "two"`),
	}
	ending["an expired token"] = wallByToken(provider.Token(fmt.Sprintf(`%s, "exp": %d`, nurseNamed("brief"), time.Now().Unix()+8)))
	streams := []func(){ending["an expired token"].follow(), ending["a revoked token"].follow()}
	for name, v := range ending {
		require.True(t, v.who() != "" || name == "an expired token", name)
	}

	ward.Run("users", "revoke", "test nurse")
	assert.Zero(t, ward.Command("users", "revoke", "leaver").Wait())
	assert.Equal(t, http.StatusOK, providerLogsOut(provider.Token(logout+`"sub": "dismissed"`)))
	assert.Equal(t, http.StatusOK, providerLogsOut(provider.Token(logout+`"sub": "stayer", "sid": "one"`)))
	assert.Equal(t, http.StatusBadRequest, providerLogsOut(provider.Token(nurseNamed("stayer"))))
	for _, awaitEnd := range streams {
		awaitEnd()
	}
	for name, v := range ending {
		assert.Empty(t, v.who(), name)
	}
	for name, v := range lasting {
		assert.NotEmpty(t, v.who(), name)
	}

	// The address at which the provider signs someone out stays in the browser's history.
	_, _, page := signedIn(nurseNamed("stayer")).visit("POST /sign-out")
	hint := regexp.MustCompile(`id_token_hint=([\w.-]+)`).FindStringSubmatch(page)
	require.NotNil(t, hint, page)
	assert.Equal(t, http.StatusUnauthorized, ward.Send("", "GET /api/v1/encounters", "", "Authorization", "Bearer "+hint[1]).Status)
}

func TestSignInWhileAServerIsAway(t *testing.T) {
	t.Parallel()
	provider := signintest.Start(t)
	var postgres *testenv.Link
	ward := wardtest.Start(t, withProvider(provider), apiOnly, wardtest.Through("POSTGRES", &postgres))
	statusWith := func(token string) int {
		return ward.Send("", "GET /api/v1/encounters", "", "Authorization", "Bearer "+token).Status
	}
	token := provider.Token(nurseNamed("first"))
	unknownKeys := signintest.Start(t).Token(nurseNamed("first"))

	resume := provider.Stall()
	defer resume()
	assert.Equal(t, http.StatusUnauthorized, statusWith("mistyped"))
	assert.Equal(t, http.StatusServiceUnavailable, statusWith(token))
	assert.Equal(t, http.StatusOK, statusWith(string(ward.As(auth.Nurse).Token)))
	resume()
	testenv.Eventually(t, func() error { return testenv.Unless(statusWith(token) == http.StatusOK, "the token is refused") })

	computer := newVisitor(t, ward.URL)
	provider.SignsIn(nurseNamed("first"))
	computer.signIn()
	resume = provider.Stall()
	defer resume()
	assert.Equal(t, http.StatusServiceUnavailable, statusWith(unknownKeys))
	assert.Equal(t, http.StatusOK, statusWith(token))
	assert.Equal(t, "first", computer.who())

	postgres.Cut()
	computer.visit("POST /sign-out")
	postgres.Restore()
	testenv.Eventually(t, func() error { return testenv.Unless(statusWith(token) == http.StatusOK, "Postgres is away") })
	_, path, _ := computer.visit("GET /rota")
	assert.Contains(t, path, "/sign-in")
}
