package web

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
)

type principalKey struct{}

// Principal is whoever made the request, on any route that needs a credential.
func Principal(ctx context.Context) auth.Principal {
	by, _ := ctx.Value(principalKey{}).(auth.Principal)
	return by
}

// admit makes the checks that need no body: credential, role and declared size.
func (r *Router) admit(request *http.Request, roles Roles) (auth.Principal, error) {
	by, err := r.authenticate(request)
	switch {
	case err != nil:
		return by, err
	case !by.Is(roles...):
		return by, problem.Forbidden("the %s role may not do this", by.Role)
	case request.ContentLength > MaxBody:
		return by, problem.TooLarge("body", "%d bytes are more than the limit of %d MiB a request", request.ContentLength, MaxBody>>20)
	default:
		return by, nil
	}
}

func (r *Router) authenticate(request *http.Request) (auth.Principal, error) {
	token, hasToken := BearerToken(request)
	switch {
	case !hasToken && r.Session != nil:
		return r.Session(request)
	case !hasToken:
		return auth.Principal{}, problem.Unauthenticated("send a token, as Authorization: Bearer TOKEN")
	case r.RefuseDemo && strings.HasPrefix(token, auth.DemoPrefix):
		return auth.Principal{}, problem.Unauthenticated("this is a demo token, which only 'vigil dev' accepts; make one with 'vigil users add'")
	case !strings.HasPrefix(token, auth.TokenPrefix) && r.ProviderToken != nil:
		return r.ProviderToken(request.Context(), token)
	}
	by, err := r.tokens.lookUp(request.Context(), r.Credentials, auth.Token(token))
	if postgres.IsNoRows(err) {
		return auth.Principal{}, problem.Unauthenticated("the token is unknown or revoked")
	}
	if err != nil {
		return auth.Principal{}, fmt.Errorf("check the token: %w", err)
	}
	return by, nil
}
