package search

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/postgresdb"
	"github.com/vigil-health/vigil/internal/platform/ticker"
	"github.com/vigil-health/vigil/internal/projection/search/searchdb"
)

const rebuildLockClass = 13

type lock int

const (
	// askedLock is held by a rebuild that an operator asked for, from before it has its turn.
	askedLock lock = iota
	// fillingLock is held by whoever is using the next indices.
	fillingLock
)

// locks are advisory locks on a connection of their own. They end with it.
type locks struct{ conn *pgx.Conn }

func openLocks(ctx context.Context, database *postgres.DB) (locks, error) {
	pooled, err := database.Acquire(ctx)
	if err != nil {
		return locks{}, fmt.Errorf("reach Postgres: %w", err)
	}
	return locks{pooled.Hijack()}, nil
}

func (l locks) close(ctx context.Context) { _ = l.conn.Close(context.WithoutCancel(ctx)) }

func (l locks) try(ctx context.Context, wanted lock) (bool, error) {
	won, err := postgresdb.New(l.conn).TrySessionLock(ctx, postgresdb.TrySessionLockParams{Class: rebuildLockClass, Object: int(wanted)})
	if err != nil {
		return false, fmt.Errorf("take the reindex lock: %w", err)
	}
	return won, nil
}

func (l locks) await(ctx context.Context, wanted lock) error {
	for {
		won, err := l.try(ctx, wanted)
		if won || err != nil {
			return err
		}
		if !ticker.Sleep(ctx, 100*time.Millisecond) {
			return ctx.Err()
		}
	}
}

func (l locks) isHeld(ctx context.Context, wanted lock) (bool, error) {
	held, err := searchdb.New(l.conn).IsLockHeld(ctx, searchdb.IsLockHeldParams{Class: rebuildLockClass, Object: int(wanted)})
	if err != nil {
		return false, fmt.Errorf("look at the reindex lock: %w", err)
	}
	return held, nil
}
