package alerting

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/auth"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/store"
	"github.com/vigil-health/vigil/internal/store/db"
)

// Desk is where people act on alerts. Each action is audited.
type Desk struct{ Policy *triage.Policy }

// Acknowledge answers an alert and, if it pages, its episode.
func (d Desk) Acknowledge(ctx context.Context, tx *store.Tx, by auth.Principal, id uuid.UUID) (db.Alert, error) {
	return d.act(ctx, tx, store.Entry{By: by, Action: "alert.acknowledge"}, id, func(account *Account, alert *triage.Alert) error {
		account.Acknowledge(alert, by.Name)
		return nil
	})
}

// Snooze holds back an alert's reminders for a while.
func (d Desk) Snooze(ctx context.Context, tx *store.Tx, by auth.Principal, id uuid.UUID, span time.Duration, reason string) (db.Alert, error) {
	return d.act(ctx, tx, store.Entry{By: by, Action: "alert.snooze", Detail: reason}, id, func(account *Account, alert *triage.Alert) error {
		if err := problem.Require("reason", reason); err != nil {
			return err
		}
		return account.Snooze(alert, span, by.Name, reason)
	})
}

// Resolve ends an alert on a person's word.
func (d Desk) Resolve(ctx context.Context, tx *store.Tx, by auth.Principal, id uuid.UUID, reason string) (db.Alert, error) {
	return d.act(ctx, tx, store.Entry{By: by, Action: "alert.resolve", Detail: reason}, id, func(account *Account, alert *triage.Alert) error {
		if err := problem.Require("reason", reason); err != nil {
			return err
		}
		account.Resolve(alert, by.Name, reason)
		return nil
	})
}

func (d Desk) act(ctx context.Context, tx *store.Tx, entry store.Entry, id uuid.UUID, action func(*Account, *triage.Alert) error) (db.Alert, error) {
	row, err := tx.GetAlert(ctx, id)
	if store.IsNoRows(err) {
		return db.Alert{}, problem.NotFound("there is no alert %s", id)
	} else if err != nil {
		return db.Alert{}, fmt.Errorf("read alert %s: %w", id, err)
	}
	if row.EncounterID != nil && !entry.By.Is(auth.Physician, auth.Nurse) {
		return db.Alert{}, problem.Forbidden("only clinical staff may act on a patient's alert")
	}
	if err := Update(ctx, tx, d.Policy, row.SubjectID, func(account *Account) error { return action(account, account.Alert(id)) }, id); err != nil {
		return db.Alert{}, err
	}
	entry.EncounterID, entry.Detail = row.EncounterID, strings.TrimSpace("alert "+id.String()+" "+entry.Detail)
	tx.Audit(ctx, entry)
	return tx.GetAlert(ctx, id)
}

// RaiseConcern pages because someone is worried, whatever the scores say.
func (d Desk) RaiseConcern(ctx context.Context, tx *store.Tx, by auth.Principal, encounterID uuid.UUID, reason string) (db.Alert, error) {
	if err := problem.Require("reason", reason); err != nil {
		return db.Alert{}, err
	}
	var id uuid.UUID
	err := Update(ctx, tx, d.Policy, encounterID, func(account *Account) error {
		if account.EncounterID == nil {
			return problem.NotFound("there is no encounter %s", encounterID)
		}
		if account.Care == triage.Discharged || account.Care == triage.Closed {
			return problem.Conflict("", "the stay has ended, so there is no ward to page")
		}
		account.Apply(clinical.Finding{
			Rule: clinical.RuleStaffConcern, At: tx.Now, Severity: clinical.Urgent,
			Summary: "Staff concern: " + reason, Response: "Review the patient now, whatever the score.",
		}, triage.Origin{Raiser: "staff"})
		id = account.Current(clinical.RuleStaffConcern, false).ID
		return nil
	})
	if err != nil {
		return db.Alert{}, err
	}
	tx.Audit(ctx, store.Entry{By: by, Action: "alert.concern", EncounterID: &encounterID, Detail: reason})
	return tx.GetAlert(ctx, id)
}
