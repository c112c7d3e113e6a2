// Package changes notes what happens to early warning scores and alerts, in the transaction that does it, for the
// receivers outside Vigil. While there is no receiver it stores nothing.
package changes

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/monitor/changes/changesdb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// Change is to one of a stay's alerts or, if Alert is nil, to its early warning scores.
type Change struct {
	EncounterID uuid.UUID
	// Any score from Since to Until, both included, may have been replaced or removed.
	Since, Until time.Time
	// Entered are the times of new scores that a person or a laboratory caused. Routine are those of other new scores.
	Entered, Routine []time.Time
	Alert            *events.Alert
	// AfterSeq, unless it is 0, holds the change back until the stay has been scored that far.
	AfterSeq int64
	// Receivers are those that there were when it was noted.
	Receivers []uuid.UUID
}

// OfAlert takes an alert about a patient, as it stands after a change.
func OfAlert(alert events.Alert) Change {
	return Change{EncounterID: *alert.EncounterID, Since: alert.OnsetAt, Until: alert.OnsetAt, Alert: &alert}
}

// Note costs no round trip. The caller must hold the lock that guards what changed, which puts its changes in order.
func Note(ctx context.Context, tx *postgres.Tx, change Change) error {
	row := changesdb.InsertResultChangeParams{
		EncounterID: change.EncounterID, Since: change.Since, Until: change.Until, EnteredTimes: change.Entered, RoutineTimes: change.Routine,
		AfterSeq: change.AfterSeq,
	}
	if change.Alert != nil {
		var err error
		row.Alert, err = json.Marshal(change.Alert)
		if err != nil {
			return fmt.Errorf("encode alert %s: %w", change.Alert.ID, err)
		}
	}
	return changesdb.New(tx.Later).InsertResultChange(ctx, row)
}

// Take removes the oldest changes, and gives them in order. Only one transaction at a time may take any.
func Take(ctx context.Context, tx *postgres.Tx, most int32) ([]Change, error) {
	rows, err := changesdb.New(tx).TakeResultChanges(ctx, changesdb.TakeResultChangesParams{Scorer: rules.PrimaryScorer, RowLimit: most})
	if err != nil {
		return nil, fmt.Errorf("take changes: %w", err)
	}
	taken := make([]Change, len(rows))
	for i, row := range rows {
		taken[i] = Change{
			EncounterID: row.EncounterID, Since: row.Since, Until: row.Until,
			Entered: row.EnteredTimes, Routine: row.RoutineTimes, Receivers: row.Receivers,
		}
		if row.Alert == nil {
			continue
		}
		if err := json.Unmarshal(row.Alert, &taken[i].Alert); err != nil {
			return nil, fmt.Errorf("read change %d: %w", row.ID, err)
		}
	}
	return taken, nil
}
