package signin

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"golang.org/x/sync/singleflight"

	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/problem"
)

const (
	providerTimeout = 10 * time.Second
	// A request with a bearer token holds a place that other senders need, so it waits less, and hardly at all after a failure.
	// The call that it began goes on, and serves the next.
	bearerPatience       = 3 * time.Second
	patienceAfterFailure = 100 * time.Millisecond
)

var providerClient = &http.Client{Timeout: providerTimeout}

var signatureAlgorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.ES256, jose.ES384, jose.ES512, jose.PS256, jose.PS384, jose.PS512, jose.EdDSA,
}

// Provider is the hospital's OpenID Connect provider. It is first reached when it is first needed.
type Provider struct {
	Issuer, ClientID, ClientSecret string
	// PublicURL is where browsers reach Vigil.
	PublicURL string
	// Audience is what a bearer token must have been issued for.
	Audience string
	Scopes   []string
	// RolesClaim names a claim that lists roles or groups; dots lead into nested objects. With none, the usual ones are tried.
	RolesClaim string
	// Roles translate that claim's values. With none, the values must be Vigil's own role names.
	Roles map[string]auth.Role
	// SitesClaim and WardsClaim name the claims that limit people. With neither, nobody is limited.
	SitesClaim, WardsClaim string
	// TrustsPrompt believes that a provider which gives no auth_time has asked who is there.
	TrustsPrompt bool

	discovering singleflight.Group
	discovered  atomic.Pointer[discovery]
	failedAt    atomic.Pointer[time.Time]
}

// discovery is what the provider publishes about itself.
type discovery struct {
	*oidc.Provider
	EndSessionURL string   `json:"end_session_endpoint"`
	Scopes        []string `json:"scopes_supported"`
}

func (p *Provider) discover(ctx context.Context) (*discovery, error) {
	if known := p.discovered.Load(); known != nil {
		return known, nil
	}
	fetched := p.discovering.DoChan("", func() (any, error) { return nil, p.fetchDiscovery(context.WithoutCancel(ctx)) })
	select {
	case <-ctx.Done():
		return nil, p.unreachable(ctx.Err())
	case result := <-fetched:
		if result.Err != nil {
			return nil, p.unreachable(result.Err)
		}
		return p.discovered.Load(), nil
	}
}

func (p *Provider) fetchDiscovery(ctx context.Context) error {
	provider, err := oidc.NewProvider(oidc.ClientContext(ctx, providerClient), p.Issuer)
	if err != nil {
		return err
	}
	found := &discovery{Provider: provider}
	if err := provider.Claims(found); err != nil {
		return err
	}
	p.discovered.Store(found)
	return nil
}

func (p *Provider) unreachable(cause error) error {
	slog.Warn("could not reach the identity provider", "error", cause)
	p.failedAt.Store(new(time.Now()))
	return problem.Unavailable("the identity provider cannot be reached")
}

// lacksKeys tells a token that could not be checked from one that is wrong. The library says so in words alone.
func lacksKeys(err error) bool {
	return err != nil && strings.HasPrefix(err.Error(), "failed to verify signature: fetching keys")
}

// Principal is who a bearer token of the provider's speaks for.
func (p *Provider) Principal(ctx context.Context, token string) (auth.Principal, error) {
	_, claims, err := p.verifyBearer(ctx, token)
	if err != nil {
		return auth.Principal{}, err
	}
	return p.personOf([]source{{name: "the token", claims: claims}})
}

func (p *Provider) verifyBearer(ctx context.Context, token string) (*oidc.IDToken, claimSet, error) {
	if _, err := jwt.ParseSigned(token, signatureAlgorithms); err != nil {
		return nil, nil, problem.Unauthenticated("the token is not valid: it is neither one of Vigil's nor a signed JWT")
	}
	ctx, cancel := context.WithTimeout(ctx, p.patience())
	defer cancel()
	provider, err := p.discover(ctx)
	if err != nil {
		return nil, nil, err
	}
	verified, claims, err := provider.verify(ctx, token, &oidc.Config{ClientID: cmp.Or(p.Audience, p.ClientID)})
	switch {
	case lacksKeys(err):
		return nil, nil, p.unreachable(err)
	case err != nil:
		return nil, nil, problem.Unauthenticated("the token is not valid: %.200s", err.Error())
	case strings.HasPrefix(verified.Nonce, noncePrefix):
		return nil, nil, problem.Unauthenticated("the token is from a sign-in to the board, and is not for the API")
	default:
		return verified, claims, nil
	}
}

func (p *Provider) patience() time.Duration {
	failedAt := p.failedAt.Load()
	if failedAt != nil && time.Since(*failedAt) < providerTimeout {
		return patienceAfterFailure
	}
	return bearerPatience
}

func (d *discovery) verify(ctx context.Context, token string, checks *oidc.Config) (*oidc.IDToken, claimSet, error) {
	verified, err := d.Verifier(checks).Verify(ctx, token)
	if err != nil {
		return nil, nil, err
	}
	var claims claimSet
	err = verified.Claims(&claims)
	return verified, claims, err
}
