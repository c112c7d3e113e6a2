package worker

import (
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	activities "github.com/vigil-health/vigil/activities/paging"
	"github.com/vigil-health/vigil/internal/flow"
	workflows "github.com/vigil-health/vigil/workflows/paging"
)

// Paging is the queue on which episodes escalate.
func Paging(effects *activities.Activities) Queue {
	return Queue{name: flow.PagingQueue, register: func(registry worker.Registry) {
		registry.RegisterWorkflowWithOptions(workflows.Workflow, workflow.RegisterOptions{Name: flow.PagingWorkflow})
		registry.RegisterActivity(effects)
	}}
}
