package pager

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/monitor/alerts/alertsdb"
	"github.com/vigil-health/vigil/internal/paging"
	"github.com/vigil-health/vigil/internal/paging/pagingdb"
	"github.com/vigil-health/vigil/internal/paging/rota"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

var errLeased = errors.New("the page is already being sent")

// outgoing is a page as it now reads, and the way that it has yet to go.
type outgoing struct {
	Page
	route
	// giveUpAt is when a channel that fails is tried no more.
	giveUpAt time.Time
}

// claim takes or renews the page's lease, and writes the page. It returns nil when there is nothing to send.
func (d *delivery) claim(ctx context.Context) (out *outgoing, err error) {
	err = d.inTx(ctx, func(tx *postgres.Tx) error {
		row, err := pagingdb.New(tx).LockPage(ctx, d.id)
		if err != nil {
			return fmt.Errorf("read page %s: %w", d.id, err)
		}
		begun, err := d.lease.check(ctx, tx)
		if err != nil {
			return err
		}
		out = nil
		partlySent := begun && row.Status == escalation.Delivered
		if row.Status == d.status || partlySent {
			out, err = d.pager.prepare(ctx, tx, row)
			if err != nil {
				return err
			}
		}
		if out == nil {
			return d.lease.release(ctx, tx.Later)
		}
		return d.lease.take(ctx, tx.Later)
	})
	if err != nil {
		return nil, err
	}
	return out, nil
}

// prepare returns nil for a page that need not go.
func (p *Pager) prepare(ctx context.Context, tx *postgres.Tx, row models.Page) (*outgoing, error) {
	episode, err := alertsdb.New(tx).GetEpisode(ctx, row.EpisodeID)
	if err != nil {
		return nil, fmt.Errorf("read episode %s: %w", row.EpisodeID, err)
	}
	stale, err := overtaken(ctx, tx, row, episode)
	if err != nil {
		return nil, err
	}
	if stale {
		return nil, pagingdb.New(tx).WithdrawPage(ctx, row.ID)
	}
	way, err := p.routeOf(ctx, tx, row, episode)
	if err != nil {
		return nil, err
	}
	if len(way.stages) == 0 && row.Status == escalation.Delivered {
		return nil, nil
	}
	if row.AttemptedAt == nil {
		row.AttemptedAt = &tx.Now
		if err := pagingdb.New(tx.Later).MarkPageAttempted(ctx, pagingdb.MarkPageAttemptedParams{ID: row.ID, At: tx.Now}); err != nil {
			return nil, err
		}
	}
	page, err := p.compose(ctx, tx, row, episode)
	if err != nil {
		return nil, fmt.Errorf("compose page %s: %w", row.ID, err)
	}
	return &outgoing{Page: page, route: way, giveUpAt: row.AttemptedAt.Add(p.Paging.Policy.Current().Paging.GiveUpAfter)}, nil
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
	later, err := pagingdb.New(tx).LaterPageStatuses(ctx, row.ID)
	if err != nil {
		return false, fmt.Errorf("read the pages after %s: %w", row.ID, err)
	}
	if row.Status == escalation.Failed {
		return len(later) > 0, nil
	}
	return slices.Contains(later, escalation.Delivered), nil
}

func contactOf(row models.Page) rota.Contact {
	contact := rota.Contact{Name: row.Person, Email: row.Email, Phone: row.Phone}
	if row.PersonID != nil {
		contact.ID = *row.PersonID
	}
	return contact
}
