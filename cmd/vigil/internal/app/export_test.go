package app

import (
	"maps"
	"slices"

	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// Pools are all that the process has opened.
func (a *App) Pools() []*postgres.DB { return slices.Collect(maps.Values(a.env.pools.open)) }
