package bench

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/vigil-health/vigil/internal/platform/ticker"
)

const drainTimeout = 10 * time.Minute

// Groups are the nine that must keep up, each with the records that it holds back by design.
var Groups = map[string]int64{
	"warning-evaluator": 0, "news2-scoring": 0, "sepsis-engine": 0, "gcs-scoring": 0, "sofa-scoring": 0, "trend-analyzer": 0,
	"notification-publisher": 0, "es-indexer": 0, "data-lake-writer": 1000,
}

// Backlog is the records that wait in each group, and in the outbox.
type Backlog map[string]int64

// Gauge measures the backlog. It asks only once what each group reads, to spare the broker.
type Gauge struct {
	kafka  *kadm.Client
	prefix string
	store  Store
	// reads is keyed by the group's name on the broker.
	reads  map[string]kadm.TopicsSet
	topics []string
}

// NewGauge fails until every group has a member. Groups and topics have the prefix.
func NewGauge(ctx context.Context, kafka *kadm.Client, prefix string, store Store) (*Gauge, error) {
	var groups []string
	for name := range Groups {
		groups = append(groups, prefix+name)
	}
	described, err := kafka.DescribeGroups(ctx, groups...)
	if err != nil {
		return nil, err
	}
	gauge := &Gauge{kafka: kafka, prefix: prefix, store: store, reads: map[string]kadm.TopicsSet{}, topics: described.AssignedPartitions().Topics()}
	for _, name := range groups {
		group := described[name]
		gauge.reads[name] = group.AssignedPartitions()
		if len(gauge.reads[name]) == 0 {
			return nil, fmt.Errorf("group %s has no member", name)
		}
	}
	return gauge, nil
}

// Backlog looks in the order in which an event travels, so that it misses none that moves meanwhile.
func (g *Gauge) Backlog(ctx context.Context) (Backlog, error) {
	outbox, err := g.store.outboxDepth(ctx)
	if err != nil {
		return nil, err
	}
	ends, err := g.kafka.ListEndOffsets(ctx, g.topics...)
	if err != nil {
		return nil, err
	}
	if err := ends.Error(); err != nil {
		return nil, err
	}
	commits := g.kafka.FetchManyOffsets(ctx, slices.Collect(maps.Keys(g.reads))...)
	if err := commits.Error(); err != nil {
		return nil, err
	}
	backlog := Backlog{"the outbox": outbox}
	for group, partitions := range g.reads {
		backlog[strings.TrimPrefix(group, g.prefix)] = lag(partitions, commits[group].Fetched, ends)
	}
	return backlog, nil
}

// lag takes a partition with no commit as unread from offset 0, since the run's topics are new.
func lag(partitions kadm.TopicsSet, commits kadm.OffsetResponses, ends kadm.ListedOffsets) (records int64) {
	partitions.Each(func(topic string, partition int32) {
		committed := max(commits[topic][partition].At, 0)
		records += max(ends[topic][partition].Offset-committed, 0)
	})
	return records
}

// drain waits until nothing is left over from earlier load. It allows for the canary.
func (r *Run) drain(ctx context.Context) error {
	const trickle = 5
	deadline := time.Now().Add(drainTimeout)
	for {
		left, err := r.Backlog(ctx)
		maps.DeleteFunc(left, func(name string, records int64) bool { return records <= Groups[name]+trickle })
		if err == nil && len(left) == 0 {
			return nil
		}
		if time.Now().After(deadline) || !ticker.Sleep(ctx, 200*time.Millisecond) {
			return errors.Join(fmt.Errorf("the backlog did not drain: %v", left), err, ctx.Err())
		}
	}
}
