package worker

import (
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	activities "github.com/vigil-health/vigil/activities/discharge"
	"github.com/vigil-health/vigil/internal/flow"
	workflows "github.com/vigil-health/vigil/workflows/discharge"
)

// Summaries is the queue on which discharge summaries are made, a few at a time.
func Summaries(effects *activities.Activities) Queue {
	return Queue{name: flow.SummaryQueue, options: worker.Options{MaxConcurrentActivityExecutionSize: 4}, register: func(registry worker.Registry) {
		registry.RegisterWorkflowWithOptions(workflows.Workflow, workflow.RegisterOptions{Name: flow.SummaryWorkflow})
		registry.RegisterActivity(effects)
	}}
}
