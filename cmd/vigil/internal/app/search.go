package app

import (
	"context"

	indexer "github.com/vigil-health/vigil/consumers/search"
	"github.com/vigil-health/vigil/internal/ops/health"
	"github.com/vigil-health/vigil/internal/platform/retry"
	"github.com/vigil-health/vigil/internal/projection/search"
	"github.com/vigil-health/vigil/internal/web/api"
)

// SearchSettings name the search indices.
type SearchSettings struct {
	SearchPrefix string `default:"vigil-" help:"Start of every index name."`
}

func (a *App) wireSearch() {
	finder := search.Finder{DB: a.pool("search", 4)}
	if a.Search != "" {
		server, err := search.Open(a.Search, a.SearchPrefix)
		if err != nil {
			a.mistakes = append(a.mistakes, err)
			return
		}
		finder.Server = server
		a.check(true, "search", health.Ping(server.Ping))
		a.groups = append(a.groups, indexer.Group(server, finder.DB))
		// Otherwise search would stay unavailable until the first event.
		a.task(API, func(ctx context.Context) { retry.Forever(ctx, "create search indices", server.Prepare) })
	}
	api.RegisterSearch(a.Router, finder, a.pool("analytics", 2))
}
