package consume

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/tracing"
	"github.com/vigil-health/vigil/internal/problem"
)

const (
	defaultAttempts = 5
	// attemptTimeout stays under the 60 s for which a rebalance waits on a member.
	attemptTimeout = 40 * time.Second
	probeTimeout   = 3 * time.Second
)

var (
	handled = promauto.NewCounterVec(prometheus.CounterOpts{
		Name: "vigil_consumer_records_total", Help: "Records whose effect, or parking, is durable.",
	}, []string{"group"})
	attemptSeconds = promauto.NewHistogramVec(prometheus.HistogramOpts{
		Name: "vigil_consumer_batch_seconds", Help: "Time that a handler takes over one batch.",
	}, []string{"group"})
)

// step makes one attempt at the first queued batch. Its only errors are
// outages; any other failure narrows down, over further steps, to the records at fault.
func (l *loop) step(ctx context.Context) (idle bool, outage error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.queue) == 0 {
		return true, nil
	}
	batch := l.queue[0]
	started := time.Now()
	durable, err := l.attempt(ctx, batch)
	attemptSeconds.WithLabelValues(l.Name).Observe(time.Since(started).Seconds())
	l.finish(durable)
	l.trace(ctx, durable, started)

	var next [][]*Record
	batch, untried := suspects(batch, err)
	refusals, refused := errors.AsType[Refusals](err)
	switch {
	case err == nil:
	case errors.Is(err, problem.ErrOutage):
		return false, err
	case refused && refusals.name(batch):
		if err := l.parkAll(ctx, batch, refusals); err != nil {
			return false, err
		}
		next = [][]*Record{batch}
	case len(batch) == 0:
		return false, err
	case len(batch) > 1:
		next = [][]*Record{batch[:len(batch)/2], batch[len(batch)/2:]}
	case !problem.FaultOf(err).Permanent && batch[0].attempts+1 < cmp.Or(l.Attempts, defaultAttempts):
		batch[0].attempts++
		next = [][]*Record{batch}
	default:
		if err := l.parkAll(ctx, batch, Refusals{batch[0]: err}); err != nil {
			return false, err
		}
	}
	next = append(next, untried)
	for i := range next {
		next[i] = unfinished(next[i])
	}
	l.queue = append(slices.DeleteFunc(next, func(batch []*Record) bool { return len(batch) == 0 }), l.queue[1:]...)
	return len(l.queue) == 0, nil
}

// attempt calls the group's handler once. A panic becomes a fault, and a
// failure that coincides with an outage comes back as ErrUnavailable.
func (g Group) attempt(ctx context.Context, batch []*Record) (durable []*Record, err error) {
	defer func() {
		if recovered := recover(); recovered != nil {
			// The value itself could hold patient data; the stack cannot.
			slog.Error("a handler panicked", "group", g.Name, "stack", string(debug.Stack()))
			durable, err = nil, problem.Permanent(problem.CausePanic, fmt.Errorf("the handler panicked with a %T; the log has its stack", recovered))
		}
	}()
	bounded, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	durable, err = g.Handler.Handle(bounded, batch)
	if _, refused := errors.AsType[Refusals](err); err == nil || refused || problem.FaultOf(err).Permanent || errors.Is(err, problem.ErrOutage) {
		return durable, err
	}
	if postgres.IsOutage(err) {
		return durable, problem.Outage(err)
	}
	probing, cancelProbe := context.WithTimeout(ctx, probeTimeout)
	defer cancelProbe()
	if down := g.Healthy(probing); down != nil {
		return durable, problem.Outage(down)
	}
	return durable, err
}

func (l *loop) parkAll(ctx context.Context, batch []*Record, refusals Refusals) error {
	var failures []Failure
	var parked []*Record
	for _, record := range batch {
		if err := refusals[record]; err != nil {
			failures, parked = append(failures, Failure{Record: record, Fault: problem.FaultOf(err), Attempts: record.attempts + 1}), append(parked, record)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	if err := l.park(ctx, l.Name, failures); err != nil {
		return fmt.Errorf("park %d records: %w", len(failures), err)
	}
	first := failures[0]
	l.log.Warn("parked records", "count", len(failures), "topic", first.Record.Topic, "partition", first.Record.Partition, "offset", first.Record.Offset, "cause", first.Fault.Code)
	l.finish(parked)
	return nil
}

func (g Group) finish(durable []*Record) {
	for _, record := range durable {
		record.durable = true
	}
	handled.WithLabelValues(g.Name).Add(float64(len(durable)))
}

func unfinished(batch []*Record) []*Record {
	return without(batch, (*Record).Durable)
}

// trace gives each sampled record a span that covers the batch in which it was handled.
func (l *loop) trace(ctx context.Context, records []*Record, started time.Time) {
	for _, record := range records {
		if strings.HasSuffix(record.Headers["traceparent"], "-01") {
			_, span := tracing.Start(ctx, l.Name+" "+string(record.Topic), propagation.MapCarrier(record.Headers), trace.WithTimestamp(started), trace.WithSpanKind(trace.SpanKindConsumer))
			span.End()
		}
	}
}
