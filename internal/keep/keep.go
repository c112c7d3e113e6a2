// Package keep holds the two shapes of background work: something that runs
// until it fails and is then started again, and something done at intervals.
package keep

import (
	"context"
	"log/slog"
	"time"
)

// Backoff spaces out attempts. Its ceiling is low because a page may be waiting on the next one.
type Backoff struct{ delay time.Duration }

const firstDelay, longestDelay = 50 * time.Millisecond, 2 * time.Second

// Wait sleeps for longer each time, and reports whether ctx is still live.
func (b *Backoff) Wait(ctx context.Context) bool {
	b.delay = min(max(2*b.delay, firstDelay), longestDelay)
	return Sleep(ctx, b.delay)
}

// Reset follows a success.
func (b *Backoff) Reset() { b.delay = 0 }

// Sleep reports whether the time passed before ctx ended.
func Sleep(ctx context.Context, span time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(span):
		return true
	}
}

// Trying calls work until it returns nil or ctx ends, and reports whether it succeeded.
func Trying(ctx context.Context, name string, work func(context.Context) error) bool {
	var backoff Backoff
	for {
		started := time.Now()
		err := work(ctx)
		if err == nil || ctx.Err() != nil {
			return err == nil
		}
		if time.Since(started) > 10*longestDelay {
			backoff.Reset()
		}
		slog.Warn("will try again", "task", name, "error", err)
		if !backoff.Wait(ctx) {
			return false
		}
	}
}

// Every calls work at once and then at each interval, until ctx ends. A failure waits for the next turn.
func Every(ctx context.Context, name string, interval time.Duration, work func(context.Context) error) {
	for live := true; live; live = Sleep(ctx, interval) {
		if err := work(ctx); err != nil && ctx.Err() == nil {
			slog.Warn("will try again", "task", name, "error", err)
		}
	}
}
