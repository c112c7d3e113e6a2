// Package bundles holds the side effects of the sepsis bundle workflow.
package bundles

import (
	"context"
	"time"

	"github.com/google/uuid"
	"go.temporal.io/sdk/temporal"

	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/clinical/sepsis"
	"github.com/vigil-health/vigil/internal/monitor/bundles"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/problem"
)

// Activities are safe to repeat.
type Activities struct {
	DB     *postgres.DB
	Policy *policy.Policy
}

// Progress is what the workflow needs to know, and nothing about the patient. It answers the status query.
type Progress struct {
	EncounterID uuid.UUID     `json:"encounter_id"`
	Ward        string        `json:"ward"`
	Status      sepsis.Status `json:"status"`
	Pending     int           `json:"pending"`
	Overdue     int           `json:"overdue"`
	// NextReview is the next reminder or deadline; zero when none is left.
	NextReview time.Time `json:"next_review,omitzero"`
}

// ReviewBundle raises whatever reminders and pages have fallen due.
func (a *Activities) ReviewBundle(ctx context.Context, id uuid.UUID) (progress Progress, err error) {
	err = a.DB.InTx(ctx, func(tx *postgres.Tx) error {
		bundle, err := bundles.Get(ctx, tx, id)
		if err != nil {
			return err
		}
		if err := (bundles.Service{Policy: a.Policy}).Review(ctx, tx, bundle.EncounterID); err != nil {
			return err
		}
		if bundle, err = bundles.Get(ctx, tx, id); err != nil {
			return err
		}
		stay, err := chartdb.New(tx).GetEncounter(ctx, bundle.EncounterID)
		progress = ProgressOf(&bundle, &a.Policy.Bundles, stay.Encounter.Ward)
		return err
	})
	if problem.Is(err, problem.KindNotFound) {
		err = temporal.NewNonRetryableApplicationError(err.Error(), "UnknownBundle", nil)
	}
	return progress, err
}

// ProgressOf reduces a bundle to what a history may hold.
func ProgressOf(bundle *sepsis.Bundle, policy *sepsis.Policy, ward string) Progress {
	progress := Progress{EncounterID: bundle.EncounterID, Ward: ward, Status: bundle.Status, NextReview: bundle.NextReview(policy)}
	for _, element := range bundle.Elements {
		switch element.Status {
		case sepsis.Pending:
			progress.Pending++
		case sepsis.Overdue:
			progress.Overdue++
		}
	}
	return progress
}
