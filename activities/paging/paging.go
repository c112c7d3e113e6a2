// Package paging holds the side effects of the paging workflow.
package paging

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"
	"go.temporal.io/sdk/temporal"

	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/paging"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/paging/pagingdb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/rabbitmq"
	"github.com/vigil-health/vigil/internal/problem"
)

// Activities are safe to repeat.
type Activities struct {
	DB      *postgres.DB
	Paging  paging.Service
	Publish func(ctx context.Context, name rabbitmq.Name, id string, body []byte) error
	Now     func() time.Time
}

// Progress is what the workflow needs to know, and nothing about the patient.
type Progress struct {
	Status flow.PagingStatus `json:"status"`
	// Unsent are the pages that no pager has yet taken.
	Unsent []uuid.UUID `json:"unsent,omitempty"`
	// Correcting is true while a correction waits for the scorers.
	Correcting bool `json:"correcting,omitempty"`
}

// Advance makes whatever call is due.
func (a *Activities) Advance(ctx context.Context, episodeID uuid.UUID) (progress Progress, err error) {
	err = a.DB.InTx(ctx, func(tx *postgres.Tx) error {
		tx.Now = a.Now()
		standing, err := a.Paging.Advance(ctx, tx, episodeID, paging.Workflow)
		if err != nil {
			return err
		}
		progress = Progress{Status: standing.Status(), Correcting: standing.Corrected}
		progress.Unsent, err = pagingdb.New(tx).UnsentPages(ctx, episodeID)
		return err
	})
	if problem.Is(err, problem.KindNotFound) {
		return progress, temporal.NewNonRetryableApplicationError(err.Error(), "NoEpisode", nil)
	}
	return progress, err
}

// QueuePages hands pages to the pager role.
func (a *Activities) QueuePages(ctx context.Context, pages []uuid.UUID) error {
	for _, id := range pages {
		if err := a.Publish(ctx, pager.Queue, id.String(), []byte(id.String())); err != nil {
			return fmt.Errorf("queue page %s: %w", id, err)
		}
	}
	return nil
}
