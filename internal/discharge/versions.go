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
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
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

// Prepare drafts, replaces or withdraws a stay's summary, and reminds of an unsigned one, as is due. It is safe to repeat.
func (s Service) Prepare(ctx context.Context, tx *postgres.Tx, encounterID uuid.UUID) (Standing, error) {
	standing, err := s.prepare(ctx, tx, encounterID)
	if err != nil {
		return Standing{}, fmt.Errorf("prepare the summary of encounter %s: %w", encounterID, err)
	}
	return standing, nil
}

func (s Service) prepare(ctx context.Context, tx *postgres.Tx, encounterID uuid.UUID) (Standing, error) {
	stay, err := chartdb.New(tx).LockEncounter(ctx, encounterID)
	if err != nil {
		return Standing{}, err
	}
	r, err := readStayRecord(ctx, tx, stay)
	if err != nil {
		return Standing{}, err
	}
	var awaitsScoring bool
	switch {
	case r.wanted():
		awaitsScoring, err = s.renew(ctx, r)
	case r.status().inForce():
		err = r.mark(ctx, auth.Vigil, Withdrawn)
	}
	if err != nil {
		return Standing{}, err
	}
	if err := s.remind(ctx, r); err != nil {
		return Standing{}, err
	}
	unpublished, err := dischargedb.New(tx).UnpublishedSummaries(ctx, encounterID)
	if err != nil {
		return Standing{}, err
	}
	standing := Standing{
		Ward: stay.Ward, Version: r.latest.Version, Status: r.status(), AwaitsScoring: awaitsScoring, Unpublished: len(unpublished) > 0,
	}
	if standing.Status == Draft {
		standing.RemindAt = r.latest.RemindAt
	}
	return standing, nil
}

// renew makes a version unless the latest still says what there is to say.
func (s Service) renew(ctx context.Context, r *stayRecord) (awaitsScoring bool, err error) {
	if r.status().inForce() {
		outdated, err := r.outdated(ctx)
		if err != nil {
			return false, err
		}
		if !outdated {
			return false, nil
		}
	}
	behind, err := r.scoringBehind(ctx, rules.Scorers(&s.Policy.Rules))
	if err != nil {
		return false, err
	}
	if behind {
		return true, nil
	}
	return false, s.draft(ctx, r)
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
		return r.save(ctx)
	}
	remindAt := r.tx.Now.Add(s.RemindAfter)
	if r.status() == Draft {
		remindAt = r.latest.RemindAt // or a trickle of results would put the reminder off for good
	}
	if r.status().inForce() {
		if err := r.mark(ctx, auth.Vigil, Superseded); err != nil {
			return err
		}
	}
	r.latest, err = dischargedb.New(r.tx).InsertSummary(ctx, dischargedb.InsertSummaryParams{
		EncounterID: r.stay.ID, Version: r.latest.Version + 1, Content: encoded,
		ChartSeq: r.stay.Seq, BundleChanges: r.bundleChanges(), Now: r.tx.Now, RemindAt: remindAt,
	})
	if err != nil {
		return err
	}
	r.audit(ctx, auth.Vigil)
	return nil
}

// remind raises an alert about a draft whose time has come, and ends it once there is no draft.
// The alert has a subject of its own, since a stay's alerts end with the stay.
func (s Service) remind(ctx context.Context, r *stayRecord) error {
	const rule = clinical.RuleSummaryUnsigned
	isEarly := r.status() == Draft && r.tx.Now.Before(r.latest.RemindAt)
	if r.latest.Version == 0 || isEarly {
		return nil
	}
	if r.status() == Draft && r.wasNeverWatched() {
		r.latest.RemindAt = r.tx.Now.Add(s.RemindAfter)
		return r.save(ctx)
	}
	subjectID := ReminderSubject(r.stay.ID)
	return alerts.Update(ctx, r.tx, &s.Policy.Alerts, subjectID, func(subject *alerts.Subject) error {
		current := subject.Current(rule, false)
		if r.status() != Draft {
			subject.Resolve(current, r.latest.SignedBy, "the summary was "+r.latest.Status)
			return nil
		}
		finding := clinical.Finding{
			Rule: rule, At: r.tx.Now, Severity: clinical.Warning, Step: 1,
			Summary: fmt.Sprintf("The discharge summary of encounter %s is not signed", r.stay.ID), Response: "A physician should read it and sign it.",
		}
		if current != nil {
			finding.Level = current.Level + finding.Step
		}
		subject.Ward = r.stay.Ward
		r.latest.RemindAt = r.tx.Now.Add(s.RemindAfter)
		subject.Apply(finding, triage.Origin{Raiser: "discharge-summary"})
		err := dischargedb.New(r.tx).NoteReminder(ctx, dischargedb.NoteReminderParams{SubjectID: subjectID, EncounterID: r.stay.ID})
		if err != nil {
			return err
		}
		return r.save(ctx)
	})
}
