package board

import (
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"slices"

	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/web"
	"github.com/vigil-health/vigil/internal/web/signin"
)

const maxLogoutForm = 64 << 10

var (
	staffRoles = []auth.Role{auth.Nurse, auth.Physician, auth.Operator, auth.Admin}
	everyone   = web.Roles{auth.Nurse, auth.Physician, auth.Operator, auth.Display}
	// ownPath rules out what a browser would take for another host: "//host", "/\host", and either with a tab in it.
	ownPath = regexp.MustCompile(`^/(?:[A-Za-z?][!-~]*)?$`)
)

type signInChoices struct {
	Provider bool
	Roles    []auth.Role
}

// signedOutPage follows a sign-out, or a sign-in that may have been the last person's.
type signedOutPage struct {
	IsStale, IsUnstated bool
	// ProviderURL ends the browser's session at the provider. It may be empty.
	ProviderURL string
}

// onward makes a handler of a step that ends by sending the browser somewhere, unless the step has answered by itself.
func (b *Board) onward(step func(http.ResponseWriter, *http.Request) (string, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		location, err := step(w, r)
		if err != nil {
			b.refuse(w, r, err)
			return
		}
		if location != "" {
			http.Redirect(w, r, location, http.StatusSeeOther)
		}
	})
}

func (b *Board) signInRoutes() {
	b.Router.Public("GET /sign-in", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := render(b, w, r, http.StatusOK, "sign-in", signInChoices{Provider: b.Provider != nil, Roles: staffRoles}); err != nil {
			web.WriteError(w, r, err)
		}
	}))
	b.Router.Handle("GET /session", everyone, web.WriteError, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusNoContent)
	}))
	b.Router.Handle("POST /sign-out", everyone, b.refuseSignOut, b.onward(b.signOut))
	// A screen that is left alone must not leave a clinician's rights with it.
	b.Router.Handle("POST /wall", web.Clinical, b.refuseWall, b.onward(func(w http.ResponseWriter, r *http.Request) (string, error) {
		return "/wall?" + r.URL.Query().Encode(), b.Sessions.StartWall(w, r, web.Principal(r.Context()))
	}))
	if b.Demo {
		b.Router.Public("POST /sign-in/demo/{role}", b.onward(func(w http.ResponseWriter, r *http.Request) (string, error) {
			if err := b.Sessions.EndPersonal(w, r); err != nil {
				return "", err
			}
			person := auth.Demo(auth.Role(r.PathValue("role")))
			return b.admit(w, r, signin.SignIn{Person: person, Next: r.URL.Query().Get("next")})
		}))
	}
	if b.Provider == nil {
		return
	}
	b.Router.Public("GET /sign-in/provider", b.onward(b.beginSignIn))
	b.Router.Public("GET "+signin.CallbackPath, b.onward(b.finishSignIn))
	b.Router.Public("POST /sign-out/provider", http.HandlerFunc(b.takeLogout))
}

func (b *Board) beginSignIn(w http.ResponseWriter, r *http.Request) (string, error) {
	next := r.URL.Query().Get("next")
	// Beginning ends a session, so it takes a click on Vigil's own page.
	if signin.HasSessionCookie(r) && signin.IsFromAnotherSite(r) {
		return "/sign-in?" + url.Values{"next": {next}}.Encode(), nil
	}
	if err := b.Sessions.EndPersonal(w, r); err != nil {
		return "", err
	}
	return b.Provider.Begin(w, r, next, true)
}

func (b *Board) finishSignIn(w http.ResponseWriter, r *http.Request) (string, error) {
	isBackFromSignOut := r.URL.RawQuery == ""
	if isBackFromSignOut {
		return "/sign-in", nil
	}
	answer, err := b.Provider.Finish(w, r)
	if errors.Is(err, signin.ErrNotBegun) {
		return "", err
	}
	// Someone may have signed in since this attempt began.
	if err := b.Sessions.EndPersonal(w, r); err != nil {
		return "", err
	}
	if errors.Is(err, signin.ErrScopeRefused) {
		return b.Provider.Begin(w, r, answer.Next, false)
	}
	if err != nil {
		return "", err
	}
	doubt := signedOutPage{
		IsStale:    answer.Proof == signin.Stale,
		IsUnstated: answer.Proof == signin.Unstated && b.Sessions.WasLastToLeave(r, answer.Person),
	}
	if doubt.IsStale || doubt.IsUnstated {
		doubt.ProviderURL = b.Provider.SignOutURL(r.Context(), answer.Origin)
		return "", b.showSignedOut(w, r, http.StatusForbidden, doubt)
	}
	return b.admit(w, r, answer)
}

// admit starts a session, and says where it begins.
func (b *Board) admit(w http.ResponseWriter, r *http.Request, answer signin.SignIn) (string, error) {
	role := answer.Person.Role
	if !slices.Contains(staffRoles, role) {
		return "", problem.Forbidden("the %.40s role cannot use the board", role)
	}
	next := answer.Next
	if !ownPath.MatchString(next) {
		next = "/"
	}
	if next == "/" && role == auth.Operator {
		next = "/operations"
	}
	return next, b.Sessions.Start(w, r, answer.Person, answer.Origin)
}

func (b *Board) signOut(w http.ResponseWriter, r *http.Request) (string, error) {
	origin, err := b.Sessions.End(w, r)
	if err != nil || b.Provider == nil {
		return "/sign-in", err
	}
	address := b.Provider.SignOutURL(r.Context(), origin)
	if address == "" {
		return "/sign-in", nil
	}
	// No redirect: the policy's form-action would stop it, at the provider or at any host that the provider sends it on to.
	w.Header().Set("Refresh", "0; url="+address)
	return "", b.showSignedOut(w, r, http.StatusOK, signedOutPage{ProviderURL: address})
}

// refuseSignOut takes the session from the browser even if Postgres is away, or the next person would find it there.
func (b *Board) refuseSignOut(w http.ResponseWriter, r *http.Request, err error) {
	// The provider's session outlasts one that has lapsed here.
	if problem.Is(err, problem.KindUnauthenticated) && signin.HasSessionCookie(r) {
		b.onward(b.signOut).ServeHTTP(w, r)
		return
	}
	b.Sessions.Forget(w, r)
	b.Sessions.ForgetDevice(w, r)
	b.refuse(w, r, err)
}

// refuseWall treats a token that is refused as a sign-in that is.
func (b *Board) refuseWall(w http.ResponseWriter, r *http.Request, refusal error) {
	if _, hasToken := web.BearerToken(r); hasToken {
		if err := b.Sessions.EndPersonal(w, r); err != nil {
			refusal = err
		}
	}
	b.refuse(w, r, refusal)
}

func (b *Board) showSignedOut(w http.ResponseWriter, r *http.Request, status int, content signedOutPage) error {
	around := b.frameOf(r)
	around.By = auth.Principal{}
	return renderView(b, w, status, "signed-out", view[signedOutPage]{around, content})
}

// takeLogout is OpenID Connect's back-channel logout, which has 400 for a token that is wrong.
func (b *Board) takeLogout(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, maxLogoutForm)
	origin, err := b.Provider.LoggedOut(r.Context(), r.PostFormValue("logout_token"))
	if problem.Is(err, problem.KindInvalid) {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if err != nil {
		web.WriteError(w, r, err)
		return
	}
	if err := b.Sessions.EndAllFrom(r.Context(), origin); err != nil {
		web.WriteError(w, r, err)
	}
}
