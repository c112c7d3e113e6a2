package lake

import (
	"context"
	"sync"
	"time"

	"github.com/vigil-health/vigil/internal/consume"
)

// maxBytes of events are flushed however few they are.
const maxBytes = 32 << 20

// buffer gathers records into files of a useful size. After a failed upload it
// takes no more until it is empty, so that a backlog waits on the broker and not in memory.
type buffer struct {
	writer    writer
	maxEvents int
	maxAge    time.Duration

	mu      sync.Mutex
	entries []entry
	bytes   int
	since   time.Time
	stuck   bool
}

func (b *buffer) Handle(ctx context.Context, batch []*consume.Record) (durable []*consume.Record, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.stuck {
		durable, err = b.flush(ctx)
		if err != nil {
			return durable, err
		}
	}
	entries, err := decode(batch)
	if err != nil {
		return durable, err
	}
	if len(b.entries) == 0 {
		b.since = time.Now()
		b.bytes = 0
	}
	b.entries = append(b.entries, entries...)
	for _, record := range batch {
		b.bytes += len(record.Value)
	}
	if len(b.entries) < b.maxEvents && b.bytes < maxBytes && time.Since(b.since) < b.maxAge {
		return durable, nil
	}
	// An error now would have the batch offered again, though it has been taken. The next call reports it.
	staged, _ := b.flush(ctx)
	return append(durable, staged...), nil
}

func (b *buffer) Flush(ctx context.Context) ([]*consume.Record, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.flush(ctx)
}

func (b *buffer) flush(ctx context.Context) (durable []*consume.Record, err error) {
	durable, b.entries, err = b.writer.stage(ctx, b.entries)
	b.stuck = err != nil
	return durable, err
}
