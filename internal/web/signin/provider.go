package signin

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/problem"
)

// CallbackPath is where the provider sends people back to.
const CallbackPath = "/sign-in/callback"

const (
	attemptCookie   = "vigil_sign_in"
	attemptLifetime = 10 * time.Minute
)

var providerClient = &http.Client{Timeout: 10 * time.Second}

// Provider is the hospital's OpenID Connect provider. It is first reached when it is first needed.
type Provider struct {
	Issuer, ClientID, ClientSecret string
	// PublicURL is where browsers reach Vigil.
	PublicURL string
	// Audience is what a bearer token must have been issued for.
	Audience string
	Scopes   []string
	// RolesClaim names a claim that lists roles or groups; dots lead into nested objects.
	RolesClaim string
	// Roles translate that claim's values. With none, the values must be Vigil's own role names.
	Roles map[string]auth.Role

	discovered atomic.Pointer[oidc.Provider]
}

func (p *Provider) discover(ctx context.Context) (*oidc.Provider, error) {
	if known := p.discovered.Load(); known != nil {
		return known, nil
	}
	found, err := oidc.NewProvider(oidc.ClientContext(ctx, providerClient), p.Issuer)
	if err != nil {
		slog.Warn("could not reach the identity provider", "error", err)
		return nil, problem.Unavailable("the identity provider cannot be reached")
	}
	p.discovered.Store(found)
	return found, nil
}

func (p *Provider) client(provider *oidc.Provider) *oauth2.Config {
	return &oauth2.Config{
		ClientID: p.ClientID, ClientSecret: p.ClientSecret, Endpoint: provider.Endpoint(),
		RedirectURL: strings.TrimRight(p.PublicURL, "/") + CallbackPath, Scopes: append([]string{oidc.ScopeOpenID}, p.Scopes...),
	}
}

// Begin gives the provider's page to send the browser to. A cookie ties the answer to this browser, and remembers where it was going.
func (p *Provider) Begin(w http.ResponseWriter, r *http.Request, next string) (string, error) {
	provider, err := p.discover(r.Context())
	if err != nil {
		return "", err
	}
	state := rand.Text()
	nonce := rand.Text()
	verifier := oauth2.GenerateVerifier()
	attempt := url.Values{"state": {state}, "nonce": {nonce}, "verifier": {verifier}, "next": {next}}
	setCookie(w, attemptCookie, attempt.Encode(), attemptLifetime, p.secure())
	return p.client(provider).AuthCodeURL(state, oidc.Nonce(nonce), oauth2.S256ChallengeOption(verifier)), nil
}

func (p *Provider) secure() bool { return strings.HasPrefix(p.PublicURL, "https:") }

// Finish takes the provider's answer, and says who signed in and where they were going.
func (p *Provider) Finish(w http.ResponseWriter, r *http.Request) (person auth.Principal, next string, err error) {
	var attempt url.Values
	if cookie, err := r.Cookie(attemptCookie); err == nil {
		attempt, _ = url.ParseQuery(cookie.Value) // a damaged cookie fails the next check
	}
	setCookie(w, attemptCookie, "", -time.Second, p.secure())
	answer := r.URL.Query()
	if state := attempt.Get("state"); state == "" || state != answer.Get("state") {
		return person, "", problem.Forbidden("this sign-in was not begun in this browser, or took too long; try again")
	}
	if refusal := answer.Get("error"); refusal != "" {
		return person, "", problem.Forbidden("the identity provider refused: %.100s", refusal)
	}
	provider, err := p.discover(r.Context())
	if err != nil {
		return person, "", err
	}
	ctx := oidc.ClientContext(r.Context(), providerClient)
	tokens, err := p.client(provider).Exchange(ctx, answer.Get("code"), oauth2.VerifierOption(attempt.Get("verifier")))
	if err != nil {
		slog.Warn("the identity provider gave no token", "error", err)
		return person, "", problem.Forbidden("the identity provider did not confirm the sign-in; try again")
	}
	signed, _ := tokens.Extra("id_token").(string)
	identity, err := provider.Verifier(&oidc.Config{ClientID: p.ClientID}).Verify(ctx, signed)
	if err != nil || identity.Nonce != attempt.Get("nonce") {
		slog.Warn("the identity provider's token is not valid for this sign-in", "error", err)
		return person, "", problem.Forbidden("the identity provider's answer is not valid for this sign-in")
	}
	person, err = p.personOf(identity)
	return person, attempt.Get("next"), err
}

// Principal is who a bearer token of the provider's speaks for.
func (p *Provider) Principal(ctx context.Context, token string) (auth.Principal, error) {
	provider, err := p.discover(ctx)
	if err != nil {
		return auth.Principal{}, err
	}
	identity, err := provider.Verifier(&oidc.Config{ClientID: cmp.Or(p.Audience, p.ClientID)}).Verify(ctx, token)
	if err != nil {
		return auth.Principal{}, problem.Unauthenticated("the token is not valid: %.200s", err.Error())
	}
	return p.personOf(identity)
}

// personOf gives someone with several roles the first of them in auth.Roles.
func (p *Provider) personOf(identity *oidc.IDToken) (auth.Principal, error) {
	var claims claimSet
	if err := identity.Claims(&claims); err != nil {
		return auth.Principal{}, err
	}
	held := claims.values(p.RolesClaim)
	for _, role := range auth.Roles {
		if slices.ContainsFunc(held, func(value string) bool { return p.roleOf(value) == role }) {
			names := slices.Concat(claims.values("preferred_username"), claims.values("email"), []string{identity.Subject})
			return auth.Principal{Name: cmp.Or(names...), Role: role}, nil
		}
	}
	return auth.Principal{}, problem.Forbidden("the claim %q gives this account no role in Vigil", p.RolesClaim)
}

func (p *Provider) roleOf(claimed string) auth.Role {
	if len(p.Roles) == 0 {
		return auth.Role(claimed)
	}
	return p.Roles[claimed]
}

type claimSet map[string]json.RawMessage

// values reads a claim that is a string or a list of them. Its whole name is tried first, since some are URLs.
func (c claimSet) values(name string) []string {
	var one string
	var many []string
	var nested claimSet
	outer, inner, _ := strings.Cut(name, ".")
	switch {
	case json.Unmarshal(c[name], &many) == nil:
		return many
	case json.Unmarshal(c[name], &one) == nil:
		return []string{one}
	case json.Unmarshal(c[outer], &nested) == nil:
		return nested.values(inner)
	default:
		return nil
	}
}
