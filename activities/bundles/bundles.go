// Package bundles holds the side effects of the care bundle workflow.
package bundles

import (
	"context"

	"github.com/google/uuid"
	"go.temporal.io/sdk/temporal"

	"github.com/vigil-health/vigil/internal/clinical/care"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/monitor/bundles"
	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
)

// Activities are safe to repeat. Each reviews the bundle as it now is, so none
// calls anyone about an element that was done while its timer ran.
type Activities struct {
	DB     *postgres.DB
	Policy *policies.Live
}

// ReadChecklist finds what has become of the bundle.
func (a *Activities) ReadChecklist(ctx context.Context, id uuid.UUID) (Checklist, error) {
	return a.review(ctx, id)
}

// RemindWard raises the alert that a deadline is near.
func (a *Activities) RemindWard(ctx context.Context, id uuid.UUID) (Checklist, error) {
	return a.review(ctx, id)
}

// PageOverdue raises the alert that a deadline has passed, which joins the patient's paging.
func (a *Activities) PageOverdue(ctx context.Context, id uuid.UUID) (Checklist, error) {
	return a.review(ctx, id)
}

// WarnOverdue raises that alert for an element that is not worth a page.
func (a *Activities) WarnOverdue(ctx context.Context, id uuid.UUID) (Checklist, error) {
	return a.review(ctx, id)
}

func (a *Activities) review(ctx context.Context, id uuid.UUID) (checklist Checklist, err error) {
	err = a.DB.InTx(ctx, func(tx *postgres.Tx) error {
		return bundles.Service{Policy: a.Policy}.ReviewOne(ctx, tx, id, func(bundle *care.Bundle, subject *alerts.Subject) {
			checklist = ChecklistOf(bundle, a.Policy.Current(), subject.Ward, &subject.Subject)
		})
	})
	if problem.Is(err, problem.KindNotFound) {
		err = temporal.NewNonRetryableApplicationError(err.Error(), "UnknownBundle", nil)
	}
	return checklist, err
}
