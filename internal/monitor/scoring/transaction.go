package scoring

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"

	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
)

// How long a transaction, or one stretch of a longer one, may take. Either is many times what it needs.
const (
	// liveLimit is for one that other patients are waiting behind.
	liveLimit  = 2 * time.Second
	aloneLimit = 4 * time.Second
)

var errTooSlow = errors.New("it took too long")

// work is done in a transaction. It calls progressed to be given its limit afresh.
type work func(ctx context.Context, tx *postgres.Tx, progressed func()) error

// inTx gives up on work that hangs, and turns its panic into a permanent fault.
func (e *Engine) inTx(ctx context.Context, limit time.Duration, do work) (err error) {
	defer func() {
		if recovered := recover(); recovered != nil {
			// The value itself could hold patient data; the stack cannot.
			slog.Error("a scorer panicked", "scorer", e.name, "stack", string(debug.Stack()))
			err = problem.Permanent(problem.CausePanic, fmt.Errorf("the scorer panicked with a %T; the log has its stack", recovered))
		}
	}()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	deadline := time.AfterFunc(limit, func() { cancel(errTooSlow) })
	defer deadline.Stop()

	err = e.DB.InTx(ctx, func(tx *postgres.Tx) error {
		return do(ctx, tx, func() { deadline.Reset(limit) })
	})
	if err != nil && errors.Is(context.Cause(ctx), errTooSlow) {
		return fmt.Errorf("%w, and was stopped after %s", errTooSlow, limit)
	}
	return err
}

// outage is nil if Postgres is healthy, so that a failure may be the fault of the work.
func (e *Engine) outage(ctx context.Context) error {
	const probeLimit = 3 * time.Second
	ctx, cancel := context.WithTimeout(ctx, probeLimit)
	defer cancel()
	if err := e.DB.Ping(ctx); err != nil {
		return problem.Outage(err)
	}
	return nil
}
