package retention

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/cmd/vigil/internal/retention/retentiondb"
	"github.com/vigil-health/vigil/internal/consume"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// SkipExpired keeps a removed stay's events from a handler, which would bring back its documents or workflows.
type SkipExpired struct {
	DB   *postgres.DB
	Next consume.Handler
}

// Handle costs one query for each batch.
func (s SkipExpired) Handle(ctx context.Context, batch []*consume.Record) ([]*consume.Record, error) {
	subjects := make([]uuid.UUID, len(batch))
	for i, record := range batch {
		subjects[i] = subjectOf(record)
	}
	expired, err := retentiondb.New(s.DB).ExpiredSubjectsAmong(ctx, subjects)
	if err != nil {
		return nil, fmt.Errorf("look for expired stays: %w", err)
	}
	var skipped, rest []*consume.Record
	for i, record := range batch {
		if slices.Contains(expired, subjects[i]) {
			skipped = append(skipped, record)
		} else {
			rest = append(rest, record)
		}
	}
	if len(rest) == 0 {
		return skipped, nil
	}
	durable, err := s.Next.Handle(ctx, rest)
	return slices.Concat(durable, skipped), err
}

// SkipExpiredIfRefused is SkipExpired for a scorer, which refuses the events of a stay that it cannot find. Live work pays nothing for it.
type SkipExpiredIfRefused SkipExpired

// Handle gives a batch that was refused a second time, without the removed stays.
func (s SkipExpiredIfRefused) Handle(ctx context.Context, batch []*consume.Record) ([]*consume.Record, error) {
	durable, err := s.Next.Handle(ctx, batch)
	if _, refused := errors.AsType[consume.Refusals](err); refused {
		return SkipExpired(s).Handle(ctx, batch)
	}
	return durable, err
}

// subjectOf is the nil id for a key that is none, which is the handler's to refuse.
func subjectOf(record *consume.Record) uuid.UUID {
	id, err := uuid.ParseBytes(record.Key)
	if err != nil {
		return uuid.Nil
	}
	return id
}
