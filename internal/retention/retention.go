// Package retention deletes what is kept only for a while. Clinical facts and the audit trail are never deleted.
package retention

import (
	"context"
	"errors"
	"time"

	"github.com/vigil-health/vigil/internal/store"
	"github.com/vigil-health/vigil/internal/store/db"
)

// rowsAtOnce keeps each transaction short.
const rowsAtOnce = 5000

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
func (p Periods) Apply(ctx context.Context, database *store.DB, now time.Time) error {
	for {
		messages, messagesErr := database.ExpireMessages(ctx, db.ExpireMessagesParams{Before: now.Add(-p.Messages), RowLimit: rowsAtOnce})
		keys, keysErr := database.ExpireIdempotencyKeys(ctx, db.ExpireIdempotencyKeysParams{Before: now.Add(-p.IdempotencyKeys), RowLimit: rowsAtOnce})
		if err := errors.Join(messagesErr, keysErr); err != nil || max(messages, keys) < rowsAtOnce {
			return err
		}
	}
}
