package scoring

import (
	"context"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/monitor/alerts/alertsdb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// triage takes the alert lock only for encounters whose alerts can change.
func (e *Engine) triage(ctx context.Context, tx *postgres.Tx, updates []*Update) error {
	findings := map[uuid.UUID][]clinical.Finding{}
	var subjects, normal, alertsToReview []uuid.UUID
	for _, update := range updates {
		var found []clinical.Finding
		for _, assessment := range update.Assessments {
			found = append(found, assessment.Findings...)
		}
		findings[update.EncounterID] = found
		for _, alert := range update.toReview {
			alertsToReview = append(alertsToReview, alert.id)
		}
		if len(update.toReview) > 0 || slices.ContainsFunc(found, func(f clinical.Finding) bool { return f.Severity != clinical.Normal }) {
			subjects = append(subjects, update.EncounterID)
		} else if len(found) > 0 {
			normal = append(normal, update.EncounterID)
		}
	}
	if len(normal) > 0 {
		recovering, err := alertsdb.New(tx).SubjectsWithCurrentAlerts(ctx, alertsdb.SubjectsWithCurrentAlertsParams{SubjectIds: normal, Raiser: e.scorer.Name})
		if err != nil {
			return fmt.Errorf("find current alerts: %w", err)
		}
		subjects = append(subjects, recovering...)
	}

	locked, err := alerts.Lock(ctx, tx, e.alerts, subjects, alertsToReview...)
	if err != nil {
		return err
	}
	for _, update := range updates {
		if subject := locked.Subject(update.EncounterID); subject != nil {
			subject.Cause = update.Cause
			e.applyFindings(subject, update, findings[update.EncounterID])
		}
	}
	return locked.Save(ctx)
}

func (e *Engine) applyFindings(subject *alerts.Subject, update *Update, findings []clinical.Finding) {
	for _, alert := range update.toReview {
		subject.Reconsider(subject.Alert(alert.id), findings, update.Seq)
	}
	for _, candidate := range update.candidates() {
		if finding, origin, isNews := update.news(candidate, e.scorer.Name, subject.Care); isNews {
			subject.Apply(finding, origin)
		}
	}
}
