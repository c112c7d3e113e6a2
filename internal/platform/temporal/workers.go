package temporal

import (
	"context"
	"fmt"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"

	"github.com/vigil-health/vigil/internal/flow"
)

// pollerSilence is well over the minute for which an idle poll lasts. Temporal itself lists a dead poller for five.
const pollerSilence = 100 * time.Second

// Pollers counts the workers that ask for a queue's workflow tasks. Activities would not do: a worker with no slot free asks for none.
func Pollers(ctx context.Context, workflows client.Client, queue string) (int, error) {
	described, err := workflows.DescribeTaskQueue(ctx, queue, enums.TASK_QUEUE_TYPE_WORKFLOW)
	if err != nil {
		return 0, fmt.Errorf("describe task queue %s: %w", queue, err)
	}
	var live int
	for _, poller := range described.GetPollers() {
		if time.Since(poller.GetLastAccessTime().AsTime()) < pollerSilence {
			live++
		}
	}
	return live, nil
}

// BlockedRuns is the query for workflows whose task has failed several times in a row, as it does on a panic.
const BlockedRuns = "ExecutionStatus = 'Running' AND TemporalReportedProblems IS NOT NULL"

// Blocked counts the BlockedRuns. It is not known to a Temporal that is too old to mark them.
func Blocked(ctx context.Context, workflows client.Client) (count int64, known bool, err error) {
	counted, err := workflows.CountWorkflow(ctx, &workflowservice.CountWorkflowExecutionsRequest{Query: BlockedRuns + " AND " + flow.AllRuns})
	if is[*serviceerror.InvalidArgument](err) {
		return 0, false, nil
	}
	if err != nil {
		return 0, false, fmt.Errorf("count the blocked workflows: %w", err)
	}
	return counted.GetCount(), true, nil
}
