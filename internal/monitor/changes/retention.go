package changes

import (
	"context"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/monitor/changes/changesdb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// DeleteStay deletes the changes of a stay that have not been made into messages.
func DeleteStay(ctx context.Context, tx *postgres.Tx, encounterID uuid.UUID) error {
	return changesdb.New(tx).DeleteChangesOfStay(ctx, encounterID)
}
