package lake

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/s3"
	"github.com/vigil-health/vigil/internal/projection/lake/lakedb"
)

// WriterGroup is the consumer group that stages events.
const WriterGroup = "data-lake-writer"

// rebuilding holds rows from Postgres, sorted into shards, until they have been compared with the tables.
const rebuilding = "rebuilding/"

var endOfTime = time.Date(9999, time.January, 1, 0, 0, 0, 0, time.UTC)

// Rebuild adds to the tables each row that Postgres calls for and they lack. It changes and removes none.
// It may run beside the writer and compaction, and be cut short or repeated.
type Rebuild struct {
	Lake Lake
	DB   *postgres.DB
	// Since leaves out what was recorded earlier.
	Since time.Time
	// Partitions is each topic's count, if the writer has never run and so has noted none.
	Partitions int
}

// Rebuilt counts what a rebuild did.
type Rebuilt struct {
	Checked, Added int
	// Unaudited stays lack the audit entries from which their rows in encounters are made.
	Unaudited int
}

// PartitionCounts are those of the topics that the writer has read.
func PartitionCounts(ctx context.Context, db postgres.Querier) (map[events.Topic]int, error) {
	counts, err := lakedb.New(db).PartitionCounts(ctx, WriterGroup)
	if err != nil {
		return nil, fmt.Errorf("read the topics' partition counts: %w", err)
	}
	partitions := map[events.Topic]int{}
	for _, count := range counts {
		partitions[events.Topic(count.Topic)] = count.Partitions
	}
	return partitions, nil
}

// Run sorts the rows into shards first, because Postgres gives them by stay and the tables hold them by hour.
func (r Rebuild) Run(ctx context.Context) (Rebuilt, error) {
	r.Lake.Erasures = r.DB
	s, err := newSorter(ctx, r.Lake, r.DB, rebuilding, r.Partitions)
	if err != nil {
		return Rebuilt{}, err
	}
	s.since, s.until = r.Since, endOfTime
	if err := s.sortStays(ctx); err != nil {
		return s.done, err
	}
	if err := s.sortAlerts(ctx); err != nil {
		return s.done, err
	}
	if err := s.sortAllPages(ctx); err != nil {
		return s.done, err
	}
	if err := s.spill(ctx); err != nil {
		return s.done, err
	}
	for {
		keys, err := r.Lake.Bucket.List(ctx, rebuilding, "", 1)
		if err != nil || len(keys) == 0 {
			return s.done, err
		}
		shard, _, known := parseStaged(incoming + keys[0][len(rebuilding):])
		if !known {
			return s.done, fmt.Errorf("%s is no file of Vigil's: move it away", keys[0])
		}
		added, err := r.Lake.fill(ctx, shard)
		s.done.Added += added
		if err != nil {
			return s.done, err
		}
	}
}

// fill moves into a shard's table those of its rows under rebuilding/ that the lake lacks.
func (l Lake) fill(ctx context.Context, shard Shard) (added int, err error) {
	sorted, err := l.keys(ctx, rebuilding+string(shard)+".")
	if err != nil {
		return 0, err
	}
	lacking, err := l.lacking(ctx, shard, sorted)
	if err != nil {
		return 0, err
	}
	added = len(lacking)
	for _, key := range sorted {
		if len(lacking) == 0 {
			break
		}
		var rows []Row
		err := l.scan(ctx, shard.kind(), key, func(row Row) {
			if lacking[row.change()] {
				delete(lacking, row.change())
				rows = append(rows, row)
			}
		})
		if err == nil && len(rows) > 0 {
			err = l.Stage(ctx, shard, rows)
		}
		if err != nil {
			return 0, err
		}
	}
	if _, err := l.Compact(ctx, shard); err != nil {
		return 0, err
	}
	for _, key := range sorted {
		if err := l.Bucket.Delete(ctx, key); err != nil {
			return added, err
		}
	}
	return added, nil
}

// lacking gives the changes in some files that the lake has no row for. It looks beyond the shard, since a row may
// have come by another partition, or have been audited in the hour before its event.
func (l Lake) lacking(ctx context.Context, shard Shard, sorted []string) (map[change]bool, error) {
	lacking := map[change]bool{}
	for _, key := range sorted {
		if err := l.scan(ctx, shard.kind(), key, func(row Row) { lacking[row.change()] = true }); err != nil {
			return nil, err
		}
	}
	strike := func(row Row) { delete(lacking, row.change()) }
	if err := l.scan(ctx, shard.kind(), shard.tableKey(), strike); err != nil {
		return nil, err
	}
	// Compaction deletes a staged file only after its table has the rows, so in this order none is missed.
	for _, folder := range []string{incoming, tables} {
		for _, hour := range shard.hours() {
			if len(lacking) == 0 {
				return lacking, nil
			}
			keys, err := l.keys(ctx, folder+hour)
			if err != nil {
				return nil, err
			}
			for _, key := range keys {
				if err := l.scan(ctx, shard.kind(), key, strike); err != nil {
					return nil, err
				}
			}
		}
	}
	return lacking, nil
}

func (l Lake) keys(ctx context.Context, prefix string) ([]string, error) {
	keys, err := l.Bucket.List(ctx, prefix, "", math.MaxInt)
	return slices.DeleteFunc(keys, func(key string) bool { return !strings.HasSuffix(key, ".parquet") }), err
}

// scan visits the rows of a file. One that is not there has none.
func (l Lake) scan(ctx context.Context, kind Kind, key string, visit func(Row)) error {
	content, err := l.Bucket.Get(ctx, key)
	if errors.Is(err, s3.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	// The decoder's own error could quote the file.
	if formats[kind].scan(content, visit) != nil {
		return fmt.Errorf("%s is %w: move it away, and rebuild again", key, ErrUnreadable)
	}
	return nil
}
