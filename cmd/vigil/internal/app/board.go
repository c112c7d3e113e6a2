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
	"github.com/vigil-health/vigil/internal/web/board"
	"github.com/vigil-health/vigil/internal/web/signin"
)

// SignInSettings say how people are known.
type SignInSettings struct {
	OIDCIssuer       string               `name:"oidc-issuer" placeholder:"URL" help:"The OpenID Connect provider. Without it nobody can sign in to the board."`
	OIDCClientID     string               `name:"oidc-client-id" help:"Vigil's client id there."`
	OIDCClientSecret string               `name:"oidc-client-secret" help:"Its secret, unless it is a public client."`
	OIDCAudience     string               `name:"oidc-audience" help:"The audience of bearer tokens for the API (default: the client id)."`
	OIDCScopes       []string             `name:"oidc-scopes" default:"profile,email" help:"Scopes to ask for, besides openid."`
	OIDCRolesClaim   string               `name:"oidc-roles-claim" default:"roles" help:"The claim that lists roles or groups; dots lead into objects."`
	OIDCRoles        map[string]auth.Role `name:"oidc-roles" placeholder:"VALUE=ROLE;..." help:"The role for each of that claim's values (default: they are Vigil's role names)."`
	SessionIdle      time.Duration        `default:"30m" help:"How long a session outlasts its person's last action."`
	TemporalUI       string               `name:"temporal-ui" placeholder:"URL" help:"The Temporal Web UI, for links from cases."`
}

func (a *App) wireBoard() {
	if a.SessionIdle < time.Second {
		a.refuse("--session-idle", errors.New("must be at least 1s"))
	}
	pages := &board.Board{
		Router: a.Router, DB: a.pool("board", 4), Policy: a.Policy, Provider: a.provider(), Demo: a.Development, Reports: a.Reporting != nil,
		Sessions:   signin.Sessions{DB: a.Router.DB, Idle: a.SessionIdle, Secure: strings.HasPrefix(a.PublicURL, "https:")},
		Operations: board.Operations{Health: func(ctx context.Context) health.Readiness { return a.checks.Run(ctx) }, Lag: a.lag},
	}
	if a.TemporalUI != "" {
		pages.Operations.Workflows = strings.TrimRight(a.TemporalUI, "/") + "/namespaces/" + url.PathEscape(a.TemporalNamespace) + "/workflows"
	}
	pages.Register()
	if a.Router.Session = pages.Sessions.Principal; pages.Provider != nil {
		a.Router.ProviderToken = pages.Provider.Principal
	}
	a.task(API, pages.Run)
}

func (a *App) provider() *signin.Provider {
	if a.OIDCIssuer == "" {
		return nil
	}
	a.need(a.OIDCClientID != "", "oidc-client-id", API)
	a.need(a.PublicURL != "", "public-url, to which the identity provider sends people back", API)
	for value, role := range a.OIDCRoles {
		if !slices.Contains(auth.Roles, role) {
			a.refuse("--oidc-roles", fmt.Errorf("%q is given the role %q; the roles are %v", value, role, auth.Roles))
		}
	}
	return &signin.Provider{
		Issuer: a.OIDCIssuer, ClientID: a.OIDCClientID, ClientSecret: a.OIDCClientSecret, PublicURL: a.PublicURL,
		Audience: a.OIDCAudience, Scopes: a.OIDCScopes, RolesClaim: a.OIDCRolesClaim, Roles: a.OIDCRoles,
	}
}
