package discharge

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/discharge/dischargedb"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/monitor/scoring"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/policy"
)

// Service works on summaries inside the caller's transaction.
type Service struct {
	Policy *policy.Policy
	// RemindAfter is how long a draft waits for each reminder.
	RemindAfter time.Duration
	// Off says that there is no object store, and so no summary is ever made.
	Off bool
}

// Standing is where Prepare left a stay's summary.
type Standing struct {
	Ward string
	// Version is 0, and Status empty, while there is no summary.
	Version int
	Status  Status
	// AwaitsScoring means that a version is due, once the scorers have caught up.
	AwaitsScoring bool
	Unpublished   bool
	// RemindAt is set for a draft.
	RemindAt time.Time
}

// dossier is a stay with its latest summary, whose version is 0 if there is none.
type dossier struct {
	tx      *postgres.Tx
	stay    models.Encounter
	latest  models.DischargeSummary
	bundles []models.SepsisBundle
}

func openDossier(ctx context.Context, tx *postgres.Tx, stay models.Encounter) (*dossier, error) {
	d := &dossier{tx: tx, stay: stay}
	var err error
	if d.latest, err = dischargedb.New(tx).GetSummary(ctx, dischargedb.GetSummaryParams{EncounterID: stay.ID}); err == nil || postgres.IsNoRows(err) {
		d.bundles, err = dischargedb.New(tx).BundlesOfEncounter(ctx, stay.ID)
	}
	return d, err
}

func (d *dossier) status() Status { return Status(d.latest.Status) }

// wanted leaves out a stay that is history from end to end.
func (d *dossier) wanted() bool {
	return d.stay.Status == clinical.Discharged && (!d.stay.Backfill || d.stay.LastHeardAt != nil)
}

func (d *dossier) bundleChanges() (changes int64) {
	for _, bundle := range d.bundles {
		changes += bundle.Version
	}
	return changes
}

// changedSince ignores a monitor that was left running, which would otherwise hold the summary up for good.
func (d *dossier) changedSince(ctx context.Context, seq int64) (bool, error) {
	if seq >= d.stay.Seq {
		return false, nil
	}
	ignored, err := dischargedb.New(d.tx).CountSetsMonitoredAfter(ctx, dischargedb.CountSetsMonitoredAfterParams{
		EncounterID: d.stay.ID, AfterSeq: seq, ThroughSeq: d.stay.Seq, DischargedAt: *d.stay.DischargedAt,
	})
	return d.stay.Seq-seq > ignored, err
}

// outdated reports whether the latest version may no longer tell the truth. Only
// the chart and the bundles count: acknowledging an alert must not undo a signature.
func (d *dossier) outdated(ctx context.Context) (bool, error) {
	if !d.wanted() || d.bundleChanges() != d.latest.BundleChanges {
		return true, nil
	}
	return d.changedSince(ctx, d.latest.ChartSeq)
}

func (d *dossier) scoringBehind(ctx context.Context, scorers []rules.Scorer) (bool, error) {
	progress, err := scoring.ReadProgress(ctx, d.tx, d.stay.ID)
	if err != nil {
		return false, err
	}
	return d.changedSince(ctx, progress.Applied(d.stay, scorers...))
}

func (d *dossier) save(ctx context.Context) error {
	row := &d.latest
	return dischargedb.New(d.tx).SaveSummary(ctx, dischargedb.SaveSummaryParams{
		EncounterID: row.EncounterID, Version: row.Version, Status: row.Status, ChartSeq: row.ChartSeq, BundleChanges: row.BundleChanges,
		ChangedAt: row.ChangedAt, RemindAt: row.RemindAt, SignedAt: row.SignedAt, SignedBy: row.SignedBy,
	})
}

func (d *dossier) mark(ctx context.Context, by auth.Principal, status Status) error {
	d.latest.Status, d.latest.ChangedAt = string(status), d.tx.Now
	d.audit(ctx, by)
	return d.save(ctx)
}

func (d *dossier) audit(ctx context.Context, by auth.Principal) {
	d.tx.Audit(ctx, postgres.Entry{By: by, Action: postgres.Action("summary." + d.latest.Status), EncounterID: &d.stay.ID, Detail: fmt.Sprintf("version %d", d.latest.Version)})
}

