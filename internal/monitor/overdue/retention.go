package overdue

import (
	"context"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/monitor/overdue/overduedb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// DeleteStay deletes the rounds of a stay.
func DeleteStay(ctx context.Context, tx *postgres.Tx, encounterID uuid.UUID) error {
	return overduedb.New(tx).DeleteRoundsOfStay(ctx, encounterID)
}
