package alerts

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/monitor/alerts/alertsdb"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
)

// Service is where people act on alerts. Each action is audited.
type Service struct{ Policy *policies.Live }

// Outcome is where an answer leaves things.
type Outcome struct {
	Alert models.Alert
	// Outdated is true if an alert has asked again since the version that was answered.
	Outdated bool
	// Unanswered are the subject's alerts that are still escalating.
	Unanswered []uuid.UUID
}

// CheckRole lets only those whom an alert is for answer it.
func CheckRole(by auth.Principal, audience triage.Audience) error {
	switch {
	case audience == triage.ForOperator && !by.Is(auth.Operator, auth.Recipient):
		return problem.Forbidden("only an operator may answer an alert about Vigil itself")
	case audience != triage.ForOperator && !by.Is(auth.Physician, auth.Nurse, auth.Recipient):
		return problem.Forbidden("only clinical staff may answer a clinical alert")
	default:
		return nil
	}
}

// Acknowledge answers an alert, and the others that the reply covers.
func (s Service) Acknowledge(ctx context.Context, tx *postgres.Tx, by auth.Principal, id uuid.UUID, reply triage.Reply) (Outcome, error) {
	reply.By = by.Name
	return s.act(ctx, tx, postgres.Entry{By: by, Action: "alert.acknowledge"}, id, reply, func(subject *Subject, alert *triage.Alert) error {
		reply, err := withoutRepeatedNote(ctx, tx, alert, reply)
		if err != nil {
			return err
		}
		subject.Acknowledge(alert, reply)
		return nil
	})
}

// Snooze acknowledges an alert and, unless it has asked again since the reply's version, holds back its reminders.
func (s Service) Snooze(ctx context.Context, tx *postgres.Tx, by auth.Principal, id uuid.UUID, reply triage.Reply, span time.Duration, reason string) (Outcome, error) {
	if err := problem.Require("reason", reason); err != nil {
		return Outcome{}, err
	}
	reply.By = by.Name
	return s.act(ctx, tx, postgres.Entry{By: by, Action: "alert.snooze"}, id, reply, func(subject *Subject, alert *triage.Alert) error {
		if !subject.Acknowledge(alert, keepingReason(reply, alert, reason)) {
			return nil
		}
		return subject.Snooze(alert, span, by.Name, reason)
	})
}

// Resolve ends an alert on a person's word, unless it has asked again since the reply's version. That one alert
// was an artefact says nothing of those paged with it, so it answers only the others that the reply names.
func (s Service) Resolve(ctx context.Context, tx *postgres.Tx, by auth.Principal, id uuid.UUID, reply triage.Reply, reason string) (Outcome, error) {
	if err := problem.Require("reason", reason); err != nil {
		return Outcome{}, err
	}
	reply.By = by.Name
	return s.act(ctx, tx, postgres.Entry{By: by, Action: "alert.resolve"}, id, reply, func(subject *Subject, alert *triage.Alert) error {
		if reply.Version == 0 {
			reply.Version = alert.Version
		}
		reply, err := withoutRepeatedNote(ctx, tx, alert, keepingReason(reply, alert, reason))
		if err != nil {
			return err
		}
		if subject.Acknowledge(alert, reply) {
			subject.Resolve(alert, by.Name, reason)
		}
		return nil
	})
}

func (s Service) act(
	ctx context.Context, tx *postgres.Tx, entry postgres.Entry, id uuid.UUID, reply triage.Reply, action func(*Subject, *triage.Alert) error,
) (outcome Outcome, err error) {
	row, err := alertsdb.New(tx).GetAlert(ctx, id)
	if postgres.IsNoRows(err) {
		return outcome, problem.NotFound("there is no alert %s", id)
	}
	if err != nil {
		return outcome, fmt.Errorf("read alert %s: %w", id, err)
	}
	if err := CheckRole(entry.By, row.Audience); err != nil {
		return outcome, err
	}
	err = Update(ctx, tx, s.Policy, row.SubjectID, func(subject *Subject) error {
		alert := subject.Alert(id)
		if err := checkReply(ctx, tx, subject, alert, reply); err != nil {
			return err
		}
		if err := subject.LoadPages(ctx, tx); err != nil {
			return err
		}
		if err := action(subject, alert); err != nil {
			return err
		}
		outcome = outcomeOf(subject)
		return nil
	}, id)
	if err != nil {
		return outcome, err
	}
	entry.EncounterID = row.EncounterID
	entry.Detail = "alert " + id.String()
	tx.Audit(ctx, entry)
	outcome.Alert, err = alertsdb.New(tx).GetAlert(ctx, id)
	return outcome, err
}

// checkReply refuses what nobody can have been shown. A version from the future would answer any worsening.
func checkReply(ctx context.Context, tx *postgres.Tx, subject *Subject, alert *triage.Alert, reply triage.Reply) error {
	if reply.Version > alert.Version {
		return problem.Invalid("version", "the alert has only reached version %d", alert.Version)
	}
	for i, seen := range reply.Also {
		field := fmt.Sprintf("also[%d]", i)
		other, err := alertsdb.New(tx).GetAlert(ctx, seen.ID)
		switch {
		case postgres.IsNoRows(err), err == nil && other.SubjectID != subject.ID:
			return problem.Invalid(field+".id", "%s is not an alert about the same patient", seen.ID)
		case err != nil:
			return fmt.Errorf("read alert %s: %w", seen.ID, err)
		case seen.Version > other.Version:
			return problem.Invalid(field+".version", "the alert has only reached version %d", other.Version)
		}
	}
	return nil
}

func outcomeOf(subject *Subject) Outcome {
	outcome := Outcome{Unanswered: []uuid.UUID{}}
	for _, change := range subject.Changes {
		outcome.Outdated = outcome.Outdated || change.Kind == triage.AnsweredEarlier
	}
	for _, alert := range subject.Unanswered() {
		outcome.Unanswered = append(outcome.Unanswered, alert.ID)
	}
	return outcome
}
