// Package lake keeps events as Parquet on S3. Rows are staged under incoming/
// at least once, and compacted into tables/, where each stands exactly once.
package lake

import (
	"context"
	"fmt"
	"regexp"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/platform/s3"
)

const (
	incoming    = "incoming/"
	tables      = "tables/"
	contentType = "application/vnd.apache.parquet"
)

// Kind names a table.
type Kind string

// The tables.
const (
	Observations Kind = "observations"
	Alerts       Kind = "alerts"
	Encounters   Kind = "encounters"
)

// Shard is the rows of one kind, hour and Kafka partition. The hour is the event's
// own, so every copy of a row falls in the same shard, whenever it is written.
type Shard string

// stagedKey matches what Stage writes, and captures the shard and its kind.
var stagedKey = regexp.MustCompile(`^` + incoming + `(kind=(\w+)/date=[\d-]+/hour-\d\d-partition--?\d+)\.[\da-f-]+\.parquet$`)

// ShardOf places a row whose event occurred at a time.
func ShardOf(row Row, occurred time.Time, partition int32) Shard {
	occurred = occurred.UTC()
	return Shard(fmt.Sprintf("kind=%s/date=%s/hour-%02d-partition-%d", row.kind(), occurred.Format(time.DateOnly), occurred.Hour(), partition))
}

func (s Shard) stagedPrefix() string { return incoming + string(s) + "." }
func (s Shard) tableKey() string     { return tables + string(s) + ".parquet" }

// Lake is the bucket that holds the tables.
type Lake struct{ Bucket *s3.Bucket }

// Stage writes some of a shard's rows. The name is new each time, so compaction never deletes a file that it has not read.
func (l Lake) Stage(ctx context.Context, shard Shard, rows []Row) error {
	file := newFile[rows[0].kind()]()
	if err := file.add(rows); err != nil {
		return fmt.Errorf("encode rows of %s: %w", shard, err)
	}
	content, err := file.finish()
	if err != nil {
		return fmt.Errorf("encode rows of %s: %w", shard, err)
	}
	return l.Bucket.Put(ctx, shard.stagedPrefix()+uuid.Must(uuid.NewV7()).String()+".parquet", contentType, content)
}
