// Package retry repeats work that failed, with exponential back-off and jitter.
package retry

import (
	"context"
	"log/slog"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/vigil-health/vigil/internal/platform/ticker"
)

// The longest delay is low because a page may be waiting on the next attempt.
const firstDelay, longestDelay = 50 * time.Millisecond, 2 * time.Second

// NewBackoff gives the delays between attempts.
func NewBackoff() backoff.BackOff {
	return &backoff.ExponentialBackOff{InitialInterval: firstDelay, Multiplier: 2, RandomizationFactor: 0.25, MaxInterval: longestDelay}
}

// Forever calls work until it returns nil or ctx ends, and reports whether it succeeded.
func Forever(ctx context.Context, name string, work func(context.Context) error) bool {
	delays := NewBackoff()
	for {
		started := time.Now()
		err := work(ctx)
		if err == nil || ctx.Err() != nil {
			return err == nil
		}
		// Work that ran well for a while has met a new fault, not the last one again.
		if time.Since(started) > 10*longestDelay {
			delays.Reset()
		}
		slog.Warn("will try again", "task", name, "error", err)
		if !ticker.Sleep(ctx, delays.NextBackOff()) {
			return false
		}
	}
}
