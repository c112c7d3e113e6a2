package discharge

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/discharge/dischargedb"
	"github.com/vigil-health/vigil/internal/monitor/scoring"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
)

// stayRecord is a stay with its latest summary, whose version is 0 if there is none.
type stayRecord struct {
	tx      *postgres.Tx
	stay    models.Encounter
	latest  models.DischargeSummary
	bundles []models.SepsisBundle
	// responseChanges is read before anything is gathered, so a response that comes in between makes the version outdated.
	responseChanges int64
}

func readStayRecord(ctx context.Context, tx *postgres.Tx, stay models.Encounter) (*stayRecord, error) {
	latest, err := dischargedb.New(tx).GetSummary(ctx, dischargedb.GetSummaryParams{EncounterID: stay.ID})
	if err != nil && !postgres.IsNoRows(err) {
		return nil, err
	}
	bundles, err := dischargedb.New(tx).BundlesOfEncounter(ctx, stay.ID)
	if err != nil {
		return nil, err
	}
	responseChanges, err := dischargedb.New(tx).CountResponseChanges(ctx, stay.ID)
	if err != nil {
		return nil, err
	}
	return &stayRecord{tx: tx, stay: stay, latest: latest, bundles: bundles, responseChanges: responseChanges}, nil
}

func lockStayRecord(ctx context.Context, tx *postgres.Tx, encounterID uuid.UUID) (*stayRecord, error) {
	stay, err := chartdb.New(tx).LockEncounter(ctx, encounterID)
	if err != nil {
		return nil, encounterError(encounterID, err)
	}
	return readStayRecord(ctx, tx, stay)
}

// viewStayRecord takes no lock, and so is only for reading.
func viewStayRecord(ctx context.Context, tx *postgres.Tx, encounterID uuid.UUID) (*stayRecord, error) {
	stay, err := chartdb.New(tx).GetEncounter(ctx, encounterID)
	if err != nil {
		return nil, encounterError(encounterID, err)
	}
	return readStayRecord(ctx, tx, stay.Encounter)
}

// version gives the latest for 0.
func (r *stayRecord) version(ctx context.Context, version int) (models.DischargeSummary, error) {
	switch {
	case version == 0, version == r.latest.Version:
		return r.latest, nil
	case version < 0, version > r.latest.Version:
		return models.DischargeSummary{}, problem.NotFound("the summary has no version %d; the latest is %d", version, r.latest.Version)
	default:
		return readVersion(ctx, r.tx, r.stay.ID, version)
	}
}

func (r *stayRecord) status() Status { return Status(r.latest.Status) }

// wanted leaves out a stay that is history from end to end.
func (r *stayRecord) wanted() bool {
	return r.stay.Status == clinical.Discharged && (!r.stay.Backfill || r.stay.LastHeardAt != nil)
}

// wasNeverWatched is true of a stay with no live reading that was over before Vigil heard of it, which its id dates.
func (r *stayRecord) wasNeverWatched() bool {
	reported := time.Unix(r.stay.ID.Time().UnixTime())
	return r.stay.LastHeardAt == nil && r.stay.DischargedAt != nil && reported.Sub(*r.stay.DischargedAt) > clinical.ClockSkew
}

func (r *stayRecord) bundleChanges() (changes int64) {
	for _, bundle := range r.bundles {
		changes += bundle.Version
	}
	return changes
}

// changedSince ignores a monitor that was left running, which would otherwise hold the summary up for good.
func (r *stayRecord) changedSince(ctx context.Context, seq int64) (bool, error) {
	if seq >= r.stay.Seq {
		return false, nil
	}
	ignored, err := dischargedb.New(r.tx).CountSetsMonitoredAfter(ctx, dischargedb.CountSetsMonitoredAfterParams{
		EncounterID: r.stay.ID, AfterSeq: seq, ThroughSeq: r.stay.Seq, DischargedAt: *r.stay.DischargedAt,
	})
	return r.stay.Seq-seq > ignored, err
}

// outdated reports whether the latest version may no longer tell the truth. Only
// the chart, the bundles and what people said of their response count: a bare acknowledgement must not undo a signature.
func (r *stayRecord) outdated(ctx context.Context) (bool, error) {
	if !r.wanted() || r.bundleChanges() != r.latest.BundleChanges || r.responseChanges != r.latest.ResponseChanges {
		return true, nil
	}
	return r.changedSince(ctx, r.latest.ChartSeq)
}

func (r *stayRecord) needsDraft(ctx context.Context) (bool, error) {
	if !r.wanted() || !r.status().inForce() {
		return r.wanted(), nil
	}
	return r.outdated(ctx)
}

func (r *stayRecord) needsWithdrawal() bool { return !r.wanted() && r.status().inForce() }

func (r *stayRecord) needsReminder() bool {
	return r.wanted() && r.status() == Draft && !r.tx.Now.Before(r.latest.RemindAt)
}

func (r *stayRecord) scoringBehind(ctx context.Context, scorers []rules.Scorer) (bool, error) {
	progress, err := scoring.ReadProgress(ctx, r.tx, r.stay.ID)
	if err != nil {
		return false, err
	}
	return r.changedSince(ctx, progress.Applied(r.stay, scorers...))
}

func (r *stayRecord) save(ctx context.Context) error {
	row := &r.latest
	return dischargedb.New(r.tx).SaveSummary(ctx, dischargedb.SaveSummaryParams{
		EncounterID: row.EncounterID, Version: row.Version, Status: row.Status, ChartSeq: row.ChartSeq, BundleChanges: row.BundleChanges,
		ChangedAt: row.ChangedAt, RemindAt: row.RemindAt, SignedAt: row.SignedAt, SignedBy: row.SignedBy, ResponseChanges: row.ResponseChanges,
	})
}

func (r *stayRecord) mark(ctx context.Context, by auth.Principal, status Status) error {
	r.latest.Status = string(status)
	r.latest.ChangedAt = r.tx.Now
	r.audit(ctx, by)
	return r.save(ctx)
}

func (r *stayRecord) audit(ctx context.Context, by auth.Principal) {
	r.tx.Audit(ctx, postgres.Entry{
		By: by, Action: postgres.Action("summary." + r.latest.Status), EncounterID: &r.stay.ID,
		Detail: fmt.Sprintf("version %d", r.latest.Version),
	})
}
