package alerts

import (
	"context"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/monitor/alerts/alertsdb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// DeleteSubjects deletes the alerts and episodes of subjects. Postgres refuses unless they are those of an expired stay.
func DeleteSubjects(ctx context.Context, tx *postgres.Tx, subjectIDs []uuid.UUID) error {
	return alertsdb.New(tx).DeleteAlertsOfSubjects(ctx, subjectIDs)
}
