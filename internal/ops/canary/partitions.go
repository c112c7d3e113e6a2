package canary

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/ops/canary/canarydb"
	"github.com/vigil-health/vigil/internal/ops/health"
)

// PartitionWatch covers the partitions that the canary's own key does not lead to, in every topic that a stage reads.
// It keeps its findings in Postgres, since a process that raises the alarm may not reach Kafka.
type PartitionWatch struct {
	*Canary
	// Timeout is how long a record may wait.
	Timeout time.Duration

	firstLook time.Time
}

// Note takes one measurement of the groups' lag.
func (w *PartitionWatch) Note(ctx context.Context, lags []health.GroupLag) error {
	if w.firstLook.IsZero() {
		w.firstLook = time.Now()
	}
	// Each process times a wait from when it first saw it, so it gives another's finding the benefit of the doubt.
	isNewcomer := time.Since(w.firstLook) < w.Timeout
	var found canarydb.NoteStuckPartitionsParams
	for _, lag := range lags {
		if !slices.Contains(w.stages(), lag.Group) {
			continue
		}
		for _, unread := range lag.Unread {
			if isNewcomer || unread.Wait > w.Timeout/2 {
				found.Groups = append(found.Groups, lag.Group)
				found.Topics = append(found.Topics, string(unread.Topic))
				found.Partitions = append(found.Partitions, int(unread.Partition))
				found.Stuck = append(found.Stuck, unread.Wait > w.Timeout)
			}
		}
	}
	if err := canarydb.New(w.DB).NoteStuckPartitions(ctx, found); err != nil {
		return fmt.Errorf("record the stuck partitions: %w", err)
	}
	return nil
}

// stuckPartitions describes those of each group that is not already late as a whole.
func (c *Canary) stuckPartitions(ctx context.Context, late []string) ([]string, error) {
	rows, err := canarydb.New(c.DB).FirstStuckPartitions(ctx)
	if err != nil {
		return nil, fmt.Errorf("look for stuck partitions: %w", err)
	}
	var stuck []string
	for _, row := range rows {
		if slices.Contains(late, row.ConsumerGroup) {
			continue
		}
		where := fmt.Sprintf("partition %d of %s", row.Partition, row.Topic)
		if row.Total > 1 {
			where += fmt.Sprintf(", and %d more", row.Total-1)
		}
		stuck = append(stuck, fmt.Sprintf("%s (%s)", row.ConsumerGroup, where))
	}
	return stuck, nil
}
