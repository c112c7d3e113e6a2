package scoring

import (
	"context"
	"sync"
	"time"

	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/ticker"
)

// suspectsAtOnce lets a suspect that was only unlucky go past one that hangs.
const suspectsAtOnce = 2

// Run does all of the engine's work that no event starts, until ctx ends.
func (e *Engine) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	every := func(name string, interval time.Duration, work func(context.Context) error) {
		running.Go(func() { ticker.Every(ctx, name, interval, work) })
	}
	running.Go(func() { e.runRescoring(ctx) })
	running.Go(func() { e.runLate(ctx) })
	every("recheck monitor values", time.Second, func(ctx context.Context) error { return e.Recheck(ctx, postgres.Now()) })
	every("retry parked changes", firstRetry/2, func(ctx context.Context) error { return e.RetryParked(ctx, postgres.Now()) })
	for range suspectsAtOnce {
		every("score a stay by itself", suspectPause/2, func(ctx context.Context) error { return e.WorkOnSuspects(ctx, time.Now) })
	}
}
