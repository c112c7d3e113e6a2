package bundles

import (
	"context"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/monitor/bundles/bundlesdb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// DeleteStay deletes the bundles of a stay.
func DeleteStay(ctx context.Context, tx *postgres.Tx, encounterID uuid.UUID) error {
	return bundlesdb.New(tx).DeleteBundlesOfStay(ctx, encounterID)
}
