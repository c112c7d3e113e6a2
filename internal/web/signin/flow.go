package signin

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/problem"
)

// CallbackPath is where the provider sends people back to, after signing them in or out.
const CallbackPath = "/sign-in/callback"

const (
	attemptCookie   = "vigil_sign_in"
	attemptLifetime = 10 * time.Minute
	// noncePrefix marks the ID tokens of sign-ins. Signing out leaves one in the browser's history, so the API must refuse them.
	noncePrefix = "vigil-board-"
	// A provider's times are in whole seconds.
	roundingError = 2 * time.Second
)

// ErrScopeRefused says that the provider publishes the scope for groups, but denies it to Vigil. Begin again without it.
var ErrScopeRefused = errors.New("the identity provider refused the scope " + groupsClaim)

// ErrNotBegun refuses an answer that belongs to no attempt, which any site could have linked to.
var ErrNotBegun = problem.Forbidden("this sign-in was not begun in this browser, or took too long; try again")

// Proof is what is known of whether the provider asked who was at the keyboard.
type Proof int

// The kinds of proof.
const (
	// Stale is an answer from a session that the browser already had at the provider, which may be anyone's.
	Stale Proof = iota
	// Unstated is an answer that does not say.
	Unstated
	Fresh
)

// SignIn is the provider's answer.
type SignIn struct {
	Person auth.Principal
	Origin Origin
	Proof  Proof
	// Next is where they were going.
	Next string
}

func (p *Provider) callbackURL() string { return strings.TrimRight(p.PublicURL, "/") + CallbackPath }

func (p *Provider) secure() bool { return strings.HasPrefix(p.PublicURL, "https:") }

func (p *Provider) client(provider *discovery) *oauth2.Config {
	return &oauth2.Config{
		ClientID: p.ClientID, ClientSecret: p.ClientSecret, Endpoint: provider.Endpoint(),
		RedirectURL: p.callbackURL(), Scopes: append([]string{oidc.ScopeOpenID}, p.Scopes...),
	}
}

// Begin gives the provider's page to send the browser to. A cookie ties the answer to this browser, and remembers where it was going.
// The provider is always told to ask who is there, since a ward's computers are shared.
func (p *Provider) Begin(w http.ResponseWriter, r *http.Request, next string, mayAddScope bool) (string, error) {
	provider, err := p.discover(r.Context())
	if err != nil {
		return "", err
	}
	state := rand.Text()
	nonce := noncePrefix + rand.Text()
	verifier := oauth2.GenerateVerifier()
	attempt := url.Values{"state": {state}, "nonce": {nonce}, "verifier": {verifier}, "next": {next}}
	attempt.Set("began", time.Now().UTC().Format(time.RFC3339Nano))
	client := p.client(provider)
	if mayAddScope && p.needsGroupsScope(provider) {
		client.Scopes = append(client.Scopes, groupsClaim)
		attempt.Set("added", groupsClaim)
	}
	setCookie(w, attemptCookie, attempt.Encode(), attemptLifetime, p.secure())
	return client.AuthCodeURL(state, oidc.Nonce(nonce), oauth2.S256ChallengeOption(verifier),
		oauth2.SetAuthURLParam("prompt", "login"), oauth2.SetAuthURLParam("max_age", "0")), nil
}

// needsGroupsScope is for providers such as Okta, which tell of groups only under a scope of that name.
func (p *Provider) needsGroupsScope(provider *discovery) bool {
	readsGroups := p.RolesClaim == "" || p.RolesClaim == groupsClaim
	return readsGroups && slices.Contains(provider.Scopes, groupsClaim) && !slices.Contains(p.Scopes, groupsClaim)
}

func (p *Provider) takeAttempt(w http.ResponseWriter, r *http.Request) url.Values {
	cookie, err := r.Cookie(attemptCookie)
	if err != nil {
		return nil
	}
	setCookie(w, attemptCookie, "", -time.Second, p.secure())
	attempt, _ := url.ParseQuery(cookie.Value) // a damaged cookie fails the check of its state
	return attempt
}

