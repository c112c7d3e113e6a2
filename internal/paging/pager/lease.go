package pager

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/paging/pagingdb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/ticker"
)

const (
	// leaseTerm is how long a page waits on a pager that has died or frozen.
	leaseTerm    = 5 * time.Second
	leaseRenewal = time.Second
)

// lease keeps others from sending a page. One that has lapsed tells the backstop to finish the sending.
type lease struct{ pageID, holder uuid.UUID }

// check reports whether the page's sending has begun and not ended. It fails with errLeased while another holds the page.
func (l lease) check(ctx context.Context, db postgres.Querier) (begun bool, err error) {
	current, err := pagingdb.New(db).PageLease(ctx, l.pageID)
	switch {
	case postgres.IsNoRows(err):
		return false, nil
	case err != nil:
		return false, fmt.Errorf("read the lease of page %s: %w", l.pageID, err)
	case current.Live && current.Holder != l.holder:
		return true, errLeased
	}
	return true, nil
}

// take needs the page's lock.
func (l lease) take(ctx context.Context, db postgres.Querier) error {
	return pagingdb.New(db).LeasePage(ctx, pagingdb.LeasePageParams{PageID: l.pageID, Holder: l.holder, Seconds: leaseTerm.Seconds()})
}

// renewLease has turns of its own, so that the lease outlasts a page whose row hangs.
func (d *delivery) renewLease(ctx context.Context) (held bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, leaseTerm)
	defer cancel()
	renewal := pagingdb.RenewPageLeaseParams{PageID: d.id, Holder: d.lease.holder, Seconds: leaseTerm.Seconds()}
	err = d.pager.renewals.inTx(ctx, d.pager.DB, d.subject, func(tx *postgres.Tx) error {
		renewed, err := pagingdb.New(tx).RenewPageLease(ctx, renewal)
		held = renewed > 0
		return err
	})
	return held, err
}

// keepLease renews the lease until ctx ends.
func (d *delivery) keepLease(ctx context.Context) {
	_, leave := d.pager.renewals.join(d.subject)
	defer leave()
	for ticker.Sleep(ctx, leaseRenewal) {
		_, err := d.renewLease(ctx)
		if err != nil && ctx.Err() == nil {
			slog.Warn("could not renew a page's lease, so it may be sent twice", "page_id", d.id, "error", err)
		}
	}
}

// release leaves alone a live lease of another's.
func (l lease) release(ctx context.Context, db postgres.Querier) error {
	return pagingdb.New(db).ReleasePage(ctx, pagingdb.ReleasePageParams{PageID: l.pageID, Holder: l.holder})
}
