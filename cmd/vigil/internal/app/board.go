package app

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/vigil-health/vigil/internal/ops/health"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/reporting"
	"github.com/vigil-health/vigil/internal/web"
	"github.com/vigil-health/vigil/internal/web/board"
	"github.com/vigil-health/vigil/internal/web/me"
	"github.com/vigil-health/vigil/internal/web/reportapi"
	"github.com/vigil-health/vigil/internal/web/signin"
)

// SignInSettings say how people are known.
type SignInSettings struct {
	OIDCIssuer       string               `name:"oidc-issuer" placeholder:"URL" help:"The OpenID Connect provider. Without it nobody can sign in to the board."`
	OIDCClientID     string               `name:"oidc-client-id" help:"Vigil's client id there."`
	OIDCClientSecret string               `name:"oidc-client-secret" help:"Its secret, unless it is a public client."`
	OIDCAudience     string               `name:"oidc-audience" help:"The audience of bearer tokens for the API (default: the client id)."`
	OIDCScopes       []string             `name:"oidc-scopes" default:"profile,email" help:"Scopes to ask for, besides openid."`
	OIDCRolesClaim   string               `name:"oidc-roles-claim" help:"The claim that lists roles or groups; dots lead into objects (default: roles, then Keycloak's, then groups)."`
	OIDCRoles        map[string]auth.Role `name:"oidc-roles" placeholder:"VALUE=ROLE;..." help:"The role for each of that claim's values (default: they are Vigil's role names)."`
	OIDCSitesClaim   string               `name:"oidc-sites-claim" help:"The claim that lists the sites to which a person is limited; * is all of them."`
	OIDCWardsClaim   string               `name:"oidc-wards-claim" help:"The claim that lists their wards. With either set, clinical staff who have neither claim see no ward."`
	OIDCTrustPrompt  bool                 `name:"oidc-trust-prompt" help:"The provider sends no auth_time, but always asks who is signing in."`
	SessionIdle      time.Duration        `default:"30m" help:"How long a session outlasts its person's last action."`
	TemporalUI       string               `name:"temporal-ui" placeholder:"URL" help:"The Temporal Web UI, for links from cases."`
}

// lagFunc measures how far behind each consumer group is.
type lagFunc = func(context.Context) ([]health.GroupLag, error)

// newBoard is built last, because its operations page shows the health of all the rest.
func newBoard(e *env, router *web.Router, others part, lag lagFunc, reports *reporting.Pipeline) (part, error) {
	provider := newProvider(e)
	pages := &board.Board{
		Router: router, DB: e.pools.get(boardPool), Watch: e.pools.get(boardWatchPool), Policy: e.policy, Provider: provider, Demo: e.Development,
		Summaries: e.summaries(), Search: e.finder(), Analytics: e.pools.get(analyticsPool), Cases: e.cases(recoveryPool),
		Sessions:   signin.Sessions{DB: router.Credentials, Idle: e.SessionIdle, Secure: strings.HasPrefix(e.PublicURL, "https:"), Provider: provider},
		Operations: board.Operations{Health: others.checks.Run, Lag: lag},
	}
	pages.Me = me.Service{DB: router.DB, Pager: others.pager, Secure: pages.Sessions.Secure}
	if reports != nil {
		pages.Reports = &reportapi.Reader{Pipeline: reports}
	}
	if e.TemporalUI != "" {
		pages.Operations.Workflows = strings.TrimRight(e.TemporalUI, "/") + "/namespaces/" + url.PathEscape(e.TemporalNamespace) + "/workflows"
	}
	p := routes(func(router *web.Router) {
		pages.Register()
		pages.Me.Register(router)
		router.Session = pages.Sessions.Principal
		if provider != nil {
			router.ProviderToken = provider.Principal
		}
	})
	p.tasks = []task{background(API, pages.Run)}
	return p, e.checkSignIn()
}

// newProvider returns nil when there is no identity provider.
func newProvider(e *env) *signin.Provider {
	if e.OIDCIssuer == "" {
		return nil
	}
	return &signin.Provider{
		Issuer: e.OIDCIssuer, ClientID: e.OIDCClientID, ClientSecret: e.OIDCClientSecret, PublicURL: e.PublicURL,
		Audience: e.OIDCAudience, Scopes: e.OIDCScopes, RolesClaim: e.OIDCRolesClaim, Roles: e.OIDCRoles, TrustsPrompt: e.OIDCTrustPrompt,
		SitesClaim: e.OIDCSitesClaim, WardsClaim: e.OIDCWardsClaim,
	}
}

func (s Settings) checkSignIn() error {
	var mistakes []error
	if s.SessionIdle < time.Second {
		mistakes = append(mistakes, errors.New("--session-idle: must be at least 1s"))
	}
	if s.OIDCIssuer == "" {
		return errors.Join(mistakes...)
	}
	mistakes = append(mistakes,
		s.need(s.OIDCClientID != "", "oidc-client-id", API),
		s.need(s.PublicURL != "", "public-url, to which the identity provider sends people back", API),
	)
	for value, role := range s.OIDCRoles {
		if !slices.Contains(auth.Roles, role) {
			mistakes = append(mistakes, fmt.Errorf("--oidc-roles: %q is given the role %q; the roles are %v", value, role, auth.Roles))
		}
	}
	return errors.Join(mistakes...)
}
