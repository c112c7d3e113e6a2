package bundles_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
)

// listener hears the summaries of a workflow's steps and timers.
type listener struct {
	interceptor.WorkerInterceptorBase
	lines []string
}

type inbound struct {
	interceptor.WorkflowInboundInterceptorBase
	listener *listener
}

type outbound struct {
	interceptor.WorkflowOutboundInterceptorBase
	listener *listener
}

func (l *listener) InterceptWorkflow(_ workflow.Context, next interceptor.WorkflowInboundInterceptor) interceptor.WorkflowInboundInterceptor {
	return &inbound{interceptor.WorkflowInboundInterceptorBase{Next: next}, l}
}

func (i *inbound) Init(next interceptor.WorkflowOutboundInterceptor) error {
	return i.Next.Init(&outbound{interceptor.WorkflowOutboundInterceptorBase{Next: next}, i.listener})
}

func (o *outbound) ExecuteActivity(ctx workflow.Context, name string, args ...any) workflow.Future {
	o.listener.lines = append(o.listener.lines, name+": "+workflow.GetActivityOptions(ctx).Summary)
	return o.Next.ExecuteActivity(ctx, name, args...)
}

func (o *outbound) AwaitWithOptions(ctx workflow.Context, options workflow.AwaitOptions, condition func() bool) (bool, error) {
	o.listener.lines = append(o.listener.lines, options.TimerOptions.Summary)
	return o.Next.AwaitWithOptions(ctx, options, condition)
}

func TestTimersAndStepsNameTheirElement(t *testing.T) {
	w := start(t, "hour-1")
	heard := &listener{}
	w.SetWorkerOptions(worker.Options{Interceptors: []interceptor.WorkerInterceptor{heard}})
	w.charted("lactate=1")
	w.did(0, "blood_cultures")
	w.at(2*time.Hour, func() { w.did(2*time.Hour, "antibiotics") })
	w.run()
	assert.Equal(t, []string{
		"ReadChecklist: Read the checklist",
		"Antibiotics due by 09:00 (reminder at 08:45)",
		"RemindWard: Remind the ward: antibiotics due by 09:00",
		"Antibiotics due by 09:00",
		"PageOverdue: Page the ward: antibiotics overdue",
		"ReadChecklist: Read the checklist",
	}, heard.lines)
}
