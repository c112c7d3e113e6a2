package discharge

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/discharge/dischargedb"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// Service works on summaries inside the caller's transaction. Draft, Withdraw and Remind do nothing unless they are due.
type Service struct {
	Policy *policies.Live
	// RemindAfter is how long a draft waits for each reminder.
	RemindAfter time.Duration
	// Off says that there is no object store, and so no summary is ever made.
	Off bool
}

// Prepare takes whichever steps are due and need only Postgres. It stands in for the workflow.
func (s Service) Prepare(ctx context.Context, tx *postgres.Tx, encounterID uuid.UUID) error {
	if err := s.Withdraw(ctx, tx, encounterID); err != nil {
		return err
	}
	if err := s.Draft(ctx, tx, encounterID); err != nil {
		return err
	}
	return s.Remind(ctx, tx, encounterID)
}

// ScoringIsBehind reports whether a draft is due, and a scorer has yet to reach the end of the stay.
func (s Service) ScoringIsBehind(ctx context.Context, tx *postgres.Tx, encounterID uuid.UUID) (bool, error) {
	r, err := viewStayRecord(ctx, tx, encounterID)
	if err != nil {
		return false, err
	}
	due, err := r.needsDraft(ctx)
	if err != nil || !due {
		return false, err
	}
	return r.scoringBehind(ctx, rules.Scorers(&s.Policy.Current().Rules))
}

// Withdraw takes back the summary of a discharge that was cancelled.
func (s Service) Withdraw(ctx context.Context, tx *postgres.Tx, encounterID uuid.UUID) error {
	r, err := lockStayRecord(ctx, tx, encounterID)
	if err != nil || !r.needsWithdrawal() {
		return err
	}
	if err := r.mark(ctx, auth.Vigil, Withdrawn); err != nil {
		return fmt.Errorf("withdraw the summary of encounter %s: %w", encounterID, err)
	}
	return s.endReminder(ctx, r)
}

// Draft makes a version, unless scoring is behind or the latest still says what there is to say.
func (s Service) Draft(ctx context.Context, tx *postgres.Tx, encounterID uuid.UUID) error {
	r, err := lockStayRecord(ctx, tx, encounterID)
	if err != nil {
		return err
	}
	due, err := r.needsDraft(ctx)
	if err != nil || !due {
		return err
	}
	behind, err := r.scoringBehind(ctx, rules.Scorers(&s.Policy.Current().Rules))
	if err != nil || behind {
		return err
	}
	if err := s.draft(ctx, r); err != nil {
		return fmt.Errorf("draft the summary of encounter %s: %w", encounterID, err)
	}
	return nil
}

// draft gathers the stay again, and stores the result as a new version if it differs from the one in force.
func (s Service) draft(ctx context.Context, r *stayRecord) error {
	// Read again, since the sepsis scorer may have changed a bundle just before it caught up.
	bundles, err := dischargedb.New(r.tx).BundlesOfEncounter(ctx, r.stay.ID)
	if err != nil {
		return err
	}
	r.bundles = bundles
	content, err := s.gather(ctx, r.tx, r.stay, bundles)
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(content)
	if err != nil {
		return err
	}
	if r.status().inForce() && bytes.Equal(encoded, r.latest.Content) {
		r.latest.ChartSeq = r.stay.Seq
		r.latest.BundleChanges = r.bundleChanges()
		r.latest.ResponseChanges = r.responseChanges
		return r.save(ctx)
	}
	next := s.nextVersion(r)
	next.Content = encoded
	next.ChartSeq = r.stay.Seq
	next.BundleChanges = r.bundleChanges()
	next.ResponseChanges = r.responseChanges
	return r.replace(ctx, auth.Vigil, next)
}

// nextVersion starts as a copy of the latest, so that a late result keeps the notes, and new notes keep the results.
func (s Service) nextVersion(r *stayRecord) dischargedb.InsertSummaryParams {
	next := dischargedb.InsertSummaryParams{
		EncounterID: r.stay.ID, Version: r.latest.Version + 1, Content: r.latest.Content, Notes: r.latest.Notes,
		ChartSeq: r.latest.ChartSeq, BundleChanges: r.latest.BundleChanges, ResponseChanges: r.latest.ResponseChanges,
		Now: r.tx.Now, RemindAt: r.tx.Now.Add(s.RemindAfter),
	}
	if next.Version == 1 {
		next.Notes = []byte("[]")
	}
	if r.status() == Draft {
		next.RemindAt = r.latest.RemindAt // or a trickle of results would put the reminder off for good
	}
	return next
}

// replace stores a draft, which supersedes the version in force.
func (r *stayRecord) replace(ctx context.Context, by auth.Principal, next dischargedb.InsertSummaryParams) error {
	if r.status().inForce() {
		if err := r.mark(ctx, by, Superseded); err != nil {
			return err
		}
	}
	inserted, err := dischargedb.New(r.tx).InsertSummary(ctx, next)
	if err != nil {
		return err
	}
	r.latest = inserted
	r.audit(ctx, by)
	return nil
}
