package flow

import (
	"time"

	"go.temporal.io/sdk/workflow"
)

// AwaitWake waits for a WakeSignal, which it leaves unread, or until a time if one is given.
func AwaitWake(ctx workflow.Context, until time.Time, summary string) error {
	wake := workflow.GetSignalChannel(ctx, WakeSignal)
	woken := func() bool { return wake.Len() > 0 }
	if until.IsZero() {
		return workflow.Await(ctx, woken)
	}
	// A worker whose clock is behind Temporal's names a time that has passed; the floor keeps that from spinning.
	timeout := max(until.Sub(workflow.Now(ctx)), time.Second)
	timing, cancel := workflow.WithCancel(ctx)
	defer cancel()
	_, err := workflow.AwaitWithOptions(timing, workflow.AwaitOptions{Timeout: timeout, TimerOptions: workflow.TimerOptions{Summary: summary}}, woken)
	return err
}
