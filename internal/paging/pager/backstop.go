package pager

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/paging"
	"github.com/vigil-health/vigil/internal/paging/pagingdb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/retry"
	"github.com/vigil-health/vigil/internal/platform/ticker"
)

var backstopPages = promauto.NewCounter(prometheus.CounterOpts{
	Name: "vigil_backstop_pages_total", Help: "Pages that were late, and were taken straight from Postgres.",
})

// backstop needs neither Kafka, Temporal nor RabbitMQ.
type backstop struct {
	*Pager
	after, interval time.Duration
	// inHand holds the ids of the pages being sent, so that a slow one does not hold up the next sweep.
	inHand  sync.Map
	sending sync.WaitGroup
}

// RunBackstop makes the calls, and sends the pages, that are late, until ctx ends.
func (p *Pager) RunBackstop(ctx context.Context) {
	const longestInterval = 2 * time.Second
	after := p.Paging.Policy.Paging.BackstopAfter
	b := &backstop{Pager: p, after: after, interval: min(longestInterval, after/4)}
	defer b.sending.Wait()
	ticker.Every(ctx, "backstop", b.interval, func(ctx context.Context) error {
		return errors.Join(b.makeLateCalls(ctx), b.sendLatePages(ctx))
	})
}

func (b *backstop) makeLateCalls(ctx context.Context) error {
	episodes, err := pagingdb.New(b.DB).UnfinishedEpisodes(ctx)
	if err != nil || len(episodes) == 0 {
		return err
	}
	standings, err := b.Paging.Standings(ctx, b.DB, postgres.Now(), episodes...)
	for id, standing := range standings {
		if b.isLate(standing.State) {
			err = errors.Join(err, b.DB.InTx(ctx, func(tx *postgres.Tx) error {
				_, err := b.Paging.Advance(ctx, tx, id, paging.Backstop)
				return err
			}))
		}
	}
	return err
}

// isLate gives the workflow its full time only once: after that the backstop keeps the steps' own pace.
func (b *backstop) isLate(state escalation.State) bool {
	move, grace := state.Next(), b.after
	if state.Last.ByBackstop && state.Last.PageRequest > state.Answered {
		grace = b.interval
	}
	switch {
	case move.Action == escalation.MakeCall, move.Action == escalation.RequestPageAgain:
		return state.Now.Sub(move.Due) >= grace
	default:
		return state.Corrected
	}
}

func (b *backstop) sendLatePages(ctx context.Context) error {
	late, err := pagingdb.New(b.DB).LatePages(ctx, pagingdb.LatePagesParams{Now: postgres.Now(), RowLimit: pagesAtOnce})
	if err != nil {
		return fmt.Errorf("find late pages: %w", err)
	}
	for _, id := range late {
		if _, busy := b.inHand.LoadOrStore(id, true); !busy {
			b.sending.Go(func() { b.send(ctx, id) })
		}
	}
	return nil
}

func (b *backstop) send(ctx context.Context, id uuid.UUID) {
	defer b.inHand.Delete(id)
	backstopPages.Inc()
	slog.Warn("a page is late, so the backstop is sending it", "page_id", id)
	if fault := b.deliver(ctx, id); fault != nil {
		retry.Forever(ctx, "page "+id.String(), func(ctx context.Context) error { return b.giveUp(ctx, id, fault) })
	}
}
