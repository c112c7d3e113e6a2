package board

import (
	"net/http"
	"regexp"
	"slices"

	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/web"
	"github.com/vigil-health/vigil/internal/web/signin"
)

var (
	people   = []auth.Role{auth.Nurse, auth.Physician, auth.Operator, auth.Admin}
	everyone = web.Roles{auth.Nurse, auth.Physician, auth.Operator, auth.Display}
	// ownPath rules out what a browser would take for another host: "//host", "/\host", and either with a tab in it.
	ownPath = regexp.MustCompile(`^/(?:[A-Za-z?][!-~]*)?$`)
)

type signInChoices struct {
	Provider bool
	Roles    []auth.Role
}

// onward makes a handler of a step that ends by sending the browser somewhere.
func (b *Board) onward(step func(http.ResponseWriter, *http.Request) (string, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		location, err := step(w, r)
		if err != nil {
			b.refuse(w, r, err)
			return
		}
		http.Redirect(w, r, location, http.StatusSeeOther)
	})
}

func (b *Board) signInRoutes() {
	b.Router.Public("GET /sign-in", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := render(b, w, r, http.StatusOK, "sign-in", signInChoices{Provider: b.Provider != nil, Roles: people}); err != nil {
			web.WriteError(w, r, err)
		}
	}))
	b.Router.Handle("POST /sign-out", everyone, b.refuse, b.onward(func(w http.ResponseWriter, r *http.Request) (string, error) {
		return "/sign-in", b.Sessions.End(w, r, web.Principal(r.Context()))
	}))
	// A screen that is left alone must not leave a clinician's rights with it.
	b.Router.Handle("POST /wall", web.Clinical, b.refuse, b.onward(func(w http.ResponseWriter, r *http.Request) (string, error) {
		display := auth.Principal{Name: "wall display set up by " + web.Principal(r.Context()).Name, Role: auth.Display}
		return "/wall?" + r.URL.Query().Encode(), b.Sessions.Start(w, r, display)
	}))
	if b.Demo {
		b.Router.Public("POST /sign-in/demo/{role}", b.onward(func(w http.ResponseWriter, r *http.Request) (string, error) {
			role := auth.Role(r.PathValue("role"))
			return b.admit(w, r, auth.Principal{Name: "demo " + string(role), Role: role}, r.URL.Query().Get("next"))
		}))
	}
	if b.Provider == nil {
		return
	}
	b.Router.Public("GET /sign-in/provider", b.onward(func(w http.ResponseWriter, r *http.Request) (string, error) {
		return b.Provider.Begin(w, r, r.URL.Query().Get("next"))
	}))
	b.Router.Public("GET "+signin.CallbackPath, b.onward(func(w http.ResponseWriter, r *http.Request) (string, error) {
		person, next, err := b.Provider.Finish(w, r)
		if err != nil {
			return "", err
		}
		return b.admit(w, r, person, next)
	}))
}

// admit starts a session, and says where it begins.
func (b *Board) admit(w http.ResponseWriter, r *http.Request, person auth.Principal, next string) (string, error) {
	if !slices.Contains(people, person.Role) {
		return "", problem.Forbidden("the %.40s role cannot use the board", person.Role)
	}
	if !ownPath.MatchString(next) {
		next = "/"
	}
	if next == "/" && person.Role == auth.Operator {
		next = "/operations"
	}
	return next, b.Sessions.Start(w, r, person)
}
