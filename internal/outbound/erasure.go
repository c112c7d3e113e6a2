package outbound

import (
	"context"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/outbound/outbounddb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// ErasePatients takes patients out of the Subscriptions that name them. Words is a pattern for their names and numbers.
func ErasePatients(ctx context.Context, tx *postgres.Tx, patients []uuid.UUID, words string) error {
	return outbounddb.New(tx).ErasePatientsFromSubscriptions(ctx, outbounddb.ErasePatientsFromSubscriptionsParams{Patients: patients, Words: words})
}
