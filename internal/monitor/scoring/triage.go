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
	var subjects, normal, doubted []uuid.UUID
	for _, update := range updates {
		var found []clinical.Finding
		for _, assessment := range update.Assessments {
			found = append(found, assessment.Findings...)
		}
		findings[update.EncounterID], doubted = found, append(doubted, update.doubted...)
		if len(update.doubted) > 0 || slices.ContainsFunc(found, func(f clinical.Finding) bool { return f.Severity != clinical.Normal }) {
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

	ledger, err := alerts.Lock(ctx, tx, e.alerts, subjects, doubted...)
	if err != nil {
		return err
	}
	for _, update := range updates {
		if account := ledger.Subject(update.EncounterID); account != nil {
			account.Cause = update.Cause
			e.applyFindings(account, update, findings[update.EncounterID])
		}
	}
	return ledger.Save(ctx)
}

func (e *Engine) applyFindings(account *alerts.Subject, update *Update, findings []clinical.Finding) {
	for _, id := range update.doubted {
		account.Reconsider(account.Alert(id), findings, update.Seq)
	}
	for _, candidate := range update.candidates() {
		if finding, origin, isNews := update.news(candidate, e.scorer.Name, account.Care); isNews {
			account.Apply(finding, origin)
		}
	}
}
