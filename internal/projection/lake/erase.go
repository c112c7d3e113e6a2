package lake

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/platform/s3"
	"github.com/vigil-health/vigil/internal/projection/lake/lakedb"
)

// erased has erased patients' stays, and the alerts about them that name no stay.
type erased map[uuid.UUID]bool

func (l Lake) erased(ctx context.Context) (erased, error) {
	all := erased{}
	if l.Erasures == nil {
		return all, nil
	}
	ids, err := lakedb.New(l.Erasures).ErasedFromLake(ctx)
	if err != nil {
		return nil, fmt.Errorf("look for erased patients: %w", err)
	}
	for _, id := range ids {
		all[id] = true
	}
	return all, nil
}

// EraseStaged takes erased patients' rows out of the files that are on their way to the tables.
// From then on, no compaction can put such a row into a table.
func (l Lake) EraseStaged(ctx context.Context) error {
	var after Shard
	for {
		shards, err := l.Pending(ctx, after)
		if err != nil {
			return err
		}
		if len(shards) == 0 {
			break
		}
		for _, shard := range shards {
			if _, err := l.Compact(ctx, shard); err != nil {
				return err
			}
			after = shard
		}
	}
	for kind := range formats {
		if _, err := l.eraseUnder(ctx, kind, rebuilding+kind.folder()); err != nil {
			return err
		}
	}
	return nil
}

// EraseDay rewrites those of a day's table files that have an erased patient's rows, and counts the rows. It follows EraseStaged.
func (l Lake) EraseDay(ctx context.Context, day time.Time) (rows int, err error) {
	for _, kind := range slices.Sorted(maps.Keys(formats)) {
		dropped, err := l.eraseUnder(ctx, kind, tables+kind.folder()+"date="+day.UTC().Format(time.DateOnly)+"/")
		rows += dropped
		if err != nil {
			return rows, err
		}
	}
	return rows, nil
}

func (l Lake) eraseUnder(ctx context.Context, kind Kind, prefix string) (rows int, err error) {
	keys, err := l.keys(ctx, prefix)
	if err != nil || len(keys) == 0 {
		return 0, err
	}
	gone, err := l.erased(ctx)
	if err != nil {
		return 0, err
	}
	for _, key := range keys {
		// Few files have the patient, and reading one costs much less than writing it.
		var hasErased bool
		if err := l.scan(ctx, kind, key, func(row Row) { hasErased = hasErased || gone[row.about()] }); err != nil {
			return rows, err
		}
		if !hasErased {
			continue
		}
		dropped, err := l.rewrite(ctx, kind, key)
		if err != nil {
			return rows, err
		}
		rows += dropped
	}
	return rows, nil
}

func (l Lake) rewrite(ctx context.Context, kind Kind, key string) (dropped int, err error) {
	for {
		rest, version, err := l.open(ctx, kind, key)
		if err != nil || rest.dropped() == 0 {
			return 0, err
		}
		err = l.replace(ctx, key, version, rest)
		if !errors.Is(err, s3.ErrChanged) {
			return rest.dropped(), err
		}
	}
}
