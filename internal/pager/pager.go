// Package pager takes pages from RabbitMQ and delivers them.
package pager

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/keep"
	"github.com/vigil-health/vigil/internal/queue"
	"github.com/vigil-health/vigil/internal/store"
	"github.com/vigil-health/vigil/internal/store/db"
)

// Queue carries page ids. The content is read from Postgres at delivery.
const Queue queue.Name = "vigil.pages"

// Page is what a recipient gets.
type Page struct {
	ID          uuid.UUID         `json:"id"`
	EpisodeID   uuid.UUID         `json:"episode_id"`
	EncounterID *uuid.UUID        `json:"encounter_id"`
	Step        int               `json:"step"`
	Recipient   string            `json:"recipient"`
	Severity    clinical.Severity `json:"severity"`
	Ward        string            `json:"ward"`
	Bed         string            `json:"bed"`
	Summary     string            `json:"summary"`
}

// Pager is the pager role.
type Pager struct {
	DB      *store.DB
	Queue   *queue.Client
	Webhook Webhook
}

// Run delivers pages until ctx ends.
func (p *Pager) Run(ctx context.Context) {
	const workers, patience = 16, time.Minute
	keep.Trying(ctx, "pager", func(ctx context.Context) error {
		return p.Queue.Consume(ctx, Queue, workers, func(ctx context.Context, body []byte) error {
			id, err := uuid.ParseBytes(body)
			if err != nil {
				return err
			}
			ctx, cancel := context.WithTimeout(ctx, patience)
			defer cancel()
			if !keep.Trying(ctx, "page "+id.String(), func(ctx context.Context) error { return p.deliver(ctx, id) }) {
				return ctx.Err()
			}
			return nil
		})
	})
}

func (p *Pager) deliver(ctx context.Context, id uuid.UUID) error {
	row, err := p.DB.GetPage(ctx, id)
	if err != nil || row.DeliveredAt != nil {
		return err
	}
	page, err := p.compose(ctx, row)
	if err != nil {
		return fmt.Errorf("compose the page: %w", err)
	}
	if err := p.Webhook.Send(ctx, page); err != nil {
		return err
	}
	slog.Info("page delivered", "page_id", id, "episode_id", row.EpisodeID, "step", row.Step)
	return p.DB.MarkPageDelivered(ctx, db.MarkPageDeliveredParams{ID: id, At: store.Now()})
}

func (p *Pager) compose(ctx context.Context, row db.Page) (Page, error) {
	episode, err := p.DB.GetEpisode(ctx, row.EpisodeID)
	if err != nil {
		return Page{}, err
	}
	page := Page{ID: row.ID, EpisodeID: episode.ID, EncounterID: row.EncounterID, Step: row.Step, Recipient: row.Recipient, Severity: episode.Severity, Ward: episode.Ward}
	if row.EncounterID != nil {
		stay, err := p.DB.GetEncounter(ctx, *row.EncounterID)
		if err != nil {
			return Page{}, err
		}
		page.Ward, page.Bed = stay.Encounter.Ward, stay.Encounter.Bed
	}
	alerts, err := p.DB.PagingAlerts(ctx, episode.SubjectID)
	summaries := make([]string, len(alerts))
	for i, alert := range alerts {
		summaries[i] = alert.Explanation.Summary
	}
	page.Summary = strings.Join(summaries, "; ")
	return page, err
}
