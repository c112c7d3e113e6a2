package discharge

import (
	"context"
	"fmt"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/discharge/dischargedb"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// ReminderSubject is the subject of the reminders to sign the summary of a stay. They have their own, since a stay's alerts end with the stay.
func ReminderSubject(encounterID uuid.UUID) uuid.UUID {
	return alerts.SubjectFor(clinical.RuleSummaryUnsigned, encounterID.String())
}

// Remind raises an alert about a draft whose time has come, and sets the time of the next.
func (s Service) Remind(ctx context.Context, tx *postgres.Tx, encounterID uuid.UUID) error {
	r, err := lockStayRecord(ctx, tx, encounterID)
	if err != nil || !r.needsReminder() {
		return err
	}
	if !r.wasNeverWatched() {
		if err := s.raiseReminder(ctx, r); err != nil {
			return fmt.Errorf("remind of the summary of encounter %s: %w", encounterID, err)
		}
	}
	r.latest.RemindAt = tx.Now.Add(s.RemindAfter)
	return r.save(ctx)
}

func (s Service) raiseReminder(ctx context.Context, r *stayRecord) error {
	subjectID := ReminderSubject(r.stay.ID)
	return alerts.Update(ctx, r.tx, s.Policy, subjectID, func(subject *alerts.Subject) error {
		finding := clinical.Finding{
			Rule: clinical.RuleSummaryUnsigned, At: r.tx.Now, Severity: clinical.Warning, Step: 1,
			Summary: fmt.Sprintf("The discharge summary of encounter %s is not signed", r.stay.ID), Response: "A physician should read it and sign it.",
		}
		if current := subject.Current(finding.Rule, false); current != nil {
			finding.Level = current.Level + finding.Step
		}
		subject.Ward = r.stay.Ward
		subject.Policy = &s.Policy.For(r.stay.Ward).Alerts
		subject.Apply(finding, triage.Origin{Raiser: "discharge-summary"})
		return dischargedb.New(r.tx).NoteReminder(ctx, dischargedb.NoteReminderParams{SubjectID: subjectID, EncounterID: r.stay.ID})
	})
}

func (s Service) endReminder(ctx context.Context, r *stayRecord) error {
	return alerts.Update(ctx, r.tx, s.Policy, ReminderSubject(r.stay.ID), func(subject *alerts.Subject) error {
		subject.Resolve(subject.Current(clinical.RuleSummaryUnsigned, false), r.latest.SignedBy, "the summary was "+r.latest.Status)
		return nil
	})
}
