package intake

import (
	"context"
	"fmt"

	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/monitor/alerts/alertsdb"
	"github.com/vigil-health/vigil/internal/monitor/bundles"
	"github.com/vigil-health/vigil/internal/monitor/overdue"
)

func (s Service) endStay(ctx context.Context, stay *stay, event events.EncounterChange, change triage.StayChange) error {
	stay.nextSeq()
	stay.announce(ctx, event, change.Words())
	if err := s.endAlerts(ctx, stay, change); err != nil {
		return err
	}
	if err := (bundles.Service{Policy: s.Policy}).Review(ctx, stay.tx, stay.ID); err != nil {
		return err
	}
	return overdue.Stop(ctx, stay.tx, stay.ID)
}

func (s Service) endAlerts(ctx context.Context, stay *stay, change triage.StayChange) error {
	return alerts.Update(ctx, stay.tx, s.Policy, stay.ID, func(subject *alerts.Subject) error {
		subject.EndStay(stay.by.Name, change, stay.Seq)
		return nil
	})
}

// restoreAlerts calls the ward about whatever the discharge ended, and whatever has since been paging another role.
func (s Service) restoreAlerts(ctx context.Context, stay *stay) error {
	if err := s.endAlerts(ctx, stay, triage.DischargeCancelled); err != nil {
		return err
	}
	ended, err := alertsdb.New(stay.tx).LastAlertsEndedWithStay(ctx, stay.ID)
	if err != nil {
		return fmt.Errorf("find the alerts that the discharge ended: %w", err)
	}
	return alerts.Update(ctx, stay.tx, s.Policy, stay.ID, func(subject *alerts.Subject) error {
		subject.ResumeStay(stay.Seq)
		return nil
	}, ended...)
}
