package worker

import (
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	activities "github.com/vigil-health/vigil/activities/bundles"
	"github.com/vigil-health/vigil/internal/flow"
	workflows "github.com/vigil-health/vigil/workflows/bundles"
)

// Bundles is the queue on which sepsis bundles keep their deadlines.
func Bundles(effects *activities.Activities) Queue {
	return Queue{name: flow.BundleQueue, register: func(registry worker.Registry) {
		registry.RegisterWorkflowWithOptions(workflows.Workflow, workflow.RegisterOptions{Name: flow.BundleWorkflow})
		registry.RegisterActivity(effects)
	}}
}
