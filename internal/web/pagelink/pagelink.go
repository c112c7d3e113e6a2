// Package pagelink serves the link in a page. Mail scanners and previews open
// links, so opening one changes nothing: only its buttons do.
package pagelink

import (
	"context"
	_ "embed"
	"html/template"
	"net/http"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/paging"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/web"
)

//go:embed answer.html
var answerHTML string

var answerPage = template.Must(template.New("answer").Parse(answerHTML))

// view gives a place, and nothing else about the patient.
type view struct {
	Heading, Message, Chart    string
	CanAcknowledge, CanDecline bool
}

type handler struct {
	db          *postgres.DB
	switchboard paging.Service
	secret      pager.Secret
}

// Register adds the routes, whose credential is the link's signature.
func Register(router *web.Router, board paging.Service, secret pager.Secret) {
	for _, method := range []string{http.MethodGet, http.MethodPost} {
		router.Public(method+" "+pager.LinkPath+"{id}/{signature}", handler{db: router.DB, switchboard: board, secret: secret})
	}
}

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	const longestForm = 1 << 10
	r.Body = http.MaxBytesReader(w, r.Body, longestForm)
	shown, err := h.serve(r)
	status := http.StatusOK
	if err != nil {
		refusal := web.Explain(r.Context(), err)
		shown, status = view{Heading: "Not answered", Message: "Nothing was changed: " + refusal.Cause + "."}, refusal.Status
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'")
	w.Header().Set("Referrer-Policy", "no-referrer")
	w.WriteHeader(status)
	_ = answerPage.Execute(w, shown) // the caller has gone
}

func (h handler) serve(r *http.Request) (view, error) {
	id, err := uuid.Parse(r.PathValue("id"))
	if err != nil || !h.secret.SignedLink(id, r.PathValue("signature")) {
		return view{}, problem.Forbidden("this is not the whole of a link from a page")
	}
	ctx, answer := r.Context(), r.PostFormValue("answer")
	return web.Transact(ctx, h.db, func(tx *postgres.Tx) (view, error) {
		page, _, err := paging.ReadPage(ctx, tx, id)
		if err != nil {
			return view{}, err
		}
		by := auth.Principal{Name: page.Person, Role: auth.Recipient}
		switch {
		case tx.Now.Sub(page.CreatedAt) > h.switchboard.Policy.Paging.LinkLifetime:
			err = problem.Forbidden("the link has expired; use the latest page, or ring the ward")
		case r.Method != http.MethodPost:
			tx.Audit(ctx, postgres.Entry{By: by, Action: "page.read", EncounterID: page.EncounterID})
		case answer == "acknowledge":
			err = h.switchboard.Acknowledge(ctx, tx, by, id)
		case answer == "decline":
			err = h.switchboard.Decline(ctx, tx, by, id, "")
		default:
			err = problem.Invalid("answer", "the answer must be acknowledge or decline")
		}
		if err != nil {
			return view{}, err
		}
		return show(ctx, tx, id)
	})
}

func show(ctx context.Context, tx *postgres.Tx, id uuid.UUID) (view, error) {
	page, episode, err := paging.ReadPage(ctx, tx, id)
	if err != nil {
		return view{}, err
	}
	about := pager.Page{Severity: episode.Severity, Ward: page.Ward, Recipient: string(page.Recipient), Step: page.Step}
	if page.EncounterID != nil {
		stay, err := chartdb.New(tx).GetEncounter(ctx, *page.EncounterID)
		if err != nil {
			return view{}, err
		}
		about.Place(stay.Encounter)
		about.Chart = pager.ChartPath + stay.Encounter.ID.String()
	}
	awaited := paging.AwaitsAnswer(page, episode)
	shown := view{Heading: about.Headline(), Chart: about.Chart, CanAcknowledge: awaited && page.AcknowledgedAt == nil}
	switch {
	case episode.ClosedAt != nil:
		shown.Message = "This has ended, and needs no answer."
	case paging.Superseded(page, episode):
		shown.Message = "This page was answered, but a newer one is waiting for an answer."
	case awaited && page.AcknowledgedAt != nil:
		shown.Message = "Acknowledged by " + page.AcknowledgedBy + ". There is more that this page did not show, and paging goes on for that."
	case !awaited:
		shown.Message = "Acknowledged by " + episode.AnsweredBy + "."
	case page.DeclinedAt != nil:
		shown.Message = "Declined. The next step is being paged."
	default:
		shown.Message, shown.CanDecline = "This page for "+page.Person+" is waiting for an answer.", true
	}
	return shown, nil
}
