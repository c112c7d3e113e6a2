// Package lake holds the side effects of the lake's compaction.
package lake

import (
	"context"
	"errors"

	"go.temporal.io/sdk/temporal"

	"github.com/vigil-health/vigil/internal/projection/lake"
)

// Shard is named here for the workflow, which may not import the lake's drivers.
type Shard = lake.Shard

// Compacted counts what CompactShard did.
type Compacted = lake.Compacted

// Activities are safe to repeat, and to run at the same time.
type Activities struct {
	Lake   lake.Lake
	Export lake.Export
}

// StageScoresAndPages counts the rows that it staged.
func (a *Activities) StageScoresAndPages(ctx context.Context) (int, error) {
	return a.Export.Run(ctx)
}

// PendingShards gives the next shards after one that have staged files, few enough for one history.
func (a *Activities) PendingShards(ctx context.Context, after Shard) ([]Shard, error) {
	const most = 100
	shards, err := a.Lake.Pending(ctx, after)
	return shards[:min(len(shards), most)], err
}

// CompactShard moves one shard's staged rows into its table file.
func (a *Activities) CompactShard(ctx context.Context, shard Shard) (Compacted, error) {
	done, err := a.Lake.Compact(ctx, shard)
	if errors.Is(err, lake.ErrUnreadable) {
		err = temporal.NewNonRetryableApplicationError(err.Error(), "Unreadable", nil)
	}
	return done, err
}
