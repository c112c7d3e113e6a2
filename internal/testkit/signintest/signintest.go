// Package signintest is an OpenID Connect provider for tests, which signs in whoever it is told to.
package signintest

import (
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"
)

// The one client that it knows.
const (
	ClientID     = "vigil"
	ClientSecret = "test-secret"
)

const sessionCookie = "provider_session"

// Habits are the ways in which real providers differ.
type Habits struct {
	// IgnoresPrompt answers from a browser's session even when told to ask who is there.
	IgnoresPrompt bool
	OmitsAuthTime bool
	// EndsSessions publishes an end_session_endpoint.
	EndsSessions bool
	// ListsGroups publishes the scope groups, and RefusesGroups turns it down all the same.
	ListsGroups, RefusesGroups bool
	// ClockError is how far its clock is ahead.
	ClockError time.Duration
	// AccessToken is opaque if it is empty.
	AccessToken string
	// UserInfo is a JSON object. With ListsGroups, only a client that asked for that scope is given it.
	UserInfo string
}

// Provider serves discovery, keys, and the authorization code flow with PKCE. It keeps a session for each browser.
type Provider struct {
	URL string

	key      *rsa.PrivateKey
	stalled  sync.RWMutex
	mu       sync.Mutex
	habits   Habits
	claims   string
	scope    string
	sessions map[string]*session
	grants   map[string]grant
}

type session struct {
	id, claims string
	provedAt   time.Time
}

type grant struct {
	request url.Values
	session *session
}

// Start runs a provider until the test ends.
func Start(t testing.TB) *Provider {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	p := &Provider{key: key, sessions: map[string]*session{}, grants: map[string]grant{}}
	routes := http.NewServeMux()
	routes.Handle("GET /keys", &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: key.Public(), KeyID: "test", Algorithm: oidc.RS256}}})
	routes.HandleFunc("GET /.well-known/openid-configuration", p.describe)
	routes.HandleFunc("GET /auth", p.authorize)
	routes.HandleFunc("POST /token", p.exchange)
	routes.HandleFunc("GET /userinfo", p.userInfo)
	routes.HandleFunc("GET /logout", p.endSession)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.stalled.RLock()
		defer p.stalled.RUnlock()
		p.mu.Lock()
		defer p.mu.Unlock()
		routes.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	p.URL = server.URL
	return p
}

// Has sets its habits. A client remembers what is published, so set those before the first sign-in.
func (p *Provider) Has(habits Habits) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.habits = habits
}

// SignsIn sets the claims of whoever is next asked who they are, as the members of a JSON object.
func (p *Provider) SignsIn(claims string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.claims = claims
}

// AgeSessions makes it as if everyone had signed in that much earlier.
func (p *Provider) AgeSessions(by time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, open := range p.sessions {
		open.provedAt = open.provedAt.Add(-by)
	}
}

// Sessions counts those that are open.
func (p *Provider) Sessions() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.sessions)
}

// Stall leaves every request unanswered until resume is called.
func (p *Provider) Stall() (resume func()) {
	p.stalled.Lock()
	return sync.OnceFunc(p.stalled.Unlock)
}

// Token signs claims, given as the members of a JSON object, over those of a valid token.
func (p *Provider) Token(claims string) string {
	all := map[string]json.RawMessage{}
	valid := fmt.Sprintf(`"iss": %q, "aud": %q, "sub": "subject-1", "exp": %d`, p.URL, ClientID, time.Now().Add(time.Hour).Unix())
	if err := json.Unmarshal([]byte("{"+valid+","+claims+"}"), &all); err != nil {
		panic(err)
	}
	encoded, _ := json.Marshal(all)
	return oidctest.SignIDToken(p.key, "test", oidc.RS256, string(encoded))
}

func (p *Provider) now() time.Time { return time.Now().Add(p.habits.ClockError) }

func (p *Provider) describe(w http.ResponseWriter, _ *http.Request) {
	published := map[string]any{
		"issuer": p.URL, "authorization_endpoint": p.URL + "/auth", "token_endpoint": p.URL + "/token",
		"jwks_uri": p.URL + "/keys", "userinfo_endpoint": p.URL + "/userinfo",
	}
	if p.habits.EndsSessions {
		published["end_session_endpoint"] = p.URL + "/logout"
	}
	if p.habits.ListsGroups {
		published["scopes_supported"] = []string{"openid", "groups"}
	}
	_ = json.NewEncoder(w).Encode(published)
}

func (p *Provider) sessionOf(r *http.Request) *session {
	cookie, err := r.Cookie(sessionCookie)
	if err != nil {
		return nil
	}
	return p.sessions[cookie.Value]
}

func (p *Provider) authorize(w http.ResponseWriter, r *http.Request) {
	request := r.URL.Query()
	sendBack := func(name, value string) {
		target := request.Get("redirect_uri") + "?" + url.Values{name: {value}, "state": {request.Get("state")}}.Encode()
		http.Redirect(w, r, target, http.StatusFound) //nolint:gosec // Only tests reach it.
	}
	p.scope = request.Get("scope")
	if p.habits.RefusesGroups && strings.Contains(p.scope, "groups") {
		sendBack("error", "invalid_scope")
		return
	}
	current := p.sessionOf(r)
	asksAgain := request.Get("prompt") == "login" && !p.habits.IgnoresPrompt
	if current == nil || asksAgain {
		current = &session{id: rand.Text(), claims: p.claims, provedAt: p.now()}
		p.sessions[current.id] = current
		http.SetCookie(w, &http.Cookie{Name: sessionCookie, Value: current.id}) //nolint:gosec // Only tests reach it.
	}
	code := rand.Text()
	p.grants[code] = grant{request: request, session: current}
	sendBack("code", code)
}

func (p *Provider) exchange(w http.ResponseWriter, r *http.Request) {
	granted := p.grants[r.FormValue("code")]
	delete(p.grants, r.FormValue("code"))
	_, secret, _ := r.BasicAuth()
	if secret != ClientSecret || granted.request.Get("code_challenge") != oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) {
		http.Error(w, "invalid_grant", http.StatusBadRequest)
		return
	}
	claims := fmt.Sprintf(`"nonce": %q, "sid": %q, "iat": %d`, granted.request.Get("nonce"), granted.session.id, p.now().Unix())
	if !p.habits.OmitsAuthTime {
		claims += fmt.Sprintf(`, "auth_time": %d`, granted.session.provedAt.Unix())
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(map[string]string{
		"access_token": cmp.Or(p.habits.AccessToken, "opaque"), "token_type": "Bearer", "id_token": p.Token(claims + ", " + granted.session.claims),
	})
}

func (p *Provider) userInfo(w http.ResponseWriter, _ *http.Request) {
	isWithheld := p.habits.ListsGroups && !strings.Contains(p.scope, "groups")
	if p.habits.UserInfo == "" || isWithheld {
		fmt.Fprint(w, `{"sub": "subject-1"}`)
		return
	}
	fmt.Fprint(w, p.habits.UserInfo)
}

func (p *Provider) endSession(w http.ResponseWriter, r *http.Request) {
	current := p.sessionOf(r)
	if current == nil || r.FormValue("id_token_hint") == "" {
		http.Error(w, "no session, or no id_token_hint", http.StatusBadRequest)
		return
	}
	delete(p.sessions, current.id)
	http.Redirect(w, r, r.FormValue("post_logout_redirect_uri"), http.StatusFound) //nolint:gosec // Only tests reach it.
}
