package board

import (
	"cmp"
	"net/http"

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
