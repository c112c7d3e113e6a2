package alerts

import (
	"context"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/monitor/alerts/alertsdb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// NoteCorrectionsTold records that paging has dealt with more of an episode's corrections. The caller holds the subject's lock.
func NoteCorrectionsTold(ctx context.Context, tx *postgres.Tx, episodeID uuid.UUID, count int) error {
	return alertsdb.New(tx).AddToldCorrections(ctx, alertsdb.AddToldCorrectionsParams{ID: episodeID, Told: count})
}
