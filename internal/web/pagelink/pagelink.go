// Package pagelink serves the link in a page. Mail scanners and previews open
// links, so opening one changes nothing: only its buttons do.
package pagelink

import (
	"cmp"
	_ "embed"
	"html/template"
	"maps"
	"net/http"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/paging"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/web"
)

//go:embed answer.html
var answerHTML string

var answerPage = template.Must(template.New("answer").Parse(answerHTML))

var errExpired = problem.Forbidden("the link has expired; use the latest page, or ring the ward")

type handler struct {
	db     *postgres.DB
	paging paging.Service
	secret pager.Secret
}

// Register adds the routes, whose credential is the link's signature.
func Register(router *web.Router, service paging.Service, secret pager.Secret) {
	h := handler{db: router.Answers, paging: service, secret: secret}
	const link = pager.LinkPath + "{id}/{signature}"
	router.Public("GET "+link, h)
	router.Public("POST "+link, h)
	router.Handle("GET "+link+chartEnding, web.Clinical, refuseChart, http.HandlerFunc(h.openChart))
}

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	id, err := h.linkedID(r)
	if err != nil {
		refuse(w, r, "Not answered", err)
		return
	}
	var tapped tap
	if r.Method == http.MethodPost {
		tapped = h.takeTap(w, r, id)
	}
	shown, err := web.Transact(r.Context(), h.db, func(tx *postgres.Tx) (view, error) { return h.show(r, tx, id, tapped) })
	switch {
	case err != nil && r.Method == http.MethodPost && tapped.err == nil:
		write(w, http.StatusOK, view{Heading: "Saved", Message: "That was saved. Open the link again to see where things stand."})
	case err != nil:
		refuseKeeping(w, r, view{Heading: "Not answered", Note: tapped.note}, cmp.Or(tapped.err, err))
	case tapped.err != nil:
		shown.Note = tapped.note
		refuseKeeping(w, r, shown, tapped.err)
	case shown.Expired:
		refuseKeeping(w, r, shown, errExpired)
	default:
		write(w, http.StatusOK, shown)
	}
}

func refuse(w http.ResponseWriter, r *http.Request, heading string, err error) {
	refuseKeeping(w, r, view{Heading: heading}, err)
}

// refuseKeeping leaves on the screen whatever was typed, and the buttons if they still work.
func refuseKeeping(w http.ResponseWriter, r *http.Request, shown view, err error) {
	refusal := web.Explain(r.Context(), err)
	maps.Copy(w.Header(), refusal.Header)
	if refusal.Field == "note" {
		refusal.Cause = "the note " + refusal.Cause
	}
	shown.Refusal = "Nothing was changed: " + refusal.Cause + "."
	write(w, refusal.Status, shown)
}

func write(w http.ResponseWriter, code int, shown view) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'")
	w.Header().Set("Referrer-Policy", "no-referrer")
	w.WriteHeader(code)
	_ = answerPage.Execute(w, shown) // the caller has gone
}

// linkedID checks the link's signature.
func (h handler) linkedID(r *http.Request) (uuid.UUID, error) {
	id, err := uuid.Parse(r.PathValue("id"))
	if err != nil || !h.secret.SignedLink(id, r.PathValue("signature")) {
		return id, problem.Forbidden("this is not the whole of a link from a page")
	}
	return id, nil
}

func (h handler) hasExpired(tx *postgres.Tx, page models.Page) bool {
	return tx.Now.Sub(page.CreatedAt) > h.paging.Policy.Current().Paging.LinkLifetime
}

// recipientOf is whoever holds a page's link.
func recipientOf(page models.Page) auth.Principal {
	return auth.Principal{Name: page.Person, Role: auth.Recipient}
}
