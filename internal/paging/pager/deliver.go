package pager

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/paging/pagingdb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/retry"
	"github.com/vigil-health/vigil/internal/platform/ticker"
)

const (
	// sendTimeout is long, because to cut a slow channel off and try again only repeats the page. Escalation does not wait for it.
	sendTimeout = time.Minute
	// answerGrace is how long after give_up_after the escalation waits for a channel that has yet to answer.
	answerGrace = 10 * time.Second
	// shutdownGrace lets an attempt finish, or its page would go twice. Docker kills a process after 10 s.
	shutdownGrace = 8 * time.Second
)

var (
	errNoChannel = errors.New("no channel reaches the recipient; check their e-mail address and telephone number")
	errNoAnswer  = errors.New("no channel has answered yet")

	attempts = promauto.NewCounterVec(prometheus.CounterOpts{
		Name: "vigil_page_attempts_total", Help: "Attempts to send a page, by channel and result.",
	}, []string{"channel", "result"})
	deliverySeconds = promauto.NewHistogram(prometheus.HistogramOpts{
		Name: "vigil_page_delivery_seconds", Help: "Time from recording a page to its first delivery.", Buckets: prometheus.ExponentialBuckets(0.025, 2, 14),
	})
)

// delivery is one pager's turn at sending one page.
type delivery struct {
	pager *Pager
	id    uuid.UUID
	// status is the one in which the page is to be sent: pending, or failed for the retry of a case.
	status escalation.PageStatus
	lease  lease
	first  *outgoing
	// subject is whom the page is about.
	subject uuid.UUID
	// carried is set once a channel has taken the page, whether or not that is recorded yet.
	carried atomic.Bool
}

// take leases a page, whose delivery the caller must then finish. It returns nil when there is nothing to send.
func (p *Pager) take(ctx context.Context, id uuid.UUID, status escalation.PageStatus) (*delivery, error) {
	_, busy := p.inHand.LoadOrStore(id, true)
	if busy {
		return nil, errLeased
	}
	d := &delivery{pager: p, id: id, status: status, lease: lease{pageID: id, holder: uuid.New()}}
	err := d.begin(ctx)
	if d.first == nil {
		p.inHand.Delete(id)
		return nil, err
	}
	return d, nil
}

func (d *delivery) begin(ctx context.Context) error {
	err := d.persist(ctx, func() (err error) {
		d.subject, err = pagingdb.New(d.pager.DB).PageSubject(ctx, d.id)
		return err
	})
	if err != nil {
		return fmt.Errorf("read page %s: %w", d.id, err)
	}
	d.first, err = d.claim(ctx)
	return err
}

// finish sends the page until it has gone on every channel of a stage or its time is up, and returns the channels' failures.
// If ctx ends first the lease is left to lapse, and another pager goes on.
func (d *delivery) finish(ctx context.Context) error {
	defer d.pager.inHand.Delete(d.id)
	working, stopWorking := outlast(ctx, shutdownGrace)
	defer stopWorking()
	_, leave := d.pager.turns.join(d.subject)
	defer leave()

	var upkeep sync.WaitGroup
	defer upkeep.Wait()
	holding, stopHolding := context.WithCancel(working)
	defer stopHolding()
	upkeep.Go(func() { d.keepLease(holding) })
	upkeep.Go(func() {
		if ticker.Sleep(holding, d.pager.Paging.Policy.Current().Paging.GiveUpAfter+answerGrace) {
			d.giveUp(holding, errNoAnswer)
		}
	})

	failure := d.carryInStages(ctx, working)
	if failure != nil {
		if ctx.Err() != nil {
			return failure
		}
		if !d.giveUp(ctx, failure) {
			return failure
		}
	}
	stopHolding()
	if err := d.tryTx(working, func(tx *postgres.Tx) error { return d.lease.release(working, tx.Later) }); err != nil {
		slog.Warn("could not release a page, whose lease will lapse", "page_id", d.id, "error", err)
	}
	return failure
}

// outlast gives a context that ends a while after ctx does.
func outlast(ctx context.Context, grace time.Duration) (context.Context, func()) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stopWatching := context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })
	return longer, func() {
		stopWatching()
		cancel()
	}
}

// giveUp reports whether it got through to Postgres before ctx ended. A pager that has lost the lease leaves the verdict to the new holder.
func (d *delivery) giveUp(ctx context.Context, cause error) bool {
	return retry.Forever(ctx, "page "+d.id.String(), func(ctx context.Context) error {
		if d.carried.Load() {
			return nil
		}
		held, err := d.renewLease(ctx)
		if err != nil || !held {
			return err
		}
		return d.pager.giveUp(ctx, d.id, cause)
	})
}

// inTx waits while Postgres is down or the page's rows are held up, and holds no connection between its tries.
func (d *delivery) inTx(ctx context.Context, work func(*postgres.Tx) error) error {
	_, leave := d.pager.turns.join(d.subject)
	defer leave()
	return d.persist(ctx, func() error { return d.tryTx(ctx, work) })
}

func (d *delivery) tryTx(ctx context.Context, work func(*postgres.Tx) error) error {
	return d.pager.turns.inTx(ctx, d.pager.DB, d.subject, work)
}

func (d *delivery) persist(ctx context.Context, try func() error) (err error) {
	retry.Forever(ctx, "page "+d.id.String(), func(context.Context) error {
		err = try()
		if postgres.IsOutage(err) || isHeldUp(err) {
			return err
		}
		return nil
	})
	return err
}
