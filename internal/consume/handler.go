// Package consume is the one consumer loop. It commits only what a handler has
// made durable, waits while a dependency is down, and parks a record that
// cannot be handled so that the others go on.
package consume

import (
	"context"
	"fmt"
	"time"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/platform/tracing"
	"github.com/vigil-health/vigil/internal/problem"
)

// Record is one Kafka message.
type Record struct {
	events.Message
	Partition int32
	Offset    int64
	Time      time.Time

	leaderEpoch int32
	attempts    int
	durable     bool
	// span lasts from the poll until the record is durable. It is nil when tracing is off.
	span trace.Span
}

// Context continues the record's correlation id and trace.
func (r *Record) Context(ctx context.Context) context.Context {
	return tracing.Continue(ctx, propagation.MapCarrier(r.Headers))
}

// Durable reports whether the record's effect, or its parking, has been made to last.
func (r *Record) Durable() bool { return r.durable }

// Handler applies records. It must be safe to give it any record again, and to call it concurrently.
type Handler interface {
	// Handle returns the records, of this batch or earlier ones, whose effect
	// is now durable. After an error the batch will be offered again.
	Handle(ctx context.Context, batch []*Record) (durable []*Record, err error)
}

// Buffer is a Handler that holds records back. While no records come, the loop
// calls Handle with none about twice a second, so that it can flush by age.
type Buffer interface {
	Handler
	// Flush is called before partitions are given up, and at shutdown.
	Flush(ctx context.Context) (durable []*Record, err error)
}

// Group is a consumer group.
type Group struct {
	Name    string
	Topics  []events.Topic
	Handler Handler
	// Buffer, if there is one, takes Handler's place in the loop. Recovery calls Handler,
	// so that it neither waits on the buffer nor takes the loop's records out of it.
	Buffer Buffer
	// Healthy probes the handler's dependencies. A failure while it fails is never the record's fault, and one that lasts while it passes is.
	Healthy func(context.Context) error
	// Linger is how long the broker may hold records back to make a larger batch, which costs less for each.
	Linger time.Duration
	// Attempts is how many failures park a record; 0 means 5.
	Attempts int
	// Timeout bounds one call of the handler; 0 means 40 s.
	Timeout time.Duration
}

// Refusals names the bad records of a batch, which spares the loop a search for
// them. They are parked at once, and the rest of the batch is offered again.
type Refusals map[*Record]error

func (r Refusals) Error() string { return fmt.Sprintf("%d records were refused", len(r)) }

// Failure is a record on its way to being parked.
type Failure struct {
	Record   *Record
	Fault    *problem.Fault
	Attempts int
}

// Each is a Handler that takes one message at a time, whose effect is durable when it returns.
type Each func(context.Context, events.Message) error

// Handle stops at the first failure.
func (apply Each) Handle(ctx context.Context, batch []*Record) ([]*Record, error) {
	for i, record := range batch {
		if err := apply(record.Context(ctx), record.Message); err != nil {
			return batch[:i], blame{err, record}
		}
	}
	return batch, nil
}
