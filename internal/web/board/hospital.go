package board

import (
	"cmp"
	"fmt"
	"math"
	"net/http"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/paging/pagingdb"
	"github.com/vigil-health/vigil/internal/paging/rota"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/platform/wards"
	"github.com/vigil-health/vigil/internal/projection/search"
	"github.com/vigil-health/vigil/internal/web"
	"github.com/vigil-health/vigil/internal/web/api"
)

func (b *Board) hospitalRoutes() {
	page(b, "GET /admit", web.Clinical, "admit", b.loadWardNames)
	page(b, "GET /search", web.Clinical, "search", b.loadSearch)
	page(b, "GET /unsigned", web.Clinical, "unsigned", b.loadUnsigned)
	page(b, "GET /rota", web.Staff, "rota", b.loadRota)
	page(b, "GET /policy", web.Staff, "policy", b.loadPolicy)
	page(b, "GET /analytics", web.Staff, "analytics", b.loadAnalytics)
}

func (b *Board) loadWardNames(r *http.Request) ([]wards.Summary, error) {
	return wards.List(r.Context(), b.DB, b.Policy.Current())
}

// loadSearch gives nil until something has been asked for.
func (b *Board) loadSearch(r *http.Request) (*api.SearchResults, error) {
	asked := r.URL.Query()
	if len(asked) == 0 {
		return nil, nil
	}
	query := search.Query{
		Text:   asked.Get("q"),
		Kinds:  []search.Kind{cmp.Or(search.Kind(asked.Get("kind")), search.Patient)},
		Ward:   asked.Get("ward"),
		Facets: []search.Facet{"ward", "status"},
	}
	if status := asked.Get("status"); status != "" {
		query.Statuses = []search.Status{search.Status(status)}
	}
	results, err := api.Search(r.Context(), b.Search, web.Principal(r.Context()), query, listParams(r, shortList))
	return &results, err
}

func (b *Board) loadUnsigned(r *http.Request) (web.List[api.UnsignedSummary], error) {
	return api.ListUnsigned(r.Context(), b.DB, web.Principal(r.Context()), wards.Filter{}, listParams(r, longList))
}

type rotaPage struct {
	Roles     []escalation.Role
	OnCall    []rota.Duty
	Shifts    []rota.Shift
	Overrides []rota.Override
	Gaps      []models.RotaGap
}

func (rotaPage) Days() []rota.Day { return []rota.Day{"mon", "tue", "wed", "thu", "fri", "sat", "sun"} }

func (b *Board) loadRota(r *http.Request) (rotaPage, error) {
	const gapsShown = 10
	ctx := r.Context()
	now := postgres.Now()
	shown := rotaPage{Roles: b.Policy.Current().Roles()}
	var err error
	onCall := rota.Rota{Policy: b.Policy}
	shown.OnCall, err = onCall.Duties(ctx, b.DB, r.URL.Query().Get("ward"), now)
	if err != nil {
		return shown, err
	}
	shown.Shifts, err = onCall.Shifts(ctx, b.DB, pagingdb.ListShiftsParams{RowLimit: wholeList})
	if err != nil {
		return shown, err
	}
	shown.Overrides, err = onCall.Overrides(ctx, b.DB, pagingdb.ListOverridesParams{Now: now, RowLimit: wholeList})
	if err != nil {
		return shown, err
	}
	shown.Gaps, err = pagingdb.New(b.DB).ListRotaGaps(ctx, pagingdb.ListRotaGapsParams{Before: math.MaxInt64, RowLimit: gapsShown})
	if err != nil {
		return shown, fmt.Errorf("read the rota's gaps: %w", err)
	}
	return shown, nil
}
