package intake

import (
	"context"
	"fmt"

	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/monitor/alerts/alertsdb"
	"github.com/vigil-health/vigil/internal/monitor/bundles"
	"github.com/vigil-health/vigil/internal/monitor/overdue"
)

func (s Service) endStay(ctx context.Context, stay *stay, change events.EncounterChange, reason string) error {
	stay.nextSeq()
	if err := stay.announce(ctx, change, reason); err != nil {
		return err
	}
	if err := s.endAlerts(ctx, stay, reason); err != nil {
		return err
	}
	if err := (bundles.Service{Policy: s.Policy}).Review(ctx, stay.tx, stay.ID); err != nil {
		return err
	}
	return overdue.Stop(ctx, stay.tx, stay.ID)
}

func (s Service) endAlerts(ctx context.Context, stay *stay, reason string) error {
	return alerts.Update(ctx, stay.tx, &s.Policy.Alerts, stay.ID, func(account *alerts.Subject) error {
		account.EndStay(stay.by.Name, reason, stay.Seq)
		return nil
	})
}

// Why a change to the stay ended an alert. A cancelled discharge finds the alerts to restore by these.
const (
	endedByDischarge = "the patient was discharged"
	endedByDeath     = "the patient died"
	endedByReturn    = "the discharge was cancelled"

	endedByCancellation = "the admission was cancelled"
)

// restoreAlerts calls the ward about whatever the discharge ended, and whatever has since been paging another role.
func (s Service) restoreAlerts(ctx context.Context, stay *stay) error {
	if err := s.endAlerts(ctx, stay, endedByReturn); err != nil {
		return err
	}
	ended, err := alertsdb.New(stay.tx).LastAlertsEndedFor(ctx, alertsdb.LastAlertsEndedForParams{SubjectID: stay.ID, Reasons: []string{endedByDischarge, endedByDeath, endedByReturn}})
	if err != nil {
		return fmt.Errorf("find the alerts that the discharge ended: %w", err)
	}
	return alerts.Update(ctx, stay.tx, &s.Policy.Alerts, stay.ID, func(account *alerts.Subject) error {
		account.ResumeStay(stay.Seq)
		return nil
	}, ended...)
}
