package health

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/vigil-health/vigil/internal/consume"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/platform/kafka"
)

// Lag measures how far each group is behind.
type Lag struct {
	Client *kgo.Client
	Kafka  kafka.Config
	Groups []consume.Group

	mu     sync.Mutex
	growth map[kafka.Partition]growth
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
	Unread  []Unread
}

// Unread is a partition that has records which a group has not committed.
type Unread struct {
	Topic     events.Topic
	Partition int32
	// Wait is how long the oldest has been seen there.
	Wait time.Duration
}

// Measure sets the gauges of every group, and returns their totals.
func (l *Lag) Measure(ctx context.Context) (totals []GroupLag, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	seen, err := consume.Survey(ctx, l.Kafka, l.Client, l.Groups)
	if err != nil {
		lagRecords.Reset()
		lagSeconds.Reset()
		return nil, fmt.Errorf("measure lag: %w", err)
	}

	type subscription struct {
		group string
		topic events.Topic
	}
	now := time.Now()
	records := map[subscription]int64{}
	waits := map[subscription]time.Duration{}
	unreadBy := map[string][]Unread{}
	needed := map[kafka.Partition]growth{}
	for _, sighting := range seen {
		id := subscription{sighting.Group, sighting.Topic}
		next := max(sighting.Extent.Start, sighting.Committed)
		unread := l.growth[sighting.Partition].reach(sighting.Extent.End, now).after(next)
		if len(unread) > 0 {
			records[id] += sighting.Extent.End - next
			wait := now.Sub(unread[0].seen)
			waits[id] = max(waits[id], wait)
			unreadBy[id.group] = append(unreadBy[id.group], Unread{Topic: id.topic, Partition: sighting.Partition.Number, Wait: wait})
		}
		if len(unread) > len(needed[sighting.Partition]) {
			needed[sighting.Partition] = unread
		}
	}
	l.growth = needed

	for _, group := range l.Groups {
		total := GroupLag{Group: group.Name, Unread: unreadBy[group.Name]}
		for _, topic := range group.Topics {
			id := subscription{group.Name, topic}
			total.Records += records[id]
			lagRecords.WithLabelValues(group.Name, string(topic)).Set(float64(records[id]))
			lagSeconds.WithLabelValues(group.Name, string(topic)).Set(waits[id].Seconds())
		}
		totals = append(totals, total)
	}
	return totals, nil
}
