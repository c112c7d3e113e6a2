package scenarios_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/testkit/signintest"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
)

func TestTheLastPersonDoesNotStaySignedIn(t *testing.T) {
	t.Parallel()
	provider := signintest.Start(t)
	provider.Has(signintest.Habits{IgnoresPrompt: true, EndsSessions: true})
	ward := wardtest.Start(t, withProvider(provider), apiOnly)
	inUse := func(t *testing.T, name string) visitor {
		computer := newVisitor(t, ward.URL)
		provider.SignsIn(nurseNamed(name))
		computer.signIn()
		require.Equal(t, name, computer.who())
		provider.AgeSessions(time.Minute)
		return computer
	}

	for name, attempt := range map[string]func(visitor){
		"a stale sign-in": func(v visitor) { assert.Contains(v.t, v.signIn(), "Not signed in") },
		"a refused token": func(v visitor) { v.visit("POST /wall", "Authorization", "Bearer mistyped") },
		"an abandoned sign-in": func(v visitor) {
			stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
			begun, err := http.NewRequestWithContext(v.t.Context(), http.MethodGet, v.url+"/sign-in/provider", http.NoBody)
			require.NoError(v.t, err)
			response, err := (&http.Client{Jar: v.client.Jar, CheckRedirect: stay}).Do(begun)
			require.NoError(v.t, err)
			require.NoError(v.t, response.Body.Close())
		},
	} {
		t.Run("after "+name, func(t *testing.T) {
			computer := inUse(t, name)
			attempt(computer)
			assert.Empty(t, computer.who())
			assert.Zero(t, ward.Count("SELECT count(*) FROM sessions WHERE name = '"+name+"'"))
		})
	}

	t.Run("but a wall stays", func(t *testing.T) {
		wall := inUse(t, "maker")
		wall.visit("POST /wall")
		assert.Contains(t, wall.signIn(), "Not signed in")
		status, _, _ := wall.visit("GET /session")
		assert.Equal(t, http.StatusNoContent, status)
	})

	t.Run("but another site's link signs nobody out", func(t *testing.T) {
		computer := inUse(t, "linked")
		for _, route := range []string{"GET /sign-in/provider", "GET /sign-in/callback?state=guessed&error=no", "POST /sign-out"} {
			computer.visit(route, "Sec-Fetch-Site", "cross-site")
			assert.Equal(t, "linked", computer.who(), route)
		}
	})

	for lapse, want := range map[string]string{"idle_until = now()": "id_token_hint=", "idle_until = now(), ends_at = now()": "post_logout_redirect_uri="} {
		t.Run("at the provider, once "+lapse, func(t *testing.T) {
			computer := inUse(t, "idle")
			_, err := ward.DB.Exec(t.Context(), "UPDATE sessions SET "+lapse)
			require.NoError(t, err)
			inUse(t, "elsewhere") // which clears out old sessions
			_, _, page := computer.visit("POST /sign-out")
			assert.Contains(t, page, want)
		})
	}
}
