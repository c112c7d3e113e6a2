// Package paging holds the side effects of the paging workflow.
package paging

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"
	"go.temporal.io/sdk/temporal"

	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/pager"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/queue"
	"github.com/vigil-health/vigil/internal/store"
	"github.com/vigil-health/vigil/internal/switchboard"
	"github.com/vigil-health/vigil/internal/switchboard/pagingdb"
)

// Activities are safe to repeat.
type Activities struct {
	DB          *store.DB
	Switchboard switchboard.Switchboard
	Publish     func(ctx context.Context, name queue.Name, id string, body []byte) error
	Now         func() time.Time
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
	err = a.DB.InTx(ctx, func(tx *store.Tx) error {
		tx.Now = a.Now()
		standing, err := a.Switchboard.Advance(ctx, tx, episodeID, switchboard.Workflow)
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
