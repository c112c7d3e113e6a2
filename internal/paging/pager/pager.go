// Package pager takes pages from RabbitMQ and delivers them.
package pager

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/paging"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/rabbitmq"
	"github.com/vigil-health/vigil/internal/platform/retry"
	"github.com/vigil-health/vigil/internal/platform/ticker"
	"github.com/vigil-health/vigil/internal/recovery"
)

// Queue carries page ids. The content is read from Postgres at delivery.
const Queue rabbitmq.Name = "vigil.pages"

// claimsAtOnce bounds only the taking of pages. One that is being sent has left the queue, and holds up no other.
const claimsAtOnce = 32

const (
	// claimPatience is how long a page that cannot be taken keeps its place among those.
	claimPatience = 500 * time.Millisecond
	// faultRest is how long a page that can be neither taken nor given up stays out of the backstop's batch.
	faultRest = 5 * time.Second
)

// Pager is the pager role. Any number may run at once.
type Pager struct {
	DB      *postgres.DB
	Queue   *rabbitmq.Client
	Paging  paging.Service
	Cases   recovery.Cases
	Outlets []Outlet
	Links   Links
	// SeeCanary is told of each canary that comes by the queue.
	SeeCanary func(ctx context.Context, sentAt time.Time)

	// inHand holds the ids of the pages that this process is sending. Unlike their leases, it outlasts an outage of Postgres.
	inHand sync.Map
	// turns are for the work on pages, and renewals for that on their leases.
	turns, renewals turns
	storms          storms
}

// InHand lists the pages that this process is sending, or trying to take.
func (p *Pager) InHand() (ids []uuid.UUID) {
	for key := range p.inHand.Range {
		if id, ok := key.(uuid.UUID); ok {
			ids = append(ids, id)
		}
	}
	return ids
}

// Run delivers queued pages until ctx ends. A message is done with once its page is leased, or has waited
// for claimPatience: Postgres remembers the page either way.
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
		verdict := make(chan error)
		waiting, stopWaiting := context.WithTimeout(ctx, claimPatience)
		defer stopWaiting()
		sending.Go(func() {
			taken, fault := p.take(ctx, id, escalation.Pending)
			if errors.Is(fault, errLeased) {
				fault = nil
			}
			select {
			case verdict <- fault:
			case <-waiting.Done():
				if postgres.IsNoRows(fault) {
					retry.Forever(ctx, "page "+id.String(), func(ctx context.Context) error { return p.parkDeadLetter(ctx, body) })
					return
				}
				p.abandon(ctx, id, fault)
			}
			if taken != nil {
				_ = taken.finish(ctx) // it has made a case of any failure
			}
		})
		select {
		case fault := <-verdict:
			return fault
		case <-waiting.Done():
			return ctx.Err()
		}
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
	p.abandon(ctx, id, fault)
}

// abandon makes a case of the fault, if any, that kept a page from being taken. If it cannot, the backstop comes back to the page.
func (p *Pager) abandon(ctx context.Context, id uuid.UUID, fault error) {
	if fault == nil || errors.Is(fault, errLeased) || ctx.Err() != nil {
		return
	}
	_, busy := p.inHand.LoadOrStore(id, true)
	if busy {
		return
	}
	defer p.inHand.Delete(id)
	err := p.giveUp(ctx, id, fault)
	if err == nil {
		releasing := postgres.WithoutWaiting(ctx)
		err = p.DB.InTx(releasing, func(tx *postgres.Tx) error { return lease{pageID: id}.release(releasing, tx.Later) })
	}
	if err != nil {
		slog.Warn("could not give up on a page, which is left to the backstop", "page_id", id, "fault", fault, "error", err)
		ticker.Sleep(ctx, faultRest)
	}
}
