package app

import (
	"context"
	"time"

	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/ticker"
	"github.com/vigil-health/vigil/internal/platform/tracing"
)

func (a *App) wireTracing() {
	if a.OTLP == "" {
		return
	}
	flush, err := tracing.Export(a.OTLP, a.version)
	if a.refuse("--otlp", err); err == nil {
		a.closers = append(a.closers, flush)
	}
}

func (a *App) wireRetention() {
	a.refuse("--keep-messages and --keep-idempotency-keys", a.Keep.Check())
	database := a.pool("retention", 1)
	a.task(Worker, func(ctx context.Context) {
		ticker.Every(ctx, "retention", 10*time.Minute, func(ctx context.Context) error { return a.Keep.Apply(ctx, database, postgres.Now()) })
	})
}
