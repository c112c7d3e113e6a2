package alerts

import (
	"context"
	"fmt"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// RuleWardNotTold is the operator's alert that something about one stay should page its ward, and cannot.
const RuleWardNotTold clinical.Rule = "ward_not_told"

// TellOperator keeps one alert about a fault in Vigil in step with a finding, and resolves it when that is Normal.
func TellOperator(ctx context.Context, database *postgres.DB, policy *policies.Live, finding clinical.Finding) error {
	return tellOperator(ctx, database, policy, "vigil", finding)
}

// WardNotTold pages the operator that Vigil cannot do something for a stay, such as "make a call".
func WardNotTold(ctx context.Context, database *postgres.DB, policy *policies.Live, stay uuid.UUID, what string) error {
	return tellOperator(ctx, database, policy, what+stay.String(), clinical.Finding{
		Rule: RuleWardNotTold, Severity: clinical.Critical,
		Summary:  fmt.Sprintf("Vigil cannot %s for encounter %s, so its ward may not have been paged", what, stay),
		Response: "Ring the ward now, and ask them to look at the patient. Then look for the encounter in the log, and for a lock in Postgres.",
	})
}

// WardToldAfterAll ends the alert of WardNotTold.
func WardToldAfterAll(ctx context.Context, database *postgres.DB, policy *policies.Live, stay uuid.UUID, what string) error {
	return tellOperator(ctx, database, policy, what+stay.String(), clinical.Finding{Rule: RuleWardNotTold})
}

func tellOperator(ctx context.Context, database *postgres.DB, policy *policies.Live, about string, finding clinical.Finding) error {
	return database.InTx(ctx, func(tx *postgres.Tx) error {
		return Update(ctx, tx, policy, SubjectFor(finding.Rule, about), func(subject *Subject) error {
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
