// Package pager takes pages from RabbitMQ and delivers them.
package pager

import (
	"context"
	"errors"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/paging"
	"github.com/vigil-health/vigil/internal/paging/rota"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/rabbitmq"
	"github.com/vigil-health/vigil/internal/platform/retry"
	"github.com/vigil-health/vigil/internal/recovery"
)

// Queue carries page ids. The content is read from Postgres at delivery.
const Queue rabbitmq.Name = "vigil.pages"

// pagesAtOnce is generous, because a page holds its place while a dead channel is retried.
const pagesAtOnce = 128

// Channel is a way to reach people. Its errors are stored and logged, so they must say nothing of the page.
type Channel interface {
	Name() escalation.Channel
	Reaches(rota.Contact) bool
	Send(context.Context, Page) error
}

// Pager is the pager role. Any number may run at once.
type Pager struct {
	DB       *postgres.DB
	Queue    *rabbitmq.Client
	Paging   paging.Service
	Cases    recovery.Cases
	Channels []Channel
	Links    Links
}

// Run delivers queued pages until ctx ends.
func (p *Pager) Run(ctx context.Context) {
	retry.Forever(ctx, "pager", func(ctx context.Context) error {
		return p.Queue.Consume(ctx, Queue, pagesAtOnce, func(ctx context.Context, body []byte) error {
			id, err := uuid.ParseBytes(body)
			if err != nil {
				return errors.New("the message is no page id")
			}
			return p.deliver(ctx, id)
		})
	})
}

// RunDeadLetters makes a case of each message that the queue has given up on, until ctx ends.
func (p *Pager) RunDeadLetters(ctx context.Context) {
	retry.Forever(ctx, "dead pages", func(ctx context.Context) error { return p.Queue.ConsumeDead(ctx, Queue, p.parkDeadLetter) })
}

// DeliverNow sends a page that did not come by the queue. With no dead-letter queue behind it, it makes a case of a fault itself.
func (p *Pager) DeliverNow(ctx context.Context, id uuid.UUID) {
	fault := p.deliver(ctx, id)
	if fault != nil {
		retry.Forever(ctx, "page "+id.String(), func(ctx context.Context) error { return p.giveUp(ctx, id, fault) })
	}
}
