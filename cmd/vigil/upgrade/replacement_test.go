package upgrade_test

import (
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"

	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/testkit/flowtest"
)

func (s *site) temporal() client.Client {
	temporal, err := client.Dial(client.Options{HostPort: s.Temporal})
	require.NoError(s.t, err)
	s.t.Cleanup(temporal.Close)
	return temporal
}

func (s *site) runs(query string) []*workflow.WorkflowExecutionInfo {
	listed, err := s.temporal().ListWorkflow(s.t.Context(), &workflowservice.ListWorkflowExecutionsRequest{Query: query, PageSize: 1000})
	require.NoError(s.t, err)
	return listed.GetExecutions()
}

// checkWorkflowsWereReplaced follows the stories, each of which has seen its own process go on.
func checkWorkflowsWereReplaced(s *site) {
	temporal := s.temporal()
	replaced := map[string]bool{}
	for _, run := range s.runs(flow.AllRuns) {
		id := run.GetExecution().GetWorkflowId()
		if run.GetStartTime().AsTime().Before(s.started) {
			assert.NotEqual(s.t, enums.WORKFLOW_EXECUTION_STATUS_RUNNING, run.GetStatus(), "the release's run of %s goes on", id)
		}
		if run.GetStatus() == enums.WORKFLOW_EXECUTION_STATUS_TERMINATED {
			replaced[run.GetType().GetName()] = true
		}
		for _, event := range flowtest.History(s.t, temporal, id, run.GetExecution().GetRunId()).GetEvents() {
			cause := event.GetWorkflowTaskFailedEventAttributes().GetCause()
			assert.NotEqual(s.t, enums.WORKFLOW_TASK_FAILED_CAUSE_NON_DETERMINISTIC_ERROR, cause, id)
			assert.NotEqual(s.t, enums.WORKFLOW_TASK_FAILED_CAUSE_WORKFLOW_WORKER_UNHANDLED_FAILURE, cause, id)
		}
	}
	for _, kind := range []string{"Paging", "SepsisBundle", "DischargeSummary", "Recovery", "QualityReport"} {
		assert.True(s.t, replaced[kind], "the release left no %s running", kind)
	}
}
