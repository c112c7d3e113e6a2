package app

import (
	activities "github.com/vigil-health/vigil/activities/bundles"
	"github.com/vigil-health/vigil/worker"
)

// newBundles keeps the sepsis bundles' deadlines. The sepsis scorer starts them: see newScoring.
func newBundles(e *env) (part, error) {
	queue := e.taskQueue(worker.Bundles, &activities.Activities{DB: e.pools.get(bundlesPool), Policy: e.policy})
	return part{tasks: []task{queue}}, nil
}
