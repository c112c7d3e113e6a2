package board

import "context"

// Look is one turn of Run, for tests that decide when it comes.
func (b *Board) Look(ctx context.Context) { b.watcher.lookAtAll(ctx) }

// UpdatesKept is how many versions a screen can miss before it is sent the whole board.
const UpdatesKept = updatesKept
