package discharge

import (
	"context"
	"math"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/discharge/dischargedb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/s3"
)

// DeleteStay deletes every version of the summary of a stay. The copies in the bucket belong to the record system, and stay.
func DeleteStay(ctx context.Context, tx *postgres.Tx, encounterID uuid.UUID) error {
	return dischargedb.New(tx).DeleteSummariesOfStay(ctx, encounterID)
}

// DeleteFiles deletes the copies of a stay's summary from the bucket.
func DeleteFiles(ctx context.Context, bucket *s3.Bucket, encounterID uuid.UUID) error {
	keys, err := bucket.List(ctx, encounterID.String()+"/", "", math.MaxInt)
	if err != nil {
		return err
	}
	for _, key := range keys {
		if err := bucket.Delete(ctx, key); err != nil {
			return err
		}
	}
	return nil
}