// Finish takes the provider's answer. A stale one names no person.
func (p *Provider) Finish(w http.ResponseWriter, r *http.Request) (SignIn, error) {
	attempt := p.takeAttempt(w, r)
	answer := r.URL.Query()
	result := SignIn{Next: attempt.Get("next")}
	switch {
	case attempt.Get("state") == "" || attempt.Get("state") != answer.Get("state"):
		return result, ErrNotBegun
	case answer.Get("error") == "invalid_scope" && attempt.Has("added"):
		return result, ErrScopeRefused
	case answer.Get("error") != "":
		return result, problem.Forbidden("the identity provider refused: %.100s", answer.Get("error"))
	}

	ctx, cancel := context.WithTimeout(oidc.ClientContext(r.Context(), providerClient), providerTimeout)
	defer cancel()
	provider, err := p.discover(ctx)
	if err != nil {
		return result, err
	}
	tokens, err := p.exchange(ctx, provider, answer.Get("code"), attempt.Get("verifier"))
	if err != nil {
		return result, err
	}
	signed, _ := tokens.Extra("id_token").(string)
	identity, claims, err := provider.verify(ctx, signed, &oidc.Config{ClientID: p.ClientID})
	if lacksKeys(err) {
		return result, p.unreachable(err)
	}
	if err != nil || identity.Nonce != attempt.Get("nonce") {
		slog.Warn("the identity provider's token is not valid for this sign-in", "error", err)
		return result, problem.Forbidden("the identity provider's answer is not valid for this sign-in")
	}
	result.Origin = Origin{subject: identity.Subject, providerSession: claims.text("sid"), idToken: signed}
	began, _ := time.Parse(time.RFC3339Nano, attempt.Get("began")) // with none, the attempt is as old as one can be
	result.Proof = p.proofOf(identity, claims, min(time.Since(began), attemptLifetime))
	if result.Proof == Stale {
		return result, nil
	}
	result.Person, err = p.findPerson(ctx, provider, claims, tokens)
	return result, err
}

func (p *Provider) exchange(ctx context.Context, provider *discovery, code, verifier string) (*oauth2.Token, error) {
	tokens, err := p.client(provider).Exchange(ctx, code, oauth2.VerifierOption(verifier))
	if err == nil {
		return tokens, nil
	}
	refusal, answered := errors.AsType[*oauth2.RetrieveError](err)
	if !answered || refusal.Response.StatusCode >= http.StatusInternalServerError {
		return nil, p.unreachable(err)
	}
	slog.Warn("the identity provider gave no token", "error", err)
	return nil, problem.Forbidden("the identity provider did not confirm the sign-in; try again")
}

// proofOf compares two spans, each by one clock, so it needs no allowance for a provider whose clock differs from Vigil's.
func (p *Provider) proofOf(identity *oidc.IDToken, claims claimSet, attemptAge time.Duration) Proof {
	var provedAt json.Number
	_ = json.Unmarshal(claims["auth_time"], &provedAt) // with none, it is no number
	seconds, err := provedAt.Float64()
	if err != nil && p.TrustsPrompt {
		return Fresh
	}
	if err != nil {
		return Unstated
	}
	issuedAt := identity.IssuedAt
	if issuedAt.IsZero() {
		issuedAt = time.Now()
	}
	if issuedAt.Sub(time.Unix(int64(seconds), 0)) > attemptAge+roundingError {
		return Stale
	}
	return Fresh
}

// SignOutURL is where the browser ends its session at the provider. It is empty if there is no such place, or no such session.
func (p *Provider) SignOutURL(ctx context.Context, origin Origin) string {
	if origin.idToken == "" && !origin.isUnknown {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, p.patience())
	defer cancel()
	provider, err := p.discover(ctx)
	if err != nil || provider.EndSessionURL == "" {
		return ""
	}
	address, err := url.Parse(provider.EndSessionURL)
	if err != nil {
		return ""
	}
	query := address.Query()
	query.Set("client_id", p.ClientID)
	if origin.idToken != "" {
		query.Set("id_token_hint", origin.idToken)
	}
	// Keycloak allows the redirect URI here with no further setting.
	query.Set("post_logout_redirect_uri", p.callbackURL())
	address.RawQuery = query.Encode()
	return address.String()
}

// LoggedOut checks a back-channel logout token, and says whose sessions it ends.
func (p *Provider) LoggedOut(ctx context.Context, token string) (Origin, error) {
	provider, err := p.discover(ctx)
	if err != nil {
		return Origin{}, err
	}
	logout, err := provider.Verifier(&oidc.Config{ClientID: p.ClientID}).VerifyLogout(ctx, token)
	if lacksKeys(err) {
		return Origin{}, p.unreachable(err)
	}
	if err != nil {
		return Origin{}, problem.Invalid("logout_token", "%.200s", err.Error())
	}
	return Origin{subject: logout.Subject, providerSession: logout.SessionID}, nil
}
