package recovery

import (
	"context"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/recovery/recoverydb"
)

// DeleteStay deletes the cases about a stay, with their records.
func DeleteStay(ctx context.Context, tx *postgres.Tx, encounterID uuid.UUID) error {
	return recoverydb.New(tx).DeleteCasesOfStay(ctx, encounterID)
}
