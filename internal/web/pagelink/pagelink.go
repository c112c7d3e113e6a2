// Package pagelink serves the link in a page. Mail scanners and previews open
// links, so opening one changes nothing: only its buttons do.
package pagelink

import (
	"context"
	_ "embed"
	"fmt"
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

// view gives a place, and nothing else about the patient.
type view struct {
	Heading, Message, Chart string
	// Covers is what the button answers, and More tells of what it does not.
	Covers, More               string
	CanAcknowledge, CanDecline bool
}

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
	const longestForm = 1 << 10
	r.Body = http.MaxBytesReader(w, r.Body, longestForm)
	shown, err := h.serve(r)
	if err != nil {
		refuse(w, r, "Not answered", err)
		return
	}
	write(w, http.StatusOK, shown)
}

func refuse(w http.ResponseWriter, r *http.Request, heading string, err error) {
	refusal := web.Explain(r.Context(), err)
	maps.Copy(w.Header(), refusal.Header)
	write(w, refusal.Status, view{Heading: heading, Message: "Nothing was changed: " + refusal.Cause + "."})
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

func (h handler) serve(r *http.Request) (view, error) {
	id, err := h.linkedID(r)
	if err != nil {
		return view{}, err
	}
	ctx := r.Context()
	answer := r.PostFormValue("answer")
	return web.Transact(ctx, h.db, func(tx *postgres.Tx) (view, error) {
		page, _, err := paging.ReadPage(ctx, tx, id)
		if err != nil {
			return view{}, err
		}
		by := auth.Principal{Name: page.Person, Role: auth.Recipient}
		switch {
		case h.hasExpired(tx, page):
			err = problem.Forbidden("the link has expired; use the latest page, or ring the ward")
		case r.Method != http.MethodPost:
			tx.Audit(ctx, postgres.Entry{By: by, Action: "page.read", EncounterID: page.EncounterID})
		case answer == "acknowledge":
			err = h.paging.Acknowledge(ctx, tx, by, id)
		case answer == "decline":
			err = h.paging.Decline(ctx, tx, by, id, "")
		default:
			err = problem.Invalid("answer", "the answer must be acknowledge or decline")
		}
		if err != nil {
			return view{}, err
		}
		shown, err := h.show(ctx, tx, id)
		if page.EncounterID != nil {
			shown.Chart = r.URL.Path + chartEnding
		}
		return shown, err
	})
}

func (h handler) show(ctx context.Context, tx *postgres.Tx, id uuid.UUID) (view, error) {
	page, episode, err := paging.ReadPage(ctx, tx, id)
	if err != nil {
		return view{}, err
	}
	shown, err := heading(ctx, tx, page)
	if err != nil {
		return view{}, err
	}
	shown.Message = status(page, episode)
	shown.CanAcknowledge = paging.AwaitsAnswer(page, episode) && page.AcknowledgedAt == nil
	if !shown.CanAcknowledge {
		return shown, nil
	}
	shown.CanDecline = page.DeclinedAt == nil
	sent := page.CreatedAt.In(h.paging.Policy.For(page.Ward).TimeZone.Location).Format("15:04")
	shown.Covers = "Acknowledging answers what your page of " + sent + " said."
	left, err := h.paging.LeftBy(ctx, tx, page, episode)
	if err != nil {
		return view{}, err
	}
	if len(left) > 0 {
		shown.More = fmt.Sprintf("There is more that this page did not show, at worst %s. Paging goes on for that.", left[0].Severity)
	}
	return shown, nil
}

// heading gives the page's own severity, and where the patient is now.
func heading(ctx context.Context, tx *postgres.Tx, page models.Page) (view, error) {
	severity, err := paging.SeverityOf(ctx, tx, page)
	if err != nil {
		return view{}, err
	}
	about := pager.Page{Severity: severity, Ward: page.Ward, Recipient: string(page.Recipient), Step: page.Step}
	if page.EncounterID == nil {
		return view{Heading: about.Headline()}, nil
	}
	stay, err := paging.PresentStay(ctx, tx, *page.EncounterID)
	if err != nil {
		return view{}, err
	}
	about.Place(stay.Encounter)
	return view{Heading: about.Headline()}, nil
}

func status(page models.Page, episode models.Episode) string {
	switch {
	case episode.ClosedAt != nil:
		return "This has ended, and needs no answer."
	case paging.Superseded(page, episode):
		return "This page was answered, but a newer one is waiting for an answer."
	case !paging.AwaitsAnswer(page, episode):
		return "Acknowledged by " + episode.AnsweredBy + "."
	case page.AcknowledgedAt != nil:
		return "Acknowledged by " + page.AcknowledgedBy + ". There is more that this page did not show, and paging goes on for that."
	case page.DeclinedAt != nil:
		return "Declined. The next step is being paged."
	default:
		return "This page for " + page.Person + " is waiting for an answer."
	}
}
