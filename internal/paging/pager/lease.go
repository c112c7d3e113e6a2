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

func (l lease) renew(ctx context.Context, db postgres.Querier) (held bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, leaseTerm)
	defer cancel()
	renewed, err := pagingdb.New(db).RenewPageLease(ctx, pagingdb.RenewPageLeaseParams{PageID: l.pageID, Holder: l.holder, Seconds: leaseTerm.Seconds()})
	return renewed > 0, err
}

// keep renews the lease until ctx ends.
func (l lease) keep(ctx context.Context, db postgres.Querier) {
	for ticker.Sleep(ctx, leaseRenewal) {
		_, err := l.renew(ctx, db)
		if err != nil && ctx.Err() == nil {
			slog.Warn("could not renew a page's lease, so it may be sent twice", "page_id", l.pageID, "error", err)
		}
	}
}

// release leaves alone a live lease of another's.
func (l lease) release(ctx context.Context, db postgres.Querier) error {
	return pagingdb.New(db).ReleasePage(ctx, pagingdb.ReleasePageParams{PageID: l.pageID, Holder: l.holder})
}
