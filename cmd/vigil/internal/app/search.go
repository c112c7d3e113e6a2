package app

import (
	"context"
	"time"

	"github.com/vigil-health/vigil/internal/projection/search"
	"github.com/vigil-health/vigil/internal/web"
	"github.com/vigil-health/vigil/internal/web/api"
)

// SearchSettings name the search indices.
type SearchSettings struct {
	SearchPrefix string `default:"vigil-" help:"Start of every index name."`
}

func (e *env) finder() search.Finder {
	return search.Finder{DB: e.pools.get(searchPool), Server: e.search, Policy: e.policy}
}

// newSearch serves search and analytics. Analytics needs only Postgres.
func newSearch(e *env) (part, error) {
	finder := e.finder()
	analytics := e.pools.get(analyticsPool)
	p := routes(func(router *web.Router) { api.RegisterSearch(router, finder, analytics) })
	if e.search != nil {
		upgrade := func(ctx context.Context) error { return search.Upgrade(ctx, e.search, finder.DB) }
		p.tasks = []task{
			// Otherwise search would stay unavailable until the first event.
			untilDone(API, "create search indices", e.search.Prepare),
			every(Consumers, "upgrade search indices", 30*time.Second, upgrade),
		}
	}
	return p, nil
}
