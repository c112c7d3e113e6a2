package signin

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/problem"
)

const groupsClaim = "groups"

const notFetched = "could not be fetched"

// source is something that the provider said about a person. One that is not believed has a doubt, and no claims.
type source struct {
	name   string
	claims claimSet
	doubt  string
}

// roleClaim is a place where roles may be listed.
type roleClaim struct {
	name string
	// isShared is true of one that other applications read too, and that the operator has not chosen.
	isShared bool
}

// roleClaims go from Vigil's own to the whole hospital's.
func (p *Provider) roleClaims() []roleClaim {
	if p.RolesClaim != "" {
		return []roleClaim{{name: p.RolesClaim}}
	}
	return []roleClaim{
		{name: "roles"},
		{name: "resource_access." + p.ClientID + ".roles"},
		{name: "realm_access.roles", isShared: true},
		{name: groupsClaim, isShared: true},
	}
}

// findPerson asks the provider for more only if its tokens give no role, or lack a claim that limits people.
func (p *Provider) findPerson(ctx context.Context, provider *discovery, identity claimSet, tokens *oauth2.Token) (auth.Principal, error) {
	subject := identity.text("sub")
	sources := []source{{name: "the ID token", claims: identity}, p.readAccessToken(ctx, provider, tokens.AccessToken, subject)}
	isWanting := p.roleIn(sources) == "" || p.lacksLimitClaim(sources)
	if isWanting && provider.UserInfoEndpoint() != "" {
		sources = append(sources, readUserInfo(ctx, provider, tokens, subject))
	}
	return p.personOf(sources)
}

// readAccessToken goes by the client and not the audience, which is "account" at Keycloak and "api://default" at Okta.
func (p *Provider) readAccessToken(ctx context.Context, provider *discovery, token, subject string) source {
	const name = "the access token"
	_, claims, err := provider.verify(ctx, token, &oidc.Config{SkipClientIDCheck: true})
	client := cmp.Or(claims.text("azp"), claims.text("cid"), claims.text("client_id"), p.ClientID)
	// Okta puts the login in sub, and the ID token's subject in uid.
	isSamePerson := claims.text("sub") == subject || claims.text("uid") == subject
	switch {
	case err != nil:
		return source{name: name, doubt: "cannot be verified"}
	case client != p.ClientID:
		return source{name: name, doubt: "was issued to another client"}
	case subject == "" || !isSamePerson:
		return source{name: name, doubt: "is about someone else"}
	default:
		return source{name: name, claims: claims}
	}
}

func readUserInfo(ctx context.Context, provider *discovery, tokens *oauth2.Token, subject string) source {
	const name = "userinfo"
	var claims claimSet
	info, err := provider.UserInfo(ctx, oauth2.StaticTokenSource(tokens))
	if err == nil {
		err = info.Claims(&claims)
	}
	switch {
	case err != nil:
		slog.Warn("the identity provider gave no userinfo", "error", err)
		return source{name: name, doubt: notFetched}
	case info.Subject != subject:
		return source{name: name, doubt: "is about someone else"}
	default:
		return source{name: name, claims: claims}
	}
}

func (p *Provider) personOf(sources []source) (auth.Principal, error) {
	role := p.roleIn(sources)
	if role == "" {
		return auth.Principal{}, problem.Forbidden("this account has no role in Vigil. %s", p.explainNoRole(sources))
	}
	var names, usernames []string
	for _, from := range sources {
		names = append(names, from.claims.text("preferred_username"), from.claims.text("email"))
		usernames = append(usernames, from.claims.text("preferred_username"))
	}
	subject := sources[0].claims.text("sub")
	person := auth.Principal{
		Name: cmp.Or(cmp.Or(names...), subject), Role: role, Limit: p.limitIn(sources, role),
		Identity: auth.IdentityAtProvider(p.Issuer, subject), Email: emailIn(sources),
	}
	// An address that is not verified may be shown, but must not find anyone on the rota.
	person.Username = cmp.Or(cmp.Or(usernames...), person.Email, subject)
	return person, nil
}

// roleIn takes the first claim that gives any role, and of several roles the first in auth.Roles.
func (p *Provider) roleIn(sources []source) auth.Role {
	for _, claim := range p.roleClaims() {
		var held []auth.Role
		for _, value := range valuesIn(sources, claim.name) {
			held = append(held, p.roleOf(claim, value))
		}
		for _, role := range auth.Roles {
			if slices.Contains(held, role) {
				return role
			}
		}
	}
	return ""
}

func (p *Provider) roleOf(claim roleClaim, value string) auth.Role {
	switch {
	case len(p.Roles) > 0:
		return p.Roles[value]
	case claim.isShared && slices.Contains([]auth.Role{auth.Admin, auth.Integration, auth.Downtime}, auth.Role(value)):
		return "" // most hospitals have groups of those names, for something else
	default:
		return auth.Role(value)
	}
}

// explainNoRole gives what an operator needs to choose the settings. It is shown only to the person whom it is about.
func (p *Provider) explainNoRole(sources []source) string {
	var read, seen []string
	for _, claim := range p.roleClaims() {
		values := valuesIn(sources, claim.name)
		if len(values) == 0 {
			read = append(read, claim.name+" is absent")
			continue
		}
		read = append(read, fmt.Sprintf("%s is %.600s", claim.name, fmt.Sprintf("%q", values)))
	}
	for _, from := range sources {
		if from.doubt != "" {
			seen = append(seen, from.name+" "+from.doubt)
			continue
		}
		seen = append(seen, fmt.Sprintf("%s has %.600s", from.name, strings.Join(slices.Sorted(maps.Keys(from.claims)), ", ")))
	}
	advice := "An operator can choose the claim with --oidc-roles-claim, and give its values roles with --oidc-roles"
	if len(valuesIn(sources, "_claim_names."+groupsClaim)) > 0 {
		advice = "The account is in too many groups for the provider to list them, so it needs an app role"
	}
	return fmt.Sprintf("Roles: %s. Claims seen: %s. %s", strings.Join(read, "; "), strings.Join(seen, "; "), advice)
}

func valuesIn(sources []source, claim string) (values []string) {
	for _, from := range sources {
		values = append(values, from.claims.values(claim)...)
	}
	return values
}

type claimSet map[string]json.RawMessage

// text is the first of a claim's values, if it has any.
func (c claimSet) text(name string) string { return cmp.Or(c.values(name)...) }

// values reads a claim that is a string or a list of them.
func (c claimSet) values(path string) []string {
	claim := c.find(path)
	var many []string
	if json.Unmarshal(claim, &many) == nil {
		return many
	}
	var one string
	if json.Unmarshal(claim, &one) == nil {
		return []string{one}
	}
	return nil
}

// find is nil for a claim that is absent. Any dot may be part of a name, as in a URL or a client's id.
func (c claimSet) find(path string) json.RawMessage {
	if claim, isPresent := c[path]; isPresent {
		return claim
	}
	for at, letter := range path {
		var nested claimSet
		if letter == '.' && json.Unmarshal(c[path[:at]], &nested) == nil {
			return nested.find(path[at+1:])
		}
	}
	return nil
}
