package consume

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/vigil-health/vigil/internal/platform/postgres"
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

	var next [][]*Record
	if err != nil {
		next, outage = l.afterFailure(ctx, batch, err)
		if outage != nil {
			return false, outage
		}
	}
	l.queue = append(pending(next...), l.queue[1:]...)
	return len(l.queue) == 0, nil
}

// afterFailure parks the records that are now known to be bad, and returns the batches to try in place of the failed one.
func (l *loop) afterFailure(ctx context.Context, batch []*Record, err error) (next [][]*Record, outage error) {
	// An empty batch only asked a Buffer to flush, so there is no record to blame.
	if errors.Is(err, problem.ErrOutage) || len(batch) == 0 {
		return nil, err
	}
	found := narrow(batch, err)
	switch {
	case len(found.refused) > 0:
		return found.rest, l.parkAll(ctx, batch, found.refused)
	case found.culprit == nil:
		return found.rest, nil
	case l.mayTryAgain(found.culprit, err):
		found.culprit.attempts++
		return append([][]*Record{{found.culprit}}, found.rest...), nil
	default:
		return found.rest, l.parkAll(ctx, batch, Refusals{found.culprit: err})
	}
}

func (g Group) mayTryAgain(record *Record, err error) bool {
	return !problem.FaultOf(err).Permanent && record.attempts+1 < cmp.Or(g.Attempts, defaultAttempts)
}

// attempt calls the group's handler once. A failure that coincides with an outage comes back as problem.ErrOutage.
func (g Group) attempt(ctx context.Context, batch []*Record) (durable []*Record, err error) {
	durable, err = g.handle(ctx, batch)
	if err == nil {
		return durable, nil
	}
	_, refused := errors.AsType[Refusals](err)
	if refused || problem.FaultOf(err).Permanent || errors.Is(err, problem.ErrOutage) {
		return durable, err // the handler has said whose fault it is
	}
	if postgres.IsOutage(err) {
		return durable, problem.Outage(err)
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if down := g.Healthy(ctx); down != nil {
		return durable, problem.Outage(down)
	}
	return durable, err
}

// handle bounds the handler's time, and turns its panic into a permanent fault.
func (g Group) handle(ctx context.Context, batch []*Record) (durable []*Record, err error) {
	defer func() {
		if recovered := recover(); recovered != nil {
			// The value itself could hold patient data; the stack cannot.
			slog.Error("a handler panicked", "group", g.Name, "stack", string(debug.Stack()))
			err = problem.Permanent(problem.CausePanic, fmt.Errorf("the handler panicked with a %T; the log has its stack", recovered))
		}
	}()
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	return g.Handler.Handle(ctx, batch)
}

func (l *loop) parkAll(ctx context.Context, batch []*Record, refusals Refusals) error {
	var failures []Failure
	var parked []*Record
	for _, record := range batch {
		if err := refusals[record]; err != nil {
			failures = append(failures, Failure{Record: record, Fault: problem.FaultOf(err), Attempts: record.attempts + 1})
			parked = append(parked, record)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	if err := l.park(ctx, l.Name, failures); err != nil {
		return fmt.Errorf("park %d records: %w", len(failures), err)
	}
	first := failures[0]
	l.log.Warn("parked records", "count", len(failures),
		"topic", first.Record.Topic, "partition", first.Record.Partition, "offset", first.Record.Offset, "cause", first.Fault.Code)
	l.finish(parked)
	return nil
}

func (g Group) finish(durable []*Record) {
	for _, record := range durable {
		record.durable = true
		if record.span != nil {
			record.span.End()
		}
	}
	handled.WithLabelValues(g.Name).Add(float64(len(durable)))
}
