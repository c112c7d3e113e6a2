package pager

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/monitor/alerts/alertsdb"
	"github.com/vigil-health/vigil/internal/paging"
	"github.com/vigil-health/vigil/internal/paging/pagingdb"
	"github.com/vigil-health/vigil/internal/paging/rota"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/platform/retry"
)

const (
	sendTimeout = 5 * time.Second
	// lease outlasts an attempt, and is how long a page waits on a pager that died while sending it.
	lease = 3 * sendTimeout
)

var (
	errLeased    = errors.New("the page is being sent by another pager")
	errNoChannel = errors.New("no channel reaches the recipient, who has no e-mail address on the rota")

	attempts = promauto.NewCounterVec(prometheus.CounterOpts{
		Name: "vigil_page_attempts_total", Help: "Attempts to send a page, by channel and result.",
	}, []string{"channel", "result"})
	deliverySeconds = promauto.NewHistogram(prometheus.HistogramOpts{
		Name: "vigil_page_delivery_seconds", Help: "Time from recording a page to its first delivery.", Buckets: prometheus.ExponentialBuckets(0.025, 2, 14),
	})
)

// sendFailure is an attempt in which a channel failed. It does not unwrap, or a refused connection would pass for an outage of Postgres.
type sendFailure struct {
	error
	// final is true once there is no point in another.
	final bool
}

// deliver sends a page until it has gone on every channel, or its time is up.
// While Postgres is down it waits. An error is a fault that trying again will not mend.
func (p *Pager) deliver(ctx context.Context, id uuid.UUID) error {
	var fault error
	retry.Forever(ctx, "page "+id.String(), func(ctx context.Context) error {
		err := p.attemptOrGiveUp(ctx, id)
		if isWorthRetrying(err) {
			return err
		}
		fault = err
		return nil
	})
	return errors.Join(fault, ctx.Err())
}

func (p *Pager) attemptOrGiveUp(ctx context.Context, id uuid.UUID) error {
	err := p.attempt(ctx, id, escalation.Pending)
	failure, failed := errors.AsType[sendFailure](err)
	if failed && failure.final {
		return p.giveUp(ctx, id, failure.error)
	}
	return err
}

func isWorthRetrying(err error) bool {
	_, channelFailed := errors.AsType[sendFailure](err)
	return channelFailed || errors.Is(err, errLeased) || postgres.IsOutage(err)
}

// outgoing is a leased page, and the channels that have yet to carry it.
type outgoing struct {
	Page
	channels []Channel
	giveUpAt time.Time
}

// attempt sends a page that has the given status, or that one channel has carried and another has not.
func (p *Pager) attempt(ctx context.Context, id uuid.UUID, status escalation.PageStatus) error {
	var out *outgoing
	err := p.DB.InTx(ctx, func(tx *postgres.Tx) (err error) {
		out, err = p.claim(ctx, tx, id, status)
		return err
	})
	if err != nil {
		return err
	}
	if out == nil {
		return nil
	}
	// A shutdown lets the attempt finish, or the page would wait out its lease and then go twice.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lease)
	defer cancel()
	results := make([]error, len(out.channels))
	var sending sync.WaitGroup
	for i, channel := range out.channels {
		sending.Go(func() { results[i] = channel.Send(ctx, out.Page) })
	}
	sending.Wait()
	if err := p.DB.InTx(ctx, func(tx *postgres.Tx) error { return record(ctx, tx, out, results) }); err != nil {
		return fmt.Errorf("record the delivery of page %s: %w", id, err)
	}
	if err := errors.Join(results...); err != nil {
		return sendFailure{error: err, final: !time.Now().Before(out.giveUpAt)}
	}
	return nil
}

