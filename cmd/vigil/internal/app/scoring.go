package app

import (
	"context"
	"time"

	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/monitor/bundles"

	"github.com/vigil-health/vigil/cmd/vigil/internal/retention"
	groups "github.com/vigil-health/vigil/consumers/scoring"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/monitor/overdue"
	"github.com/vigil-health/vigil/internal/monitor/scoring"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/ticker"
)

// newScoring has a consumer group for each scorer, and the sweeps that find what no event announces.
func newScoring(e *env) (part, error) {
	database := e.pools.get(scoringPool)
	careBundles := bundles.Service{Policy: e.policy}
	effects := map[string][]scoring.Effect{}
	for _, scorer := range rules.ScorerNames {
		effects[scorer] = []scoring.Effect{careBundles.FollowAlerts}
	}
	effects[rules.SepsisScorer] = []scoring.Effect{careBundles.Advance}
	// The pager does this work too, so that a page needs no other process.
	roles := []Role{Consumers, Pager}
	endOffWard := func(ctx context.Context) error { return intake.EndExpiredOffWard(ctx, database, postgres.Now()) }
	endOrders := func(ctx context.Context) error {
		return intake.Service{Policy: e.policy}.EndExpiredOrders(ctx, database, postgres.Now())
	}
	nameWards := func(ctx context.Context) error {
		return intake.Service{Policy: e.policy}.FollowWardNames(ctx, database)
	}
	p := part{tasks: []task{
		{roles: roles, run: overdue.Sweep{DB: database, Policy: e.policy}.Run},
		{roles: roles, run: func(ctx context.Context) { ticker.Every(ctx, "end time off the ward", 5*time.Second, endOffWard) }},
		{roles: roles, run: func(ctx context.Context) { ticker.Every(ctx, "end expired orders", 5*time.Second, endOrders) }},
		{roles: roles, run: func(ctx context.Context) { ticker.Every(ctx, "follow the wards' names", 2*time.Second, nameWards) }},
	}}
	sweep := &scoring.Sweep{DB: e.pools.get(sweepPool), Policy: e.policy}
	for _, scorer := range groups.Scorers(database, e.cases(scoringPool), e.policy, effects) {
		scorer.Group.Handler = retention.SkipExpiredIfRefused{DB: database, Next: scorer.Group.Handler}
		p.groups = append(p.groups, scorer.Group)
		p.tasks = append(p.tasks, task{roles: roles, run: scorer.Engine.Run})
		sweep.Engines = append(sweep.Engines, scorer.Engine)
	}
	p.tasks = append(p.tasks, task{roles: roles, run: sweep.Run})
	return p, nil
}
