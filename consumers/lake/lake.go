// Package lake is the data-lake-writer group, which stages events as Parquet.
package lake

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/vigil-health/vigil/internal/consume"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/projection/lake"
)

const concurrentUploads = 6

// Group stages what it has read once it holds a number of events, or the oldest has waited for a time.
func Group(destination lake.Lake, flushEvents int, flushAfter time.Duration) consume.Group {
	direct := writer{destination}
	return consume.Group{
		Name:   lake.WriterGroup,
		Linger: 500 * time.Millisecond,
		Topics: []events.Topic{
			events.ObservationRecorded, events.AlertGenerated, events.AlertUpdated, events.EncounterStatusChanged,
			events.SepsisBundleCreated, events.SepsisBundleUpdated, events.CareBundleChanged,
		},
		Handler: direct, Buffer: &buffer{writer: direct, maxEvents: flushEvents, maxAge: flushAfter}, Healthy: destination.Bucket.CheckWritable,
	}
}

// entry is a record with its rows, which all belong to one shard.
type entry struct {
	record *consume.Record
	shard  lake.Shard
	rows   []lake.Row
}

// writer stages records at once.
type writer struct{ lake lake.Lake }

func (w writer) Handle(ctx context.Context, batch []*consume.Record) ([]*consume.Record, error) {
	entries, err := decode(batch)
	if err != nil {
		return nil, err
	}
	durable, _, err := w.stage(ctx, entries)
	return durable, err
}

// stage uploads a file for each shard. A failed upload leaves its own entries, and no others.
func (w writer) stage(ctx context.Context, entries []entry) (durable []*consume.Record, left []entry, err error) {
	rows := map[lake.Shard][]lake.Row{}
	for _, e := range entries {
		if len(e.rows) > 0 {
			rows[e.shard] = append(rows[e.shard], e.rows...)
		}
	}
	var mu sync.Mutex
	failed := map[lake.Shard]bool{}
	var uploads errgroup.Group
	uploads.SetLimit(concurrentUploads)
	for shard := range rows {
		uploads.Go(func() error {
			err := w.lake.Stage(ctx, shard, rows[shard])
			mu.Lock()
			defer mu.Unlock()
			failed[shard] = err != nil
			return err
		})
	}
	uploadErr := uploads.Wait()
	for _, e := range entries {
		if failed[e.shard] {
			left = append(left, e)
		} else {
			durable = append(durable, e.record)
		}
	}
	if uploadErr != nil {
		// A full disk or a refused key is no record's fault, any more than an outage is.
		return durable, left, problem.Outage(uploadErr)
	}
	return durable, nil, nil
}

func decode(batch []*consume.Record) ([]entry, error) {
	entries := make([]entry, len(batch))
	refusals := consume.Refusals{}
	for i, record := range batch {
		var err error
		switch record.Topic {
		case events.ObservationRecorded:
			entries[i], err = entryOf(record, lake.SetRows)
		case events.EncounterStatusChanged:
			entries[i], err = entryOf(record, lake.EncounterRows)
		case events.SepsisBundleCreated, events.SepsisBundleUpdated, events.CareBundleChanged:
			entries[i], err = entryOf(record, lake.BundleRows)
		default:
			entries[i], err = entryOf(record, lake.AlertRows)
		}
		if err != nil {
			refusals[record] = err
		}
	}
	if len(refusals) > 0 {
		return nil, refusals
	}
	return entries, nil
}

func entryOf[E consume.Headed](record *consume.Record, rowsOf func(E) []lake.Row) (entry, error) {
	event, err := consume.Decode[E](record)
	if err != nil {
		return entry{}, err
	}
	head := event.Head()
	if head.EncounterID == events.CanaryEncounter {
		return entry{record: record}, nil
	}
	rows := rowsOf(event)
	if err := lake.Check(rows); err != nil {
		return entry{}, problem.Permanent(problem.CauseMalformed, fmt.Errorf("event %s: %w", head.ID, err))
	}
	return entry{record: record, shard: lake.ShardOf(rows[0], head.OccurredAt, record.Partition), rows: rows}, nil
}
