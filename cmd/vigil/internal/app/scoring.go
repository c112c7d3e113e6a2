package app

import (
	"context"
	"time"

	groups "github.com/vigil-health/vigil/consumers/scoring"
	"github.com/vigil-health/vigil/internal/api"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/keep"
	"github.com/vigil-health/vigil/internal/rounds"
	"github.com/vigil-health/vigil/internal/scoring"
	"github.com/vigil-health/vigil/internal/store"
)

func (a *App) wireAPI() { api.Register(a.Router, a.Policy) }

func (a *App) wireScoring() {
	database := a.pool("scoring", 8, store.ByKey...)
	for _, scorer := range groups.Scorers(database, a.Policy, a.effects) {
		a.groups = append(a.groups, scorer.Group)
		a.task(Consumers, func(ctx context.Context) {
			keep.Every(ctx, "recheck monitor values", scoring.RecheckInterval, func(ctx context.Context) error { return scorer.Engine.Recheck(ctx, store.Now()) })
		})
	}
	a.task(Consumers, func(ctx context.Context) {
		keep.Every(ctx, "end time off the ward", 5*time.Second, func(ctx context.Context) error { return intake.EndExpiredOffWard(ctx, database, store.Now()) })
	})
	a.task(Consumers, rounds.Sweep{DB: database, Policy: a.Policy}.Run)
}
