// Package signintest is an OpenID Connect provider for tests, which signs in whoever it is told to.
package signintest

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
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

// Provider serves discovery, keys, and the authorization code flow with PKCE.
type Provider struct {
	URL string

	key    *rsa.PrivateKey
	mu     sync.Mutex
	claims string
	grants map[string]url.Values
}

// Start runs a provider until the test ends.
func Start(t testing.TB) *Provider {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	p := &Provider{key: key, grants: map[string]url.Values{}}
	discovery := &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: key.Public(), KeyID: "test", Algorithm: oidc.RS256}}}
	routes := http.NewServeMux()
	routes.Handle("/", discovery)
	routes.HandleFunc("GET /auth", p.authorize)
	routes.HandleFunc("POST /token", p.exchange)
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	p.URL = server.URL
	discovery.SetIssuer(p.URL)
	return p
}

// SignsIn sets the claims of the next sign-ins, as the members of a JSON object.
func (p *Provider) SignsIn(claims string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.claims = claims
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

func (p *Provider) authorize(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	code := rand.Text()
	request := r.URL.Query()
	p.grants[code] = request
	target := request.Get("redirect_uri") + "?" + url.Values{"code": {code}, "state": {request.Get("state")}}.Encode()
	http.Redirect(w, r, target, http.StatusFound) //nolint:gosec // Only tests reach it.
}

func (p *Provider) exchange(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	grant := p.grants[r.FormValue("code")]
	delete(p.grants, r.FormValue("code"))
	if _, secret, _ := r.BasicAuth(); secret != ClientSecret ||
		grant.Get("code_challenge") != oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) {
		http.Error(w, "invalid_grant", http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	identity := p.Token(fmt.Sprintf(`"nonce": %q, %s`, grant.Get("nonce"), p.claims))
	_ = json.NewEncoder(w).Encode(map[string]string{"access_token": "opaque", "token_type": "Bearer", "id_token": identity})
}
