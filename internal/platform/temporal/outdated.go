package temporal

import (
	"context"
	"fmt"
	"log/slog"
	"slices"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflow/v1"
	"go.temporal.io/sdk/client"
	"golang.org/x/sync/errgroup"

	"github.com/vigil-health/vigil/internal/flow"
)

const endingsAtOnce = 4

// EndOutdated terminates a queue's workflows that were started for earlier code, apart from those of some types.
func EndOutdated(ctx context.Context, workflows client.Client, queue string, spared []string) error {
	running, err := listRunning(ctx, workflows, "TaskQueue = '"+queue+"'")
	if err != nil {
		return err
	}
	outdated := slices.DeleteFunc(running, func(run *workflow.WorkflowExecutionInfo) bool {
		return flow.RevisionOf(run.GetMemo()) >= flow.Revision || slices.Contains(spared, run.GetType().GetName())
	})
	if len(outdated) == 0 {
		return nil
	}
	slog.Info("replacing the workflows of an earlier release", "queue", queue, "workflows", len(outdated))
	reason := "Vigil was upgraded. If this process is still open, a new run with the same id carries it on."
	var ending errgroup.Group
	ending.SetLimit(endingsAtOnce)
	for _, run := range outdated {
		ending.Go(func() error {
			return End(ctx, workflows, run.GetExecution().GetWorkflowId(), run.GetExecution().GetRunId(), reason)
		})
	}
	return ending.Wait()
}

// End terminates a run or, with no run id, a workflow's latest. One that is not running is left alone.
func End(ctx context.Context, workflows client.Client, id, runID, reason string) error {
	err := workflows.TerminateWorkflow(ctx, id, runID, reason)
	if err != nil && !is[*serviceerror.NotFound](err) {
		return fmt.Errorf("end workflow %s: %w", id, err)
	}
	return nil
}