// claim returns nil when there is nothing to send.
func (p *Pager) claim(ctx context.Context, tx *postgres.Tx, id uuid.UUID, status escalation.PageStatus) (*outgoing, error) {
	row, err := pagingdb.New(tx).LockPage(ctx, id)
	if err != nil {
		return nil, fmt.Errorf("read page %s: %w", id, err)
	}
	timeout := p.Paging.Policy.Paging.GiveUpAfter
	partly := row.Status == escalation.Delivered && row.AttemptedAt != nil && tx.Now.Sub(*row.AttemptedAt) < timeout
	switch {
	case row.Status != status && !partly:
		return nil, nil
	case row.LeasedUntil != nil && row.LeasedUntil.After(tx.Now):
		return nil, errLeased
	}
	episode, err := alertsdb.New(tx).GetEpisode(ctx, row.EpisodeID)
	if err != nil {
		return nil, fmt.Errorf("read episode %s: %w", row.EpisodeID, err)
	}
	stale, err := overtaken(ctx, tx, row, episode)
	if err != nil {
		return nil, err
	}
	if stale {
		return nil, pagingdb.New(tx).WithdrawPage(ctx, id)
	}
	channels, err := p.channelsLeft(ctx, tx, row)
	switch {
	case err != nil:
		return nil, err
	case len(channels) == 0 && partly:
		return nil, nil
	case len(channels) == 0:
		return nil, sendFailure{error: errNoChannel, final: true}
	}
	row, err = pagingdb.New(tx).LeasePage(ctx, pagingdb.LeasePageParams{ID: id, Now: tx.Now, Until: tx.Now.Add(lease)})
	if err != nil {
		return nil, fmt.Errorf("lease page %s: %w", id, err)
	}
	page, err := p.compose(ctx, tx, row, episode)
	if err != nil {
		return nil, fmt.Errorf("compose page %s: %w", id, err)
	}
	return &outgoing{Page: page, channels: channels, giveUpAt: row.AttemptedAt.Add(timeout)}, nil
}

// overtaken reports whether an alarm is no longer worth waking anyone for. A pending page
// yields only to a later one that has arrived, or a lagging queue would starve the recipient.
func overtaken(ctx context.Context, tx *postgres.Tx, row models.Page, episode models.Episode) (bool, error) {
	if row.Kind == escalation.Correction {
		return false, nil
	}
	if !paging.AwaitsAnswer(row, episode) {
		return true, nil
	}
	later, err := pagingdb.New(tx).LaterPageStatuses(ctx, pagingdb.LaterPageStatusesParams{
		EpisodeID: row.EpisodeID, Recipient: row.Recipient, Call: row.Call,
	})
	if err != nil {
		return false, fmt.Errorf("read the pages after %s: %w", row.ID, err)
	}
	if row.Status == escalation.Failed {
		return len(later) > 0, nil
	}
	return slices.Contains(later, escalation.Delivered), nil
}

func (p *Pager) channelsLeft(ctx context.Context, tx *postgres.Tx, row models.Page) ([]Channel, error) {
	tried, err := pagingdb.New(tx).DeliveriesOf(ctx, []uuid.UUID{row.ID})
	if err != nil {
		return nil, fmt.Errorf("read the deliveries of page %s: %w", row.ID, err)
	}
	var left []Channel
	for _, channel := range p.Channels {
		carried := slices.ContainsFunc(tried, func(past models.PageDelivery) bool { return past.Channel == channel.Name() && past.Error == "" })
		if channel.Reaches(contactOf(row)) && !carried {
			left = append(left, channel)
		}
	}
	return left, nil
}

func contactOf(row models.Page) rota.Contact {
	return rota.Contact{Name: row.Person, Email: row.Email, Phone: row.Phone}
}

func record(ctx context.Context, tx *postgres.Tx, out *outgoing, results []error) error {
	for i, channel := range out.channels {
		delivery := pagingdb.InsertDeliveryParams{PageID: out.ID, Channel: channel.Name(), At: tx.Now}
		result := "sent"
		if results[i] != nil {
			delivery.Error = fmt.Sprintf("%.500s", results[i])
			result = "failed"
		}
		attempts.WithLabelValues(string(channel.Name()), result).Inc()
		if err := pagingdb.New(tx).InsertDelivery(ctx, delivery); err != nil {
			return err
		}
	}
	if slices.Contains(results, nil) {
		first, err := pagingdb.New(tx).MarkPageDelivered(ctx, pagingdb.MarkPageDeliveredParams{ID: out.ID, At: tx.Now})
		if err != nil {
			return err
		}
		if first > 0 {
			deliverySeconds.Observe(tx.Now.Sub(out.CreatedAt).Seconds())
			slog.Info("page delivered", "page_id", out.ID, "episode_id", out.EpisodeID, "step", out.Step)
			tx.Audit(ctx, postgres.Entry{
				By: auth.Vigil, Action: "page.send", EncounterID: out.EncounterID, Detail: fmt.Sprintf("page %s to %s", out.ID, out.Person.Name),
			})
		}
	}
	return pagingdb.New(tx).ReleasePage(ctx, out.ID)
}
