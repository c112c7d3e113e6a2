// Package canary holds the side effect of the canary's workflow.
package canary

import (
	"context"
	"time"

	"github.com/vigil-health/vigil/internal/ops/canary"
)

// Activities are safe to repeat.
type Activities struct{ Canary *canary.Canary }

// QueueCanary takes the canary from the worker to the pager's queue.
func (a *Activities) QueueCanary(ctx context.Context, sentAt time.Time) error {
	return a.Canary.PassWorker(ctx, sentAt)
}
