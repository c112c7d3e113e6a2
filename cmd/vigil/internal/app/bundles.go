package app

import (
	activities "github.com/vigil-health/vigil/activities/bundles"
	"github.com/vigil-health/vigil/internal/ops/backstop"
	"github.com/vigil-health/vigil/worker"
)

// newBundles keeps the care bundles' deadlines. The scorers open them: see newScoring.
func newBundles(e *env) (part, error) {
	queue := e.taskQueue(worker.Bundles, &activities.Activities{DB: e.pools.get(bundlesPool), Policy: e.policy})
	deadlines := backstop.BundleDeadlines(e.pools.get(deadlinesPool), e.policy)
	return part{tasks: []task{queue, background(Pager, deadlines.Run)}}, nil
}
