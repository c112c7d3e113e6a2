package temporal

import (
	"context"
	"fmt"
	"strings"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
)

// Ping asks after a workflow that does not exist. A key for one namespace may do that, as it may not call
// CheckHealth, and the answer shows that the namespace, the history service and its database are all there.
func Ping(ctx context.Context, workflows client.Client) error {
	_, err := workflows.DescribeWorkflow(ctx, "vigil-ping", "")
	if err != nil && !is[*serviceerror.NotFound](err) {
		return fmt.Errorf("reach Temporal: %w", err)
	}
	return nil
}

// Running gives the ids of the running workflows of some types. It can be a second or so behind.
func Running(ctx context.Context, workflows client.Client, types []string) (map[string]bool, error) {
	runs, err := listRunning(ctx, workflows, "WorkflowType IN ('"+strings.Join(types, "', '")+"')")
	if err != nil {
		return nil, err
	}
	running := map[string]bool{}
	for _, run := range runs {
		running[run.GetExecution().GetWorkflowId()] = true
	}
	return running, nil
}

func listRunning(ctx context.Context, workflows client.Client, condition string) ([]*workflow.WorkflowExecutionInfo, error) {
	request := &workflowservice.ListWorkflowExecutionsRequest{Query: "ExecutionStatus = 'Running' AND " + condition, PageSize: 1000}
	var runs []*workflow.WorkflowExecutionInfo
	for {
		page, err := workflows.ListWorkflow(ctx, request)
		if err != nil {
			return nil, fmt.Errorf("list the running workflows: %w", err)
		}
		runs = append(runs, page.GetExecutions()...)
		request.NextPageToken = page.GetNextPageToken()
		if len(request.NextPageToken) == 0 {
			return runs, nil
		}
	}
}
