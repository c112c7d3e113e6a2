package app

import (
	"context"

	activities "github.com/vigil-health/vigil/activities/bundles"
	"github.com/vigil-health/vigil/consumers/notification"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/monitor/bundles"
	"github.com/vigil-health/vigil/worker"
)

func (a *App) wireBundles() {
	database, temporal := a.pool("bundles", 3), a.temporal()
	a.effects[rules.SepsisScorer] = append(a.effects[rules.SepsisScorer], bundles.Service{Policy: a.Policy}.Advance)
	a.notifiers = append(a.notifiers, notification.Bundles(database, temporal))
	tasks := worker.Bundles(&activities.Activities{DB: database, Policy: a.Policy})
	a.task(Worker, func(ctx context.Context) { tasks.Run(ctx, temporal) })
}
