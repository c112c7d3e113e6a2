package postgres

import (
	"context"
	"fmt"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/platform/postgres/postgresdb"
)

// DeleteEventsAbout deletes the events about some subjects that have yet to reach Kafka.
func DeleteEventsAbout(ctx context.Context, db Querier, subjects []uuid.UUID) error {
	var keys [][]byte
	for _, subject := range subjects {
		keys = append(keys, []byte(subject.String()))
	}
	if err := postgresdb.New(db).DeleteOutboxByKeys(ctx, keys); err != nil {
		return fmt.Errorf("delete unsent events: %w", err)
	}
	return nil
}

// EraseAuditText empties the detail of an erased patient's entries, and takes a pattern of words out of everyone else's.
func EraseAuditText(ctx context.Context, db Querier, erasureID uuid.UUID, words string) error {
	const entriesAtOnce = 20_000
	queries := postgresdb.New(db)
	last, err := queries.LastAuditID(ctx)
	if err != nil {
		return fmt.Errorf("read the audit trail: %w", err)
	}
	for after := int64(0); after < last; after += entriesAtOnce {
		through := after + entriesAtOnce
		if err := queries.EraseOwnAuditText(ctx, postgresdb.EraseOwnAuditTextParams{After: after, Through: through, ErasureID: erasureID}); err != nil {
			return fmt.Errorf("empty the patient's audit entries: %w", err)
		}
		if err := queries.EraseWordsFromAudit(ctx, postgresdb.EraseWordsFromAuditParams{After: after, Through: through, Words: words}); err != nil {
			return fmt.Errorf("take the patient out of other audit entries: %w", err)
		}
	}
	return nil
}
