package cli

import (
	"context"
	"log/slog"
	"time"

	"github.com/vigil-health/vigil/internal/dev/stack"
	"github.com/vigil-health/vigil/internal/platform/ticker"
)

// startSearch starts the search server behind the others, and does not wait for it: no page needs it.
func (r *devRun) startSearch(ctx context.Context) error {
	url, start, err := r.stack.PlanSearch()
	if err != nil {
		return err
	}
	r.settings.Search = url
	r.background.Go(func() {
		_, err := start(ctx)
		if err != nil && ctx.Err() == nil {
			r.searchFailed.Store(true)
			slog.Error("running without search", "error", err)
		}
	})
	return nil
}

// awaitSearchProcess waits until there is a pid for dev.json, which is long before the server answers.
// It does not wait out a slow first download: dev.json is written again when the pid comes.
func (r *devRun) awaitSearchProcess(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	for r.stack.PIDs()[stack.SearchServer] == 0 && !r.searchFailed.Load() {
		if !ticker.Sleep(ctx, 20*time.Millisecond) {
			return
		}
	}
}
