// Package lake keeps events as Parquet on S3. Rows are staged under incoming/
// at least once, and compacted into tables/, where each stands exactly once.
package lake

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/platform/postgres"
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
	Scores       Kind = "scores"
	Pages        Kind = "pages"
	Bundles      Kind = "bundles"
)

func (k Kind) folder() string { return "kind=" + string(k) + "/" }

// Shard is the rows of one kind, hour and Kafka partition. The hour is the event's
// own, so every copy of a row falls in the same shard, whenever it is written.
type Shard string

// stagedKey matches what Stage writes, and captures the shard and its kind.
var stagedKey = regexp.MustCompile(`^` + incoming + `(kind=(\w+)/date=[\d-]+/hour-\d\d-partition--?\d+)\.[\da-f-]+\.parquet$`)

// ShardOf places a row whose event occurred at a time.
func ShardOf(row Row, occurred time.Time, partition int32) Shard {
	// Postgres does not say when a bundle last changed, and a rebuilt row must meet its event's.
	if bundle, isBundle := row.(Bundle); isBundle {
		occurred = bundle.OpenedAt
	}
	return Shard(hourPrefix(row.kind(), occurred) + strconv.Itoa(int(partition)))
}

const hourLayout = "date=2006-01-02/hour-15"

// hourPrefix starts the name of each of an hour's shards.
func hourPrefix(kind Kind, at time.Time) string {
	return kind.folder() + at.UTC().Format(hourLayout) + "-partition-"
}

func (s Shard) kind() Kind {
	folder, _, _ := strings.Cut(string(s), "/")
	return Kind(strings.TrimPrefix(folder, "kind="))
}

// hours gives the prefix of each hour in which a rebuilt row of the shard could have its original.
func (s Shard) hours() []string {
	own, _, _ := strings.Cut(string(s), "-partition-")
	_, stamp, _ := strings.Cut(own, "/")
	hour, _ := time.Parse(hourLayout, stamp) // ShardOf wrote it
	if s.kind() != Encounters {
		return []string{hourPrefix(s.kind(), hour)}
	}
	// A change to a stay is audited as of its transaction's start, a moment before its event.
	return []string{hourPrefix(Encounters, hour), hourPrefix(Encounters, hour.Add(time.Hour))}
}

func (s Shard) stagedPrefix() string { return incoming + string(s) + "." }
func (s Shard) tableKey() string     { return tables + string(s) + ".parquet" }

// Lake is the bucket that holds the tables.
type Lake struct {
	Bucket *s3.Bucket
	// Erasures is the database that says whose rows may not be written. Without it, anyone's may.
	Erasures postgres.Querier
}

// Stage writes some of a shard's rows. The name is new each time, so compaction never deletes a file that it has not read.
func (l Lake) Stage(ctx context.Context, shard Shard, rows []Row) error {
	return l.put(ctx, incoming, shard, rows)
}

func (l Lake) put(ctx context.Context, folder string, shard Shard, rows []Row) error {
	leftOut, err := l.erased(ctx)
	if err != nil {
		return err
	}
	file := formats[rows[0].kind()].newFile(leftOut)
	if err := file.add(rows); err != nil {
		return fmt.Errorf("encode rows of %s: %w", shard, err)
	}
	if file.count() == 0 {
		return nil
	}
	content, err := file.finish()
	if err != nil {
		return fmt.Errorf("encode rows of %s: %w", shard, err)
	}
	return l.Bucket.Put(ctx, folder+string(shard)+"."+uuid.Must(uuid.NewV7()).String()+".parquet", contentType, content)
}
