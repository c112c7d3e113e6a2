package inbox

import (
	"context"
	"time"

	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// DeleteAppliedBefore deletes old raw messages. Held and refused ones stay.
func DeleteAppliedBefore(ctx context.Context, db postgres.Querier, before time.Time) (messages int64, err error) {
	return postgres.DeleteInBatches(func(limit int32) (int64, error) {
		return intakedb.New(db).ExpireMessages(ctx, intakedb.ExpireMessagesParams{Before: before, RowLimit: limit})
	})
}
