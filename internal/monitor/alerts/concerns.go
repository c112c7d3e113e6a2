package alerts

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/monitor/alerts/alertsdb"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
)

// retryWithin is how long after a concern the same words from the same person are taken for a retry, even once it is answered.
const retryWithin = 2 * time.Minute

func concernSummary(reason string) string { return "Staff concern: " + reason }

// RaiseConcern is RaiseNewConcern for a request that may be a retry: then it gives the first attempt's alert.
func (s Service) RaiseConcern(ctx context.Context, tx *postgres.Tx, by auth.Principal, encounterID uuid.UUID, reason string) (models.Alert, error) {
	// Under the lock, so that of two attempts at once the second finds the first.
	if _, err := Lock(ctx, tx, s.Policy, []uuid.UUID{encounterID}); err != nil {
		return models.Alert{}, err
	}
	first, err := alertsdb.New(tx).SameConcern(ctx, alertsdb.SameConcernParams{
		SubjectID: encounterID, Actor: by.Name, Summary: concernSummary(reason), Since: tx.Now.Add(-retryWithin),
	})
	if postgres.IsNoRows(err) {
		return s.RaiseNewConcern(ctx, tx, by, encounterID, reason)
	}
	if err != nil {
		return models.Alert{}, fmt.Errorf("look for the same concern: %w", err)
	}
	tx.Audit(ctx, postgres.Entry{By: by, Action: "alert.read", EncounterID: &encounterID})
	return alertsdb.New(tx).GetAlert(ctx, first)
}

// RaiseNewConcern pages because someone is worried, whatever the scores say. Each concern is an alert of its own.
func (s Service) RaiseNewConcern(ctx context.Context, tx *postgres.Tx, by auth.Principal, encounterID uuid.UUID, reason string) (models.Alert, error) {
	if err := problem.Require("reason", reason); err != nil {
		return models.Alert{}, err
	}
	var id uuid.UUID
	err := Update(ctx, tx, s.Policy, encounterID, func(subject *Subject) error {
		if subject.EncounterID == nil {
			return problem.NotFound("there is no encounter %s", encounterID)
		}
		if subject.Care == triage.Discharged || subject.Care == triage.Closed {
			return chart.RefuseEnded(ctx, tx, s.Policy.Current(), by, encounterID, "the stay has ended, so there is no ward to page")
		}
		subject.Apply(clinical.Finding{
			Rule: clinical.RuleStaffConcern, At: tx.Now, Severity: clinical.Urgent,
			Summary: concernSummary(reason), Response: "Review the patient now, whatever the score.",
		}, triage.Origin{Raiser: "staff", By: by.Name})
		id = subject.Alerts[len(subject.Alerts)-1].ID
		return nil
	})
	if err != nil {
		return models.Alert{}, err
	}
	tx.Audit(ctx, postgres.Entry{By: by, Action: "alert.concern", EncounterID: &encounterID, Detail: "alert " + id.String()})
	return alertsdb.New(tx).GetAlert(ctx, id)
}
