package discharge

import (
	"context"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/discharge/dischargedb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// DeleteStay deletes every version of the summary of a stay. The copies in the bucket belong to the record system, and stay.
func DeleteStay(ctx context.Context, tx *postgres.Tx, encounterID uuid.UUID) error {
	return dischargedb.New(tx).DeleteSummariesOfStay(ctx, encounterID)
}
