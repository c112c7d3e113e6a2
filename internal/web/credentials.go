package web

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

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
	scheme, token, _ := strings.Cut(request.Header.Get("Authorization"), " ")
	token = strings.TrimSpace(token)
	hasToken := strings.EqualFold(scheme, "Bearer")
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
	by, err := r.tokens.lookUp(request.Context(), r.DB, auth.Token(token))
	if postgres.IsNoRows(err) {
		return auth.Principal{}, problem.Unauthenticated("the token is unknown or revoked")
	}
	if err != nil {
		return auth.Principal{}, fmt.Errorf("check the token: %w", err)
	}
	return by, nil
}

// enter sheds intake past the limit before it costs a query, which leaves room for answers to pages and for reads.
func (r *Router) enter(request *http.Request, roles Roles) (by auth.Principal, leave func(), err error) {
	leave = func() {}
	if r.IntakeLimit > 0 && request.Method != http.MethodGet && slices.Contains(roles, auth.Device) {
		leave = func() { r.inHand.Add(-1) }
		if r.inHand.Add(1) > r.IntakeLimit {
			return by, leave, problem.Busy(time.Second, "Vigil is at capacity and stored nothing of this request; send it again")
		}
	}
	by, err = r.admit(request, roles)
	return by, leave, err
}
