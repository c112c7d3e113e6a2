package search

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// Rebuild fills new indices from Postgres, and then puts them in place of the old ones in one step.
// Meanwhile searches use the old ones, and Write goes to both.
type Rebuild struct {
	Server *Server
	DB     *postgres.DB
	// Progress is told how many stays, alerts and bundles are done, and how many there were at the start.
	Progress func(done, total int64)
}

// Run leaves the old indices as they are if it fails. It takes over from an Upgrade.
func (r Rebuild) Run(ctx context.Context) error {
	locks, err := openLocks(ctx, r.DB)
	if err != nil {
		return err
	}
	defer locks.close(ctx)
	won, err := locks.try(ctx, askedLock)
	if err != nil {
		return err
	}
	if !won {
		return errors.New("another reindex is running")
	}
	if err := locks.await(ctx, fillingLock); err != nil {
		return err
	}
	return r.replaceIndices(ctx, func(context.Context) error { return nil })
}

// replaceIndices needs fillingLock. It calls afterPage after each page, and stops if that fails.
func (r Rebuild) replaceIndices(ctx context.Context, afterPage func(context.Context) error) (err error) {
	// A rebuild that was killed has left its indices behind.
	if err := r.Server.dropNext(ctx); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			// It may be shutting down, with a server that does not answer.
			tidying, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
			defer cancel()
			_ = r.Server.dropNext(tidying) // or else the next rebuild will
		}
	}()
	stamp := time.Now().UnixMilli()
	for _, kind := range Kinds {
		if err := r.Server.create(ctx, kind, fmt.Sprintf("%s-%d", r.Server.alias(kind), stamp), r.Server.nextAlias(kind)); err != nil {
			return err
		}
	}
	filled, err := r.Server.prepared(ctx)
	if err != nil {
		return err
	}
	if len(filled.next) != len(Kinds) {
		return errors.New("a new index has been deleted")
	}
	if err := (filler{Rebuild: r, into: filled.next, afterPage: afterPage}).fill(ctx); err != nil {
		return err
	}
	if err := r.DB.InTx(ctx, func(tx *postgres.Tx) error {
		tx.Audit(ctx, postgres.Entry{By: auth.Vigil, Action: "search.reindex"})
		return nil
	}); err != nil {
		return err
	}
	return r.Server.promote(ctx, filled)
}
