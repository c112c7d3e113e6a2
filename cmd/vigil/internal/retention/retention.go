// Package retention deletes what is kept only for a while. Clinical facts and the audit trail are never deleted.
package retention

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/vigil-health/vigil/internal/intake/inbox"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/web"
)

// Periods say how long things are kept.
type Periods struct {
	Messages        time.Duration `default:"2160h" help:"How long raw HL7 and FHIR messages are kept once applied. Held and refused ones stay."`
	IdempotencyKeys time.Duration `default:"72h" help:"How long an Idempotency-Key is honoured."`
}

// Check refuses periods so short that a sender's retry could be taken for something new.
func (p Periods) Check() error {
	if min(p.Messages, p.IdempotencyKeys) < time.Hour {
		return errors.New("must be at least 1h")
	}
	return nil
}

// Apply deletes all that has expired. Any number of processes may run it at once.
func (p Periods) Apply(ctx context.Context, database *postgres.DB, now time.Time) error {
	if err := inbox.DeleteAppliedBefore(ctx, database, now.Add(-p.Messages)); err != nil {
		return fmt.Errorf("delete old messages: %w", err)
	}
	if err := web.DeleteKeysBefore(ctx, database, now.Add(-p.IdempotencyKeys)); err != nil {
		return fmt.Errorf("delete old idempotency keys: %w", err)
	}
	return nil
}