// Prepare drafts, replaces or withdraws a stay's summary, and reminds of an unsigned one, as is due. It is safe to repeat.
func (s Service) Prepare(ctx context.Context, tx *postgres.Tx, encounterID uuid.UUID) (standing Standing, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("prepare the summary of encounter %s: %w", encounterID, err)
		}
	}()
	stay, err := chartdb.New(tx).LockEncounter(ctx, encounterID)
	if err != nil {
		return standing, err
	}
	d, err := openDossier(ctx, tx, stay)
	if err != nil {
		return standing, err
	}
	if d.wanted() {
		standing.AwaitsScoring, err = s.renew(ctx, d)
	} else if d.status().inForce() {
		err = d.mark(ctx, auth.Vigil, Withdrawn)
	}
	if err == nil {
		err = s.remind(ctx, d)
	}
	if err != nil {
		return standing, err
	}
	if standing.Ward, standing.Version, standing.Status = stay.Ward, d.latest.Version, d.status(); standing.Status == Draft {
		standing.RemindAt = d.latest.RemindAt
	}
	unpublished, err := dischargedb.New(tx).UnpublishedSummaries(ctx, encounterID)
	standing.Unpublished = len(unpublished) > 0
	return standing, err
}

// renew makes a version unless the latest still says what there is to say.
func (s Service) renew(ctx context.Context, d *dossier) (awaitsScoring bool, err error) {
	if d.status().inForce() {
		if outdated, err := d.outdated(ctx); err != nil || !outdated {
			return false, err
		}
	}
	if behind, err := d.scoringBehind(ctx, rules.Scorers(&s.Policy.Rules)); err != nil || behind {
		return behind, err
	}
	// Read again, since the sepsis scorer may have changed a bundle just before it caught up.
	if d.bundles, err = dischargedb.New(d.tx).BundlesOfEncounter(ctx, d.stay.ID); err != nil {
		return false, err
	}
	content, err := s.gather(ctx, d.tx, d.stay, d.bundles)
	if err != nil {
		return false, err
	}
	next := dischargedb.InsertSummaryParams{
		EncounterID: d.stay.ID, Version: d.latest.Version + 1, ChartSeq: d.stay.Seq, BundleChanges: d.bundleChanges(), Now: d.tx.Now, RemindAt: d.tx.Now.Add(s.RemindAfter),
	}
	if next.Content, err = json.Marshal(content); err != nil {
		return false, err
	}
	if d.status().inForce() {
		if bytes.Equal(next.Content, d.latest.Content) {
			d.latest.ChartSeq, d.latest.BundleChanges = next.ChartSeq, next.BundleChanges
			return false, d.save(ctx)
		}
		if d.status() == Draft {
			next.RemindAt = d.latest.RemindAt // or a trickle of results would put the reminder off for good
		}
		if err := d.mark(ctx, auth.Vigil, Superseded); err != nil {
			return false, err
		}
	}
	if d.latest, err = dischargedb.New(d.tx).InsertSummary(ctx, next); err == nil {
		d.audit(ctx, auth.Vigil)
	}
	return false, err
}

// remind raises an alert about a draft whose time has come, and ends it once there is no draft.
// The alert has a subject of its own, since a stay's alerts end with the stay.
func (s Service) remind(ctx context.Context, d *dossier) error {
	const rule = clinical.RuleSummaryUnsigned
	if d.latest.Version == 0 || d.status() == Draft && d.tx.Now.Before(d.latest.RemindAt) {
		return nil
	}
	subjectID := alerts.SubjectFor(rule, d.stay.ID.String())
	return alerts.Update(ctx, d.tx, &s.Policy.Alerts, subjectID, func(account *alerts.Subject) error {
		current := account.Current(rule, false)
		if d.status() != Draft {
			account.Resolve(current, d.latest.SignedBy, "the summary was "+d.latest.Status)
			return nil
		}
		finding := clinical.Finding{
			Rule: rule, At: d.tx.Now, Severity: clinical.Warning, Step: 1,
			Summary: fmt.Sprintf("The discharge summary of encounter %s is not signed", d.stay.ID), Response: "A physician should read it and sign it.",
		}
		if current != nil {
			finding.Level = current.Level + finding.Step
		}
		account.Ward, d.latest.RemindAt = d.stay.Ward, d.tx.Now.Add(s.RemindAfter)
		account.Apply(finding, triage.Origin{Raiser: "discharge-summary"})
		err := dischargedb.New(d.tx).NoteReminder(ctx, dischargedb.NoteReminderParams{SubjectID: subjectID, EncounterID: d.stay.ID})
		if err != nil {
			return err
		}
		return d.save(ctx)
	})
}
