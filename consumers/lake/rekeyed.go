package lake

import (
	"context"

	"github.com/vigil-health/vigil/internal/consume"
	"github.com/vigil-health/vigil/internal/platform/kafka"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/projection/lake"
)

// ByKey gives each retried record the partition of its key. One whose key was corrected
// came by another, and would stand in a second table file beside any copy of its event.
type ByKey struct {
	DB   postgres.Querier
	Next consume.Handler
}

// Handle is for retries alone, since it costs a query.
func (h ByKey) Handle(ctx context.Context, batch []*consume.Record) ([]*consume.Record, error) {
	partitions, err := lake.PartitionCounts(ctx, h.DB)
	if err != nil {
		return nil, err
	}
	for _, record := range batch {
		if count, noted := partitions[record.Topic]; noted && len(record.Key) > 0 {
			record.Partition = kafka.PartitionOf(string(record.Key), count)
		}
	}
	return h.Next.Handle(ctx, batch)
}
