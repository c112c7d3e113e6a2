package worker

import (
	"fmt"

	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/workflow"

	"github.com/vigil-health/vigil/internal/flow"
)

// revisionGuard keeps this code from writing to the history of a workflow that was started for other code.
type revisionGuard struct {
	interceptor.WorkerInterceptorBase
	scheduled byName
}

func (g *revisionGuard) InterceptWorkflow(_ workflow.Context, next interceptor.WorkflowInboundInterceptor) interceptor.WorkflowInboundInterceptor {
	return &guarded{WorkflowInboundInterceptorBase: interceptor.WorkflowInboundInterceptorBase{Next: next}, scheduled: g.scheduled}
}

type guarded struct {
	interceptor.WorkflowInboundInterceptorBase
	scheduled byName
}

func (g *guarded) Init(next interceptor.WorkflowOutboundInterceptor) error {
	return g.Next.Init(&stamper{interceptor.WorkflowOutboundInterceptorBase{Next: next}})
}

func (g *guarded) ExecuteWorkflow(ctx workflow.Context, in *interceptor.ExecuteWorkflowInput) (any, error) {
	info := workflow.GetInfo(ctx)
	revision := flow.RevisionOf(info.Memo)
	if revision != flow.Revision && g.scheduled[info.WorkflowType.Name] == nil {
		// A panic fails only this task, which Temporal then offers to another worker.
		panic(fmt.Sprintf("the workflow is of revision %d, and this worker's code of revision %d", revision, flow.Revision))
	}
	return g.Next.ExecuteWorkflow(ctx, in)
}

// stamper gives each child workflow the revision.
type stamper struct {
	interceptor.WorkflowOutboundInterceptorBase
}

func (s *stamper) ExecuteChildWorkflow(ctx workflow.Context, name string, args ...any) workflow.ChildWorkflowFuture {
	options := workflow.GetChildWorkflowOptions(ctx)
	options.Memo = flow.Memo()
	return s.Next.ExecuteChildWorkflow(workflow.WithChildOptions(ctx, options), name, args...)
}
