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

// step makes one attempt at the first queued batch. A failure narrows down, over further steps, to the records at fault.
// It returns an error only when the next step should wait a while.
func (l *loop) step(ctx context.Context) (idle bool, wait error) {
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
	if len(durable) > 0 {
		l.doubt.othersSucceeded = true
	}

	var next [][]*Record
	if err != nil {
		next, wait = l.afterFailure(ctx, batch, err)
	}
	l.queue = append(pending(next...), l.queue[1:]...)
	if len(l.queue) == 0 {
		l.doubt = doubt{}
	}
	return len(l.queue) == 0 && wait == nil, wait
}

// afterFailure parks the records that are now known to be bad, and returns the batches to try in place of the failed one.
func (l *loop) afterFailure(ctx context.Context, batch []*Record, err error) (next [][]*Record, wait error) {
	// An empty batch only asked a Buffer to flush, so there is no record to blame.
	if isDown(err) || len(batch) == 0 {
		l.doubt = doubt{}
		return [][]*Record{batch}, err
	}
	found := narrow(batch, err)
	refused := found.refused
	if found.culprit != nil {
		found.culprit.attempts++
		again := append([][]*Record{{found.culprit}}, found.rest...)
		switch {
		case resemblesOutage(err) && !l.doubt.blames(found.culprit, err):
			return again, err
		case !resemblesOutage(err) && l.mayTryAgain(found.culprit, err):
			return again, nil
		}
		refused = Refusals{found.culprit: err}
	}
	if len(refused) == 0 {
		return found.rest, nil
	}
	if err := l.parkAll(ctx, batch, refused); err != nil {
		return [][]*Record{batch}, err
	}
	l.doubt = doubt{}
	return found.rest, nil
}

func (g Group) mayTryAgain(record *Record, err error) bool {
	return !problem.FaultOf(err).Permanent && record.attempts < cmp.Or(g.Attempts, defaultAttempts)
}

// attempt calls the group's handler once. Whatever a failure looks like, it is the probe that says whether a dependency is down.
func (g Group) attempt(ctx context.Context, batch []*Record) (durable []*Record, err error) {
	durable, err = g.handle(ctx, batch)
	if err == nil {
		return durable, nil
	}
	_, refused := errors.AsType[Refusals](err)
	if refused || problem.FaultOf(err).Permanent {
		return durable, err // the handler has said whose fault it is
	}
	// Work that comes from no topic has dependencies that no probe covers, such as a facility's server.
	if len(g.Topics) == 0 && errors.Is(err, problem.ErrOutage) {
		return durable, down{err}
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if unhealthy := g.Healthy(ctx); unhealthy != nil {
		return durable, down{problem.Outage(unhealthy)}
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
	limited, cancel := context.WithTimeout(ctx, cmp.Or(g.Timeout, attemptTimeout))
	defer cancel()
	durable, err = g.Handler.Handle(limited, batch)
	if err != nil && limited.Err() != nil {
		err = fmt.Errorf("%w: %w", errTimedOut, err)
	}
	return durable, err
}

func (l *loop) parkAll(ctx context.Context, batch []*Record, refusals Refusals) error {
	var failures []Failure
	var parked []*Record
	for _, record := range batch {
		if err := refusals[record]; err != nil {
			failures = append(failures, Failure{Record: record, Fault: problem.FaultOf(err), Attempts: max(record.attempts, 1)})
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
