// Package board is the web application for clinical staff and operators. It
// only shows things: each of its forms is sent to the API, which has the rules.
package board

import (
	"embed"
	"errors"
	"html/template"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/vigil-health/vigil/internal/discharge"
	"github.com/vigil-health/vigil/internal/platform/access"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/projection/search"
	"github.com/vigil-health/vigil/internal/recovery"
	"github.com/vigil-health/vigil/internal/web"
	"github.com/vigil-health/vigil/internal/web/me"
	"github.com/vigil-health/vigil/internal/web/reportapi"
	"github.com/vigil-health/vigil/internal/web/signin"
)

//go:embed templates static
var files embed.FS

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"manifest-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// Board serves the pages.
type Board struct {
	Router *web.Router
	// DB is the board's own budget of connections, so that screens cannot crowd out intake.
	DB *postgres.DB
	// Watch is the watcher's connection, so that pages being loaded cannot hold up those that are open.
	Watch    *postgres.DB
	Policy   *policies.Live
	Sessions signin.Sessions
	// Provider is nil when there is no identity provider.
	Provider *signin.Provider
	// Demo lets anyone sign in to any role.
	Demo bool

	Me        me.Service
	Summaries discharge.Service
	Search    search.Finder
	// Analytics has connections of its own, since its queries are slow.
	Analytics *postgres.DB
	Cases     recovery.Cases
	// Reports is nil where there is no quality reporting.
	Reports    *reportapi.Reader
	Operations Operations

	templates *zonedTemplates
	watcher   *watcher
	viewings  *viewings
}

// Register adds the routes.
func (b *Board) Register() {
	b.parseTemplates()
	b.watcher = newWatcher(reader{b.Watch, b.Policy}, b.templates)
	b.viewings = newViewings(b.DB)
	static := http.FileServerFS(files)
	b.Router.Public("GET /static/{file}", static)
	b.signInRoutes()
	b.wardRoutes()
	b.stayRoutes()
	b.hospitalRoutes()
	b.handoverRoutes()
	b.downtimeRoutes()
	b.emergencyRoutes()
	page(b, "GET /me", web.Staff, "me", b.loadMe)
	b.operationsRoutes()
	if b.Reports != nil {
		b.reportRoutes()
	}
	b.Router.Stream("GET /live", watchers, http.HandlerFunc(b.streamChanges))
}

// frame is what every page has around it.
type frame struct {
	By      auth.Principal
	Path    string
	Query   url.Values
	Now     time.Time
	Zone    string
	Demo    bool
	Reports bool
	// SeesNoWard and UnknownPlaces tell someone with a limit why they may be missing patients.
	SeesNoWard    bool
	UnknownPlaces []string
}

// Clinical, Operator and Admin decide which links are shown; the routes have their own rules.
func (f frame) Clinical() bool { return f.By.Is(web.Clinical...) }

func (f frame) Operator() bool { return f.By.Is(web.Operators...) }

func (f frame) Admin() bool { return f.By.Is(web.AdminOnly...) }

type link struct{ Text, Path string }

// Links are the main navigation.
func (f frame) Links() (links []link) {
	if f.Clinical() {
		links = append(links, link{"Wards", "/"}, link{"My patients", "/mine"}, link{"Hand-over", "/handover"})
		links = append(links, link{"Search", "/search"}, link{"To sign", "/unsigned"})
	}
	isLimited := f.By.Limit != nil
	if f.Clinical() && isLimited {
		links = append(links, link{"Emergency access", "/emergency"})
	}
	if f.Admin() && !isLimited {
		links = append(links, link{"To review", "/emergency/review"})
	}
	if f.Operator() && !isLimited {
		links = append(links, link{"Health", "/operations"}, link{"Cases", "/operations/cases"})
		links = append(links, link{"Feeds", "/operations/feeds"}, link{"Audit", "/operations/audit"})
	}
	if f.By.Is(web.Staff...) {
		links = append(links, link{"On call", "/rota"}, link{"My phone", "/me"}, link{"Analytics", "/analytics"}, link{"Policy", "/policy"})
	}
	if f.Reports && f.By.Is(web.Staff...) && !isLimited {
		links = append(links, link{"Reports", "/reports"})
	}
	return links
}

type view[Content any] struct {
	frame
	Page Content
}

// page adds a route that loads its content and shows it with a template.
func page[Content any](b *Board, pattern string, roles web.Roles, name string, load func(*http.Request) (Content, error)) {
	b.Router.Handle(pattern, roles, b.refuse, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := web.CheckQuery(r); err != nil {
			b.refuse(w, r, err)
			return
		}
		content, err := load(r)
		if err != nil {
			b.refuse(w, r, err)
			return
		}
		if err := render(b, w, r, http.StatusOK, name, content); err != nil {
			b.refuse(w, r, err)
		}
	}))
}

func render[Content any](b *Board, w http.ResponseWriter, r *http.Request, status int, name string, content Content) error {
	return renderView(b, w, status, name, view[Content]{b.frameOf(r), content})
}

// renderView writes nothing unless the whole page renders: half a board would hide patients.
func renderView[Content any](b *Board, w http.ResponseWriter, status int, name string, shown view[Content]) error {
	html, err := layOut(b, name+".html", shown)
	if err != nil {
		return err
	}
	setPageHeaders(w)
	w.WriteHeader(status)
	_, _ = io.WriteString(w, html) // the browser has gone
	return nil
}

func (b *Board) frameOf(r *http.Request) frame {
	reach := access.ReachOf(r.Context())
	return frame{
		By: web.Principal(r.Context()), Path: r.URL.Path, Query: r.URL.Query(),
		Now: postgres.Now(), Demo: b.Demo, Reports: b.Reports != nil,
		SeesNoWard: reach != nil && len(reach.Wards()) == 0, UnknownPlaces: reach.Unknown(),
	}
}

func execute(set *template.Template, name string, data any) (string, error) {
	var html strings.Builder
	err := set.ExecuteTemplate(&html, name, data)
	return html.String(), err
}

func setPageHeaders(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", contentPolicy)
	w.Header().Set("Referrer-Policy", "same-origin")
}

func (b *Board) refuse(w http.ResponseWriter, r *http.Request, err error) {
	if problem.Is(err, problem.KindUnauthenticated) {
		next := "/"
		if r.Method == http.MethodGet {
			next = r.URL.RequestURI()
		}
		http.Redirect(w, r, "/sign-in?"+url.Values{"next": {next}}.Encode(), http.StatusSeeOther)
		return
	}
	if errors.Is(err, access.ErrOutside) && strings.HasPrefix(r.URL.Path, "/stays/") {
		if err := b.showOutside(w, r); err != nil {
			web.WriteError(w, r, err)
		}
		return
	}
	refusal := web.Explain(r.Context(), err)
	maps.Copy(w.Header(), refusal.Header)
	if err := render(b, w, r, refusal.Status, "refusal", refusal); err != nil {
		web.WriteError(w, r, err)
	}
}
