// Package ticker runs background work at intervals.
package ticker

import (
	"context"
	"log/slog"
	"time"
)

// Every calls work at once and then an interval after each call, until ctx ends. A failure waits for the next turn.
func Every(ctx context.Context, name string, interval time.Duration, work func(context.Context) error) {
	Paced(ctx, name, func() time.Duration { return interval }, work)
}

// Paced is Every, with an interval that can change.
func Paced(ctx context.Context, name string, interval func() time.Duration, work func(context.Context) error) {
	for {
		err := work(ctx)
		if err != nil && ctx.Err() == nil {
			slog.Warn("will try again", "task", name, "error", err)
		}
		if !Sleep(ctx, interval()) {
			return
		}
	}
}

// Sleep reports whether the time passed before ctx ended.
func Sleep(ctx context.Context, span time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(span):
		return true
	}
}
