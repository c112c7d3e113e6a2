package alerts

import (
	"context"
	"fmt"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/monitor/alerts/alertsdb"
	"github.com/vigil-health/vigil/internal/monitor/changes"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// SeenFromOutside is an alert as other systems should keep it. Those of a cancelled stay belong in no record, however they ended.
func SeenFromOutside(alert events.Alert, stay clinical.StayStatus) events.Alert {
	if stay == clinical.Cancelled && alert.Status != triage.Retracted {
		alert.Status = triage.Retracted
		alert.EndReason = triage.AdmissionCancelled.Words()
	}
	return alert
}

// Reissue has receivers and polls look again at all of a stay's alerts, once it is cancelled or its patient is known by another name.
func Reissue(ctx context.Context, tx *postgres.Tx, encounterID uuid.UUID) error {
	queries := alertsdb.New(tx)
	if err := queries.LockSubjects(ctx, []int64{lockKey(encounterID)}); err != nil {
		return fmt.Errorf("lock alerts: %w", err)
	}
	rows, err := queries.AlertsOfSubject(ctx, encounterID)
	if err != nil {
		return fmt.Errorf("read the alerts of encounter %s: %w", encounterID, err)
	}
	var ids []uuid.UUID
	for _, row := range rows {
		ids = append(ids, row.ID)
		if row.Historical {
			continue
		}
		if err := changes.Note(ctx, tx, changes.OfAlert(View(row))); err != nil {
			return err
		}
	}
	return alertsdb.New(tx.Later).NoteAlertUpdates(ctx, ids)
}
