package app

import (
	"context"
	"time"

	"github.com/vigil-health/vigil/cmd/vigil/internal/retention/retentiondb"
	"github.com/vigil-health/vigil/internal/ops/reconcile"
	"github.com/vigil-health/vigil/internal/paging"
	"github.com/vigil-health/vigil/internal/reporting"
	"github.com/vigil-health/vigil/worker"
)

// namespaceInterval is short enough for a new namespace to have its search attributes before its workflows are started.
const namespaceInterval = 2 * time.Second

// newReconciler gives Temporal whatever Postgres and the settings say that it should have.
func newReconciler(e *env) (part, error) {
	urgent := e.pools.get(reconcileUrgentPool)
	routine := e.pools.get(reconcileRoutinePool)
	kinds := []reconcile.Kind{
		reconcile.Episodes(urgent, paging.Service{Policy: e.policy}),
		reconcile.Bundles(urgent, e.policy),
		reconcile.Cases(routine),
		reconcile.Erasures(retentiondb.New(routine).UnfinishedErasures),
	}
	tasks := []task{every(Worker, "reconcile the namespace", namespaceInterval, e.namespace.Refresh)}
	if e.s3 != nil {
		kinds = append(kinds, reconcile.Summaries(routine))
		tasks = append(tasks, e.schedule("the lake's schedule", worker.CompactionSchedule(e.LakeCompactEvery)))
	}
	if e.s3 != nil && e.Reports {
		kinds = append(kinds, reconcile.Reports(routine, reporting.UnfinishedJobs))
		tasks = append(tasks, every(Worker, "reconcile the facilities' schedules", reconcile.Routine.Interval, func(ctx context.Context) error {
			return worker.NoteLostSchedules(ctx, e.temporal, routine)
		}))
	}
	for _, kind := range kinds {
		tasks = append(tasks, background(Worker, func(ctx context.Context) { reconcile.Run(ctx, e.temporal, kind) }))
	}
	return part{tasks: tasks}, nil
}
