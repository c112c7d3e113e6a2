package pagelink

import (
	"errors"
	"net/http"
	"net/url"

	"github.com/vigil-health/vigil/internal/paging"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/platform/access"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/web"
)

const chartEnding = "/chart"

// openChart leads to the patient's chart. A page may have reached someone whom the rota does not name, as with a shared pager,
// so holding its link is what shows that they were paged.
func (h handler) openChart(w http.ResponseWriter, r *http.Request) {
	linked, err := h.linkedID(r)
	if err != nil {
		refuseChart(w, r, problem.NotFound("there is no page with this link"))
		return
	}
	ctx := r.Context()
	chart, err := web.Transact(ctx, h.db, func(tx *postgres.Tx) (string, error) {
		page, _, err := paging.ReadPage(ctx, tx, linked)
		if err != nil {
			return "", err
		}
		if page.EncounterID == nil {
			return "", problem.NotFound("this page is about no patient's stay")
		}
		stay, err := paging.PresentStay(ctx, tx, *page.EncounterID)
		if err != nil {
			return "", err
		}
		id := stay.Encounter.ID
		err = access.ReachOf(ctx).Check(ctx, tx, access.Stay, id)
		switch {
		case !errors.Is(err, access.ErrOutside):
		case h.hasExpired(tx, page):
			err = nil // the chart offers emergency access instead
		default:
			err = access.OpenForPage(ctx, tx, web.Principal(ctx), id, page.Person)
		}
		return pager.ChartPath + id.String(), err
	})
	if err != nil {
		refuseChart(w, r, err)
		return
	}
	http.Redirect(w, r, chart, http.StatusSeeOther)
}

func refuseChart(w http.ResponseWriter, r *http.Request, err error) {
	if problem.Is(err, problem.KindUnauthenticated) {
		http.Redirect(w, r, "/sign-in?"+url.Values{"next": {r.URL.Path}}.Encode(), http.StatusSeeOther)
		return
	}
	refuse(w, r, "Not opened", err)
}
