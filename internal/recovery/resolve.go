package recovery

import (
	"context"
	"fmt"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/recovery/recoverydb"
)

// Resolve closes a case whose work has been done, or is no longer wanted, without a retry. One that is closed stays as it is.
func Resolve(ctx context.Context, tx *postgres.Tx, id uuid.UUID) error {
	row, err := recoverydb.New(tx).ResolveCase(ctx, recoverydb.ResolveCaseParams{ID: id, ClosedAt: &tx.Now})
	if postgres.IsNoRows(err) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("resolve case %s: %w", id, err)
	}
	announcement{id: id, group: row.ConsumerGroup, topic: row.Topic, status: Resolved, cause: row.Cause, retries: row.Retries}.send(ctx, tx)
	return nil
}
