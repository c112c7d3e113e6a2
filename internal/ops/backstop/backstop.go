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
	// stuckAfter is how long the backstop may fail for one stay before the operator is told.
	stuckAfter = 15 * time.Second
)

// Backstop stands in for the paging workflow and the queue. Any number may run at once.
type Backstop struct {
	pager *pager.Pager
	// sending lets a slow page go on without holding up the next sweep.
	sending sync.WaitGroup

	stuckCalls, stuckPages *stuck
}

// New gives a backstop that uses a pager's database, policy and channels.
func New(delivery *pager.Pager) *Backstop {
	rules := delivery.Paging.Policy
	return &Backstop{
		pager:      delivery,
		stuckCalls: newStuck(delivery.DB, rules, "make a call", stuckAfter), stuckPages: newStuck(delivery.DB, rules, "send a page", stuckAfter),
	}
}

// after is how late something must be for the backstop to do it.
func (b *Backstop) after() time.Duration { return b.pager.Paging.Policy.Current().Paging.BackstopAfter }

func (b *Backstop) interval() time.Duration { return min(longestInterval, b.after()/4) }

// Run sweeps until ctx ends.
func (b *Backstop) Run(ctx context.Context) {
	defer b.sending.Wait()
	ticker.Paced(ctx, "backstop", b.interval, func(ctx context.Context) error {
		// A call that cannot be made must not hold back the pages of those that were.
		callErr := b.makeLateCalls(ctx)
		sendErr := b.sendLatePages(ctx)
		stuckErr := b.noticeStuckPages(ctx)
		return errors.Join(callErr, sendErr, stuckErr)
	})
}

func (b *Backstop) makeLateCalls(ctx context.Context) error {
	standings, err := b.standings(ctx)
	if err != nil {
		b.stuckCalls.forget()
		return err
	}
	var mu sync.Mutex
	var failed []uuid.UUID
	var calling errgroup.Group
	calling.SetLimit(callsAtOnce)
	for id, standing := range standings {
		if !b.isLate(standing.State) {
			continue
		}
		calling.Go(func() error {
			err := b.advance(ctx, id)
			if err != nil && standing.Episode.EncounterID != nil {
				mu.Lock()
				defer mu.Unlock()
				failed = append(failed, *standing.Episode.EncounterID)
			}
			return err
		})
	}
	callErr := calling.Wait()
	return errors.Join(callErr, b.stuckCalls.review(ctx, failed))
}

func (b *Backstop) standings(ctx context.Context) (map[uuid.UUID]*paging.Standing, error) {
	episodes, err := pagingdb.New(b.pager.DB).UnfinishedEpisodes(ctx)
	if err != nil {
		return nil, fmt.Errorf("find the unfinished episodes: %w", err)
	}
	if len(episodes) == 0 {
		return nil, nil
	}
	return b.pager.Paging.Standings(ctx, b.pager.DB, postgres.Now(), episodes...)
}

// noticeStuckPages looks for those that have neither been delivered nor failed, long after they should have done one or the other.
func (b *Backstop) noticeStuckPages(ctx context.Context) error {
	before := postgres.Now().Add(-b.pager.Paging.Policy.Current().Paging.GiveUpAfter - stuckAfter)
	stays, err := pagingdb.New(b.pager.DB).StaysWithPagesPendingSince(ctx, before)
	if err != nil {
		b.stuckPages.forget()
		return fmt.Errorf("find the pages that are stuck: %w", err)
	}
	return b.stuckPages.review(ctx, stays)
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
	grace := b.after()
	if state.Last.ByBackstop && state.HasCallOut() {
		grace = b.interval()
	}
	move := state.Next()
	if move.Action == escalation.MakeCall || move.Action == escalation.RequestPageAgain {
		return state.Now.Sub(move.Due) >= grace
	}
	return state.Corrected
}
