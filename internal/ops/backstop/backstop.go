// Package backstop makes the calls, and sends the pages, that are late. It works
// from Postgres alone, and so needs neither Kafka, Temporal nor RabbitMQ.
package backstop

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/paging"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/paging/pagingdb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/ticker"
)

const (
	longestInterval = time.Second
	// An episode whose call hangs costs the others no more than callTimeout.
	callTimeout = 2 * time.Second
	callsAtOnce = 2
)

// Backstop stands in for the paging workflow and the queue. Any number may run at once.
type Backstop struct {
	pager *pager.Pager
	// after is how late a call or a page must be, and interval is how often it looks.
	after, interval time.Duration
	// sending lets a slow page go on without holding up the next sweep.
	sending sync.WaitGroup
}

// New gives a backstop that uses a pager's database, policy and channels.
func New(delivery *pager.Pager) *Backstop {
	after := delivery.Paging.Policy.Paging.BackstopAfter
	return &Backstop{pager: delivery, after: after, interval: min(longestInterval, after/4)}
}

// Run sweeps until ctx ends.
func (b *Backstop) Run(ctx context.Context) {
	defer b.sending.Wait()
	ticker.Every(ctx, "backstop", b.interval, func(ctx context.Context) error {
		// A call that cannot be made must not hold back the pages of those that were.
		callErr := b.makeLateCalls(ctx)
		sendErr := b.sendLatePages(ctx)
		return errors.Join(callErr, sendErr)
	})
}

func (b *Backstop) makeLateCalls(ctx context.Context) error {
	episodes, err := pagingdb.New(b.pager.DB).UnfinishedEpisodes(ctx)
	if err != nil {
		return fmt.Errorf("find the unfinished episodes: %w", err)
	}
	if len(episodes) == 0 {
		return nil
	}
	standings, err := b.pager.Paging.Standings(ctx, b.pager.DB, postgres.Now(), episodes...)
	if err != nil {
		return err
	}
	var calling errgroup.Group
	calling.SetLimit(callsAtOnce)
	for id, standing := range standings {
		if b.isLate(standing.State) {
			calling.Go(func() error { return b.advance(ctx, id) })
		}
	}
	return calling.Wait()
}

func (b *Backstop) advance(ctx context.Context, episodeID uuid.UUID) error {
	ctx, cancel := context.WithTimeout(postgres.WithoutWaiting(ctx), callTimeout)
	defer cancel()
	return b.pager.DB.InTx(ctx, func(tx *postgres.Tx) error {
		_, err := b.pager.Paging.Advance(ctx, tx, episodeID, paging.Backstop)
		return err
	})
}

// isLate gives the workflow its full time only once: after that the backstop keeps the steps' own pace.
func (b *Backstop) isLate(state escalation.State) bool {
	grace := b.after
	if state.Last.ByBackstop && state.HasCallOut() {
		grace = b.interval
	}
	move := state.Next()
	if move.Action == escalation.MakeCall || move.Action == escalation.RequestPageAgain {
		return state.Now.Sub(move.Due) >= grace
	}
	return state.Corrected
}
