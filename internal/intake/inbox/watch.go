package inbox

import (
	"context"
	"fmt"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// RuleResultsHeld is the operator's alert about results that have long been unreadable.
const RuleResultsHeld clinical.Rule = "results_held"

// WatchHolds tells the operator of results that have been held for longer than timeout. It tells them again when
// the number has doubled, or has grown at all after a day, and never twice within timeout.
func (i Inbox) WatchHolds(ctx context.Context, now time.Time, timeout time.Duration) error {
	return i.DB.InTx(ctx, func(tx *postgres.Tx) error {
		// Every api process runs this, and one must tell.
		if err := intakedb.New(tx).LockName(ctx, string(RuleResultsHeld)); err != nil {
			return err
		}
		before := now.Add(-timeout)
		old, err := intakedb.New(tx).CountOldHolds(ctx, before)
		if err != nil {
			return fmt.Errorf("count the held results: %w", err)
		}
		if old.Results == 0 {
			return alerts.TellOperator(ctx, i.DB, i.Intake.Policy, clinical.Finding{Rule: RuleResultsHeld})
		}
		quiet := now.Sub(old.LastTold)
		hasDoubled := old.Results >= 2*old.Told && quiet >= timeout
		hasCreptUp := old.Results > old.Told && quiet >= 24*time.Hour
		if !hasDoubled && !hasCreptUp {
			return nil
		}
		err = alerts.TellOperator(ctx, i.DB, i.Intake.Policy, clinical.Finding{
			Rule: RuleResultsHeld, Severity: clinical.Urgent, AlwaysNews: true,
			Summary:  fmt.Sprintf("Results that Vigil cannot read have been held for over %s (results: %d)", timeout, old.Results),
			Response: "Open the Feeds page. Map or ignore each code, and have the sender correct the rest.",
		})
		if err != nil {
			return err
		}
		return intakedb.New(tx).MarkHoldsTold(ctx, intakedb.MarkHoldsToldParams{Now: now, Before: before})
	})
}
