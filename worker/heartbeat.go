package worker

import (
	"context"
	"sync"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/interceptor"

	"github.com/vigil-health/vigil/internal/platform/ticker"
)

const beatsPerTimeout = 4

// heartbeats beats for every activity that has a heartbeat timeout. That lets Temporal tell a long step
// from a dead worker, and brings an operator's cancellation to the step.
type heartbeats struct {
	interceptor.WorkerInterceptorBase
}

func (*heartbeats) InterceptActivity(_ context.Context, next interceptor.ActivityInboundInterceptor) interceptor.ActivityInboundInterceptor {
	return &beating{interceptor.ActivityInboundInterceptorBase{Next: next}}
}

type beating struct {
	interceptor.ActivityInboundInterceptorBase
}

func (b *beating) ExecuteActivity(ctx context.Context, in *interceptor.ExecuteActivityInput) (any, error) {
	timeout := activity.GetInfo(ctx).HeartbeatTimeout
	if timeout == 0 {
		return b.Next.ExecuteActivity(ctx, in)
	}
	var beats sync.WaitGroup
	defer beats.Wait()
	working, done := context.WithCancel(ctx)
	defer done()
	beats.Go(func() {
		for ticker.Sleep(working, timeout/beatsPerTimeout) {
			activity.RecordHeartbeat(ctx)
		}
	})
	return b.Next.ExecuteActivity(ctx, in)
}
