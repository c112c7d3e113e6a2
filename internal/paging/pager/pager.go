// Package pager takes pages from RabbitMQ and delivers them.
package pager

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/paging"
	"github.com/vigil-health/vigil/internal/paging/rota"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/rabbitmq"
	"github.com/vigil-health/vigil/internal/platform/retry"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/recovery"
)

// Queue carries page ids. The content is read from Postgres at delivery.
const Queue rabbitmq.Name = "vigil.pages"

// claimsAtOnce bounds only the taking of pages. One that is being sent has left the queue, and holds up no other.
const claimsAtOnce = 32

// Channel is a way to reach people. Its errors are stored and logged, so they must say nothing of the page.
// Send returns when its context ends, and one call never waits for another.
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
	// SeeCanary is told of each canary that comes by the queue.
	SeeCanary func(ctx context.Context, sentAt time.Time)

	// inHand holds the ids of the pages that this process is sending. Unlike their leases, it outlasts an outage of Postgres.
	inHand sync.Map
}

// Run delivers queued pages until ctx ends. A message is done with once its page is leased: from then on Postgres remembers it.
func (p *Pager) Run(ctx context.Context) {
	var sending sync.WaitGroup
	defer sending.Wait()
	receive := func(ctx context.Context, body []byte) error {
		if sentAt, isCanary := readCanary(body); isCanary {
			p.SeeCanary(ctx, sentAt)
			return nil
		}
		id, err := uuid.ParseBytes(body)
		if err != nil {
			return errors.New("the message is no page id")
		}
		taken, err := p.take(ctx, id, escalation.Pending)
		if errors.Is(err, errLeased) {
			return nil
		}
		if taken != nil {
			sending.Go(func() { _ = taken.finish(ctx) }) // it has made a case of any failure
		}
		return err
	}
	retry.Forever(ctx, "pager", func(ctx context.Context) error { return p.Queue.Consume(ctx, Queue, claimsAtOnce, receive) })
}

// RunDeadLetters makes a case of each message that the queue has given up on, until ctx ends.
func (p *Pager) RunDeadLetters(ctx context.Context) {
	retry.Forever(ctx, "dead pages", func(ctx context.Context) error { return p.Queue.ConsumeDead(ctx, Queue, p.parkDeadLetter) })
}

// DeliverNow sends a page that did not come by the queue, and needs only Postgres. It calls starting first,
// unless the page needs no sending or is already being sent. With no dead-letter queue behind it, it makes a case of a fault itself.
func (p *Pager) DeliverNow(ctx context.Context, id uuid.UUID, starting func()) {
	taken, fault := p.take(ctx, id, escalation.Pending)
	if taken != nil {
		starting()
		_ = taken.finish(ctx) // it has made a case of any failure
		return
	}
	if fault == nil || errors.Is(fault, errLeased) {
		return
	}
	retry.Forever(ctx, "page "+id.String(), func(ctx context.Context) error {
		err := p.giveUp(ctx, id, fault)
		if err != nil && !problem.Is(err, problem.KindNotFound) {
			return err
		}
		return lease{pageID: id}.release(ctx, p.DB)
	})
}
