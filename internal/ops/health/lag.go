package health

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/vigil-health/vigil/internal/consume"
	"github.com/vigil-health/vigil/internal/platform/kafka"
)

// Lag measures how far each group is behind.
type Lag struct {
	Admin  *kadm.Client
	Kafka  kafka.Config
	Groups []consume.Group

	mu     sync.Mutex
	growth map[partition]growth
}

type partition struct {
	topic  string
	number int32
}

// growth is when a partition's end was first seen at each offset, which dates its records without fetching them.
type growth []mark

type mark struct {
	end  int64
	seen time.Time
}

func (g growth) reach(end int64, now time.Time) growth {
	if len(g) > 0 && g[len(g)-1].end > end {
		g = nil // the topic was made again
	}
	if len(g) > 0 && g[len(g)-1].end == end {
		return g
	}
	return append(g, mark{end, now})
}

// after gives the marks that show the record at an offset to be there.
func (g growth) after(offset int64) growth {
	first, _ := slices.BinarySearchFunc(g, offset+1, func(m mark, end int64) int { return cmp.Compare(m.end, end) })
	return g[first:]
}

// GroupLag is how many records a group has not committed, on all its topics.
type GroupLag struct {
	Group   string
	Records int64
}

// Measure sets the gauges of every group, and returns their totals.
func (l *Lag) Measure(ctx context.Context) (totals []GroupLag, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	offsets, err := l.readOffsets(ctx)
	if err != nil {
		lagRecords.Reset()
		lagSeconds.Reset()
		return nil, fmt.Errorf("measure lag: %w", err)
	}

	now := time.Now()
	needed := map[partition]growth{}
	for i, group := range l.Groups {
		totals = append(totals, GroupLag{Group: group.Name})
		for _, topic := range group.Topics {
			var records int64
			var wait time.Duration
			for number, end := range offsets.ends[l.Kafka.TopicName(topic)] {
				id := partition{end.Topic, number}
				next := offsets.starts[end.Topic][number].Offset
				if commit, found := offsets.committed[l.Kafka.GroupName(group.Name)].Fetched.Lookup(end.Topic, number); found {
					next = max(next, commit.At)
				}
				unread := l.growth[id].reach(end.Offset, now).after(next)
				if len(unread) > 0 {
					records = records + end.Offset - next
					wait = max(wait, now.Sub(unread[0].seen))
				}
				if len(unread) > len(needed[id]) {
					needed[id] = unread
				}
			}
			totals[i].Records += records
			lagRecords.WithLabelValues(group.Name, string(topic)).Set(float64(records))
			lagSeconds.WithLabelValues(group.Name, string(topic)).Set(wait.Seconds())
		}
	}
	l.growth = needed
	return totals, nil
}

type kafkaOffsets struct {
	committed    kadm.FetchOffsetsResponses
	starts, ends kadm.ListedOffsets
}

// readOffsets does not use kadm's Lag, which knows only the topics that a group has
// joined or committed to: a group that never started would show no lag at all.
func (l *Lag) readOffsets(ctx context.Context) (kafkaOffsets, error) {
	var groups, topics []string
	for _, group := range l.Groups {
		groups = append(groups, l.Kafka.GroupName(group.Name))
		for _, topic := range group.Topics {
			topics = append(topics, l.Kafka.TopicName(topic))
		}
	}
	slices.Sort(topics)
	topics = slices.Compact(topics)
	committed := l.Admin.FetchManyOffsets(ctx, groups...)
	if err := fetchError(committed); err != nil {
		return kafkaOffsets{}, err
	}
	starts, err := l.Admin.ListStartOffsets(ctx, topics...)
	if err != nil {
		return kafkaOffsets{}, err
	}
	ends, err := l.Admin.ListEndOffsets(ctx, topics...)
	if err != nil {
		return kafkaOffsets{}, err
	}
	return kafkaOffsets{committed: committed, starts: starts, ends: ends}, errors.Join(starts.Error(), ends.Error())
}

// fetchError passes over a group that has never had a member, which has read nothing.
func fetchError(committed kadm.FetchOffsetsResponses) error {
	for _, response := range committed {
		if response.Err != nil && !errors.Is(response.Err, kerr.GroupIDNotFound) {
			return response.Err
		}
	}
	return nil
}
