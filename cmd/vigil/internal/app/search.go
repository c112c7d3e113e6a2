package app

import (
	"github.com/vigil-health/vigil/internal/web"

	"github.com/vigil-health/vigil/internal/projection/search"
	"github.com/vigil-health/vigil/internal/web/api"
)

// SearchSettings name the search indices.
type SearchSettings struct {
	SearchPrefix string `default:"vigil-" help:"Start of every index name."`
}

func (e *env) finder() search.Finder {
	return search.Finder{DB: e.pools.get(searchPool), Server: e.search}
}

// newSearch serves search and analytics. Analytics needs only Postgres.
func newSearch(e *env) (part, error) {
	finder := e.finder()
	analytics := e.pools.get(analyticsPool)
	p := routes(func(router *web.Router) { api.RegisterSearch(router, finder, analytics) })
	if e.search != nil {
		// Otherwise search would stay unavailable until the first event.
		p.tasks = []task{untilDone(API, "create search indices", e.search.Prepare)}
	}
	return p, nil
}
