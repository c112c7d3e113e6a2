package scoring

import (
	"context"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/monitor/alerts/alertsdb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// triage takes the alert lock only for encounters whose alerts can change.
func (e *Engine) triage(ctx context.Context, tx *postgres.Tx, updates []*Update) error {
	var subjects, normal, alertsToReview []uuid.UUID
	for _, update := range updates {
		for _, alert := range update.toReview {
			alertsToReview = append(alertsToReview, alert.id)
		}
		switch {
		case update.ReviewedAlerts(), update.FoundAbnormal():
			subjects = append(subjects, update.EncounterID)
		case slices.ContainsFunc(update.Assessments, hasFinding), !update.arrivedAt.IsZero():
			normal = append(normal, update.EncounterID)
		}
	}
	if len(normal) > 0 {
		query := alertsdb.SubjectsWithCurrentAlertsParams{SubjectIds: normal, Raiser: e.name}
		recovering, err := alertsdb.New(tx).SubjectsWithCurrentAlerts(ctx, query)
		if err != nil {
			return fmt.Errorf("find current alerts: %w", err)
		}
		subjects = append(subjects, recovering...)
	}

	locked, err := alerts.Lock(ctx, tx, e.Policy, subjects, alertsToReview...)
	if err != nil {
		return err
	}
	for _, update := range updates {
		if subject := locked.Subject(update.EncounterID); subject != nil {
			subject.Cause = update.Cause
			e.applyFindings(subject, update)
			if err := e.handOverAlerts(ctx, tx, subject, update); err != nil {
				return fmt.Errorf("hand over the alerts of encounter %s: %w", subject.ID, err)
			}
		}
	}
	return locked.Save(ctx)
}

func hasFinding(assessment rules.Assessment) bool { return len(assessment.Findings) > 0 }

func hasAbnormalFinding(assessment rules.Assessment) bool {
	return slices.ContainsFunc(assessment.Findings, func(f clinical.Finding) bool { return f.Severity != clinical.Normal })
}

func (e *Engine) applyFindings(subject *alerts.Subject, update *Update) {
	var findings []clinical.Finding
	for _, assessment := range update.Assessments {
		findings = append(findings, assessment.Findings...)
	}
	for _, alert := range update.toReview {
		subject.Reconsider(subject.Alert(alert.id), findings, update.Seq)
	}
	for _, candidate := range update.candidates() {
		if finding, origin, isNews := update.news(candidate, e.name, subject); isNews {
			subject.Apply(finding, origin)
		}
	}
	subject.EndLapsed(e.name, update.Policy.For(subject.Ward).Rules.Raises)
}

// handOverAlerts calls a new ward about what the last one did not page for. A trend has no finding at a transfer, so its last one is looked up.
func (e *Engine) handOverAlerts(ctx context.Context, tx *postgres.Tx, subject *alerts.Subject, update *Update) error {
	if update.arrivedAt.IsZero() {
		return nil
	}
	quiet := subject.KeptQuiet(e.name)
	if len(quiet) == 0 {
		return nil
	}
	lastDay, err := reassess(ctx, tx, update.Edition, update.EncounterID, update.Seq, update.arrivedAt.Add(-stillPressing))
	if err != nil {
		return err
	}
	ward := &update.Policy.For(subject.Ward).Rules
	for _, c := range lastDay.candidates() {
		if c.newest == nil && slices.Contains(quiet, c.Rule) && ward.StillHolds(c.Finding, update.arrivedAt) {
			subject.Repeat(c.Finding, update.arrivedAt, triage.Origin{Raiser: e.name, Seq: update.Seq})
		}
	}
	return nil
}
