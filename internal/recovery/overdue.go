package recovery

import (
	"context"
	"fmt"
	"math/bits"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/recovery/recoverydb"
)

// RuleOverdue is the operator's alert that clinical cases have been open too long.
const RuleOverdue clinical.Rule = "cases_overdue"

// PageIfOverdue raises one alert for all the cases on clinical topics that have been open longer than timeout.
func (s Cases) PageIfOverdue(ctx context.Context, policy *policies.Live, timeout time.Duration) error {
	query := recoverydb.OverdueCasesParams{Before: postgres.Now().Add(-timeout)}
	for _, topic := range events.ClinicalTopics {
		query.Topics = append(query.Topics, string(topic))
	}
	overdue, err := recoverydb.New(s.DB).OverdueCases(ctx, query)
	if err != nil {
		return fmt.Errorf("count overdue cases: %w", err)
	}
	finding := clinical.Finding{Rule: RuleOverdue}
	if overdue.Cases > 0 {
		finding.Severity = clinical.Critical
		// An answered page comes again each time that the number of patients doubles.
		finding.Level = bits.Len64(uint64(overdue.Patients)) //nolint:gosec // A count.
		finding.Step = 1
		finding.Summary = fmt.Sprintf("Clinical events have been parked for over %s (cases: %d, patients: %d)", timeout, overdue.Cases, overdue.Patients)
		finding.Response = "Run 'vigil dead-letters summary', mend the cause, then retry or discard the cases."
	}
	return alerts.TellOperator(ctx, s.DB, policy, finding)
}
