package worker

import (
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	canaryactivities "github.com/vigil-health/vigil/activities/canary"
	activities "github.com/vigil-health/vigil/activities/recovery"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/workflows/canary"
	workflows "github.com/vigil-health/vigil/workflows/recovery"
)

// Recovery is the queue on which cases are retried. Retries borrow their groups' connections, so few run at once.
func Recovery(effects *activities.Activities) Queue {
	options := worker.Options{MaxConcurrentActivityExecutionSize: 2, WorkerActivitiesPerSecond: 8}
	return Queue{name: flow.RecoveryQueue, options: options, register: func(registry worker.Registry) {
		registry.RegisterWorkflowWithOptions(workflows.Workflow, workflow.RegisterOptions{Name: flow.RecoveryWorkflow})
		registry.RegisterActivity(effects)
	}}
}

// Canary is the queue on which the canary passes through Temporal.
func Canary(effects *canaryactivities.Activities) Queue {
	return Queue{name: flow.CanaryQueue, register: func(registry worker.Registry) {
		registry.RegisterWorkflowWithOptions(canary.Workflow, workflow.RegisterOptions{Name: flow.CanaryWorkflow})
		registry.RegisterActivity(effects)
	}}
}
