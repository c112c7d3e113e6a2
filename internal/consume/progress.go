package consume

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/vigil-health/vigil/internal/platform/kafka"
)

// progress holds each partition's uncommitted records, in the order that they were read.
type progress map[kafka.Partition][]*Record

func (p progress) track(topic string, record *Record) {
	id := kafka.Partition{Topic: topic, Number: record.Partition}
	p[id] = append(p[id], record)
}

// move has a new place committed, though no record may come after it.
func (p progress) move(id kafka.Partition, next int64) {
	p[id] = append(p[id], &Record{Partition: id.Number, Offset: next - 1, leaderEpoch: -1, durable: true})
}

// finished returns, for each partition, the last record that has only durable ones before it.
func (p progress) finished() []*kgo.Record {
	var last []*kgo.Record
	for id, records := range p {
		count := durableRun(records)
		if count > 0 {
			record := records[count-1]
			last = append(last, &kgo.Record{Topic: id.Topic, Partition: id.Number, Offset: record.Offset, LeaderEpoch: record.leaderEpoch})
		}
	}
	return last
}

// committed drops the records that finished has just covered.
func (p progress) committed() {
	for id, records := range p {
		p[id] = slices.Delete(records, 0, durableRun(records))
	}
}

// durableRun counts the records before the first that is not durable.
func durableRun(records []*Record) int {
	count := slices.IndexFunc(records, func(record *Record) bool { return !record.Durable() })
	if count < 0 {
		return len(records)
	}
	return count
}

// forget drops partitions, and returns the records that went with them.
func (p progress) forget(partitions map[string][]int32) map[*Record]bool {
	gone := map[*Record]bool{}
	for topic, numbers := range partitions {
		for _, number := range numbers {
			id := kafka.Partition{Topic: topic, Number: number}
			for _, record := range p[id] {
				gone[record] = true
			}
			delete(p, id)
		}
	}
	return gone
}

// without copies, because a handler may still hold the slice that it was given.
func without(records []*Record, drop func(*Record) bool) []*Record {
	return slices.DeleteFunc(slices.Clone(records), drop)
}
