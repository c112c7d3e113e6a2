package backstop

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/google/uuid"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/vigil-health/vigil/internal/paging/pagingdb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

const (
	pagesPerSweep = 128
	listTimeout   = 5 * time.Second
)

var latePages = promauto.NewCounter(prometheus.CounterOpts{
	Name: "vigil_backstop_pages_total", Help: "Pages that were late, and were taken straight from Postgres.",
})

// sendLatePages leaves alone a page that a living pager holds, however slow its channel is.
func (b *Backstop) sendLatePages(ctx context.Context) error {
	listing, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	query := pagingdb.LatePagesParams{Now: postgres.Now(), InHand: b.pager.InHand(), RowLimit: pagesPerSweep}
	late, err := pagingdb.New(b.pager.DB).LatePages(listing, query)
	if err != nil {
		return fmt.Errorf("find late pages: %w", err)
	}
	for _, id := range late {
		b.sending.Go(func() { b.send(ctx, id) })
	}
	return nil
}

func (b *Backstop) send(ctx context.Context, id uuid.UUID) {
	b.pager.DeliverNow(ctx, id, func() {
		latePages.Inc()
		slog.Warn("a page is late, so the backstop is sending it", "page_id", id)
	})
}
