package alerts

import (
	"context"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// TellOperator keeps one alert about a fault in Vigil in step with a finding, and resolves it when that is Normal.
func TellOperator(ctx context.Context, database *postgres.DB, policy *triage.Policy, finding clinical.Finding) error {
	return database.InTx(ctx, func(tx *postgres.Tx) error {
		return Update(ctx, tx, policy, SubjectFor(finding.Rule, "vigil"), func(subject *Subject) error {
			if finding.Severity == clinical.Normal {
				subject.Resolve(subject.Current(finding.Rule, false), "", "the fault has cleared")
				return nil
			}
			subject.Audience = triage.ForOperator
			finding.At = tx.Now
			subject.Apply(finding, triage.Origin{Raiser: "self-watch"})
			return nil
		})
	})
}
