// Package discharge holds the side effects of the discharge summary workflow.
package discharge

import (
	"cmp"
	"context"
	"time"

	"github.com/google/uuid"
	"go.temporal.io/sdk/temporal"

	"github.com/vigil-health/vigil/internal/discharge"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// Activities are safe to repeat.
type Activities struct {
	Summaries discharge.Service
	Archive   discharge.Archive
}

// Progress is what the workflow needs to know, and nothing about the patient. It answers the status query.
type Progress struct {
	Ward    string `json:"ward"`
	Version int    `json:"version"`
	// Status is that of the latest version, or "none".
	Status        discharge.Status `json:"status"`
	AwaitsScoring bool             `json:"awaits_scoring"`
	Unpublished   bool             `json:"unpublished"`
	// RemindAt is set while a draft waits for its signature.
	RemindAt time.Time `json:"remind_at,omitzero"`
}

// PrepareSummary drafts, replaces or withdraws the summary, and reminds of an unsigned one.
func (a *Activities) PrepareSummary(ctx context.Context, encounterID uuid.UUID) (Progress, error) {
	var standing discharge.Standing
	err := a.Archive.DB.InTx(ctx, func(tx *postgres.Tx) (err error) {
		standing, err = a.Summaries.Prepare(ctx, tx, encounterID)
		return err
	})
	if postgres.IsNoRows(err) {
		return Progress{}, temporal.NewNonRetryableApplicationError("there is no encounter "+encounterID.String(), "UnknownEncounter", nil)
	}
	if err != nil {
		return Progress{}, err
	}
	standing.Status = cmp.Or(standing.Status, "none")
	return Progress(standing), nil
}

// PublishSummary stores and announces whatever the record system has not been told.
func (a *Activities) PublishSummary(ctx context.Context, encounterID uuid.UUID) error {
	return a.Archive.Publish(ctx, encounterID)
}
