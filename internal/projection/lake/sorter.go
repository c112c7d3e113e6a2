package lake

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/platform/kafka"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// rowsInHand are held in memory at most, beyond one page from Postgres.
const rowsInHand = 100_000

// sorter gathers rows from Postgres by shard, and writes them under a folder.
type sorter struct {
	lake   Lake
	db     *postgres.DB
	folder string
	// Rows that were recorded before since are left out, and so are scores that changed from until on.
	since, until time.Time

	partitions      map[events.Topic]int
	usualPartitions int
	last            placed
	verdicts        map[int64]verdict
	held            map[Shard][]Row
	count           int
	done            Rebuilt
}

func newSorter(ctx context.Context, lake Lake, db *postgres.DB, folder string, usualPartitions int) (*sorter, error) {
	partitions, err := PartitionCounts(ctx, db)
	if err != nil {
		return nil, err
	}
	return &sorter{
		lake: lake, db: db, folder: folder, partitions: partitions, usualPartitions: usualPartitions,
		verdicts: map[int64]verdict{}, held: map[Shard][]Row{},
	}, nil
}

// routeOf places the rows that have no event as their stay's readings are placed.
func routeOf(subject uuid.UUID) events.Event {
	return events.Header{Type: events.ObservationRecorded, EncounterID: subject}
}

// add puts an event's rows where the writer would, so that compaction meets both copies if the event is still to come.
func (s *sorter) add(event events.Event, occurred time.Time, rows []Row) {
	if occurred.Before(s.since) {
		return
	}
	shard := ShardOf(rows[0], occurred, s.partitionOf(event))
	s.held[shard] = append(s.held[shard], rows...)
	s.count += len(rows)
	s.done.Checked += len(rows)
}

// placed is a topic and a key, with their partition.
type placed struct {
	topic     events.Topic
	key       string
	partition int32
}

// partitionOf remembers its last answer, since rows come by stay and working one out costs more than the rest of a row.
func (s *sorter) partitionOf(event events.Event) int32 {
	topic, key := event.Route()
	if s.last.topic == topic && s.last.key == key {
		return s.last.partition
	}
	partitions, noted := s.partitions[topic]
	if !noted {
		partitions = s.usualPartitions
	}
	s.last = placed{topic: topic, key: key, partition: kafka.PartitionOf(key, partitions)}
	return s.last.partition
}

func (s *sorter) spillIfFull(ctx context.Context) error {
	if s.count < rowsInHand {
		return nil
	}
	return s.spill(ctx)
}

func (s *sorter) spill(ctx context.Context) error {
	for shard, rows := range s.held {
		if err := s.lake.put(ctx, s.folder, shard, rows); err != nil {
			return err
		}
	}
	clear(s.held)
	s.count = 0
	return nil
}
