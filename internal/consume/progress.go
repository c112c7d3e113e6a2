package consume

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
)

type partitionID struct {
	topic  string
	number int32
}

// progress holds each partition's uncommitted records, in offset order.
type progress map[partitionID][]*Record

func (p progress) track(topic string, record *Record) {
	id := partitionID{topic, record.Partition}
	p[id] = append(p[id], record)
}

// finished returns, for each partition, the last record that has only durable ones before it.
func (p progress) finished() []*kgo.Record {
	var last []*kgo.Record
	for id, records := range p {
		count := slices.IndexFunc(records, func(record *Record) bool { return !record.Durable() })
		if count < 0 {
			count = len(records)
		}
		if count > 0 {
			record := records[count-1]
			last = append(last, &kgo.Record{Topic: id.topic, Partition: id.number, Offset: record.Offset, LeaderEpoch: record.leaderEpoch})
		}
	}
	return last
}

func (p progress) committed(last []*kgo.Record) {
	for _, mark := range last {
		id := partitionID{mark.Topic, mark.Partition}
		p[id] = without(p[id], func(record *Record) bool { return record.Durable() && record.Offset <= mark.Offset })
	}
}

// forget drops partitions, and returns the records that went with them.
func (p progress) forget(partitions map[string][]int32) map[*Record]bool {
	gone := map[*Record]bool{}
	for topic, numbers := range partitions {
		for _, number := range numbers {
			id := partitionID{topic, number}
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
