package board

import (
	"context"
	"time"
)

// Look is one turn of Run, for tests that decide when it comes.
func (b *Board) Look(ctx context.Context) { b.watcher.lookAtAll(ctx) }

// UpdatesKept is how many versions a screen can miss before it is sent the whole board.
const UpdatesKept = updatesKept

// EndViewings has the time pass for which audit entries stand.
func (b *Board) EndViewings() {
	b.viewings.mu.Lock()
	defer b.viewings.mu.Unlock()
	b.viewings.bitsFrom = time.Time{}
	for _, seen := range b.viewings.current {
		seen.ends = time.Time{}
	}
}
