package app

import (
	"context"
	"time"

	groups "github.com/vigil-health/vigil/consumers/scoring"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/monitor/overdue"
	"github.com/vigil-health/vigil/internal/monitor/scoring"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/ticker"
	"github.com/vigil-health/vigil/internal/web/api"
)

func (a *App) wireAPI() { api.Register(a.Router, a.Policy) }

func (a *App) wireScoring() {
	database := a.pool("scoring", 8, postgres.ByKey...)
	for _, scorer := range groups.Scorers(database, a.Policy, a.effects) {
		a.groups = append(a.groups, scorer.Group)
		a.task(Consumers, func(ctx context.Context) {
			ticker.Every(ctx, "recheck monitor values", scoring.RecheckInterval, func(ctx context.Context) error { return scorer.Engine.Recheck(ctx, postgres.Now()) })
		})
	}
	a.task(Consumers, func(ctx context.Context) {
		ticker.Every(ctx, "end time off the ward", 5*time.Second, func(ctx context.Context) error { return intake.EndExpiredOffWard(ctx, database, postgres.Now()) })
	})
	a.task(Consumers, overdue.Sweep{DB: database, Policy: a.Policy}.Run)
}
