package retention

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/cmd/vigil/internal/retention/retentiondb"
	"github.com/vigil-health/vigil/internal/discharge"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/monitor/bundles"
	"github.com/vigil-health/vigil/internal/monitor/changes"
	"github.com/vigil-health/vigil/internal/monitor/overdue"
	"github.com/vigil-health/vigil/internal/monitor/scoring"
	"github.com/vigil-health/vigil/internal/outbound"
	"github.com/vigil-health/vigil/internal/paging"
	"github.com/vigil-health/vigil/internal/paging/response"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/recovery"
)

// quiet is how long a stay must have gone unchanged, so that no import of it is under way, and its events have been handled.
const quiet = time.Hour

const staysAtOnce = 200

// expiry decides which stays have expired.
type expiry struct {
	period time.Duration
	now    time.Time
}

func (x expiry) among(ctx context.Context, db postgres.Querier, ids ...uuid.UUID) ([]uuid.UUID, error) {
	return retentiondb.New(db).ExpiredAmong(ctx, retentiondb.ExpiredAmongParams{Ids: ids, Before: x.now.Add(-x.period), QuietSince: x.now.Add(-quiet)})
}

// removeStays goes on past a stay that cannot be removed.
func (x expiry) removeStays(ctx context.Context, database *postgres.DB) (removed int64, err error) {
	var failed int
	var lastFailure error
	query := retentiondb.StaysEndedBeforeParams{Before: x.now.Add(-x.period), RowLimit: staysAtOnce}
	for {
		ended, err := retentiondb.New(database).StaysEndedBefore(ctx, query)
		if err != nil {
			return removed, err
		}
		if len(ended) == 0 {
			break
		}
		expired, err := x.among(ctx, database, ended...)
		if err != nil {
			return removed, err
		}
		for _, id := range expired {
			err := database.InTx(ctx, func(tx *postgres.Tx) error { return x.remove(ctx, tx, id) })
			if postgres.IsOutage(err) || ctx.Err() != nil {
				return removed, err
			}
			if err != nil {
				failed++
				lastFailure = fmt.Errorf("encounter %s: %w", id, err)
			}
		}
		gone, err := deleteIdentifiers(ctx, database)
		removed += gone
		if err != nil {
			return removed, err
		}
		query.After = ended[len(ended)-1]
	}
	if failed > 0 {
		return removed, fmt.Errorf("removed %d stays and failed on %d, last on %w", removed, failed, lastFailure)
	}
	return removed, nil
}

// remove is the one transaction in which a stay goes. It leaves only rows that grow with readings, which nothing shows without their stay.
func (x expiry) remove(ctx context.Context, tx *postgres.Tx, id uuid.UUID) error {
	stay, err := LockStay(ctx, tx, id)
	if err != nil || stay == nil {
		return err
	}
	// A result may have come since the stay was chosen.
	stillExpired, err := x.among(ctx, tx, id)
	if err != nil || len(stillExpired) == 0 {
		return err
	}
	if err := ClearStay(ctx, tx, stay); err != nil {
		return err
	}
	return intake.DeleteStay(ctx, tx, stay, fmt.Sprintf("it was kept for %.0f days after its end", x.period.Hours()/24))
}

// ClearStay notes that a locked stay is being removed, and deletes it from every capability but intake.
func ClearStay(ctx context.Context, tx *postgres.Tx, stay *models.Encounter) error {
	id := stay.ID
	err := retentiondb.New(tx).InsertExpiredStay(ctx, retentiondb.InsertExpiredStayParams{
		EncounterID: id, PatientID: stay.PatientID, Seq: stay.Seq, ReminderSubject: discharge.ReminderSubject(id), NextStep: string(identifiers),
	})
	if err != nil {
		return fmt.Errorf("note the removal: %w", err)
	}
	if err := DeleteSubjects(ctx, tx, SubjectsOf(id)); err != nil {
		return err
	}
	for _, deleteStay := range capabilities {
		if err := deleteStay(ctx, tx, id); err != nil {
			return err
		}
	}
	return nil
}

// SubjectsOf are what a stay's alerts can be about.
func SubjectsOf(stay uuid.UUID) []uuid.UUID {
	return []uuid.UUID{stay, discharge.ReminderSubject(stay)}
}

// DeleteSubjects deletes pages and alerts.
func DeleteSubjects(ctx context.Context, tx *postgres.Tx, subjects []uuid.UUID) error {
	if err := paging.DeleteSubjects(ctx, tx, subjects); err != nil {
		return fmt.Errorf("delete the pages: %w", err)
	}
	if err := alerts.DeleteSubjects(ctx, tx, subjects); err != nil {
		return fmt.Errorf("delete the alerts: %w", err)
	}
	return nil
}

// capabilities each delete a stay from their own tables. A capability with a new table of stays belongs here.
var capabilities = []func(context.Context, *postgres.Tx, uuid.UUID) error{
	bundles.DeleteStay,
	changes.DeleteStay,
	discharge.DeleteStay,
	outbound.DeleteStay,
	overdue.DeleteStay,
	recovery.DeleteStay,
	response.DeleteStay,
	scoring.DeleteStay,
}

// LockStay keeps everyone else from the stay, in the order in which they lock it. It is nil if the stay has gone or moved.
func LockStay(ctx context.Context, tx *postgres.Tx, id uuid.UUID) (*models.Encounter, error) {
	stay, err := intake.LockWithPatient(ctx, tx, id)
	if err != nil || stay == nil {
		return nil, err
	}
	if err := scoring.LockStay(ctx, tx, id); err != nil {
		return nil, fmt.Errorf("lock the scorers out: %w", err)
	}
	return stay, alerts.LockOut(ctx, tx, SubjectsOf(id))
}
