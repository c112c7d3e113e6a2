package search

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/ticker"
)

// An upgrade rests for restFactor times as long as it works, which leaves the servers to live work.
const restFactor, longestRest = 3, 10 * time.Second

var errTakenOver = errors.New("an operator has asked for a reindex")

// Upgrade slowly rebuilds indices that are in an earlier format, unless a rebuild is under way.
// Until it ends they answer rightly, and only cost more.
func Upgrade(ctx context.Context, server *Server, database *postgres.DB) error {
	outdated, err := server.isOutdated(ctx)
	if err != nil || !outdated {
		return err
	}
	locks, err := openLocks(ctx, database)
	if err != nil {
		return err
	}
	defer locks.close(ctx)
	won, err := locks.try(ctx, fillingLock)
	if err != nil || !won {
		return err
	}
	// Whoever had the lock may have just done it.
	outdated, err = server.isOutdated(ctx)
	if err != nil || !outdated {
		return err
	}
	slog.Info("rebuilding the search indices in the current format")
	rebuild := Rebuild{Server: server, DB: database, Progress: func(int64, int64) {}}
	err = rebuild.replaceIndices(ctx, giveWay(locks))
	switch {
	case errors.Is(err, errTakenOver):
		return nil
	case err != nil:
		return err
	default:
		slog.Info("search now uses the new indices")
		return nil
	}
}

func (s *Server) isOutdated(ctx context.Context) (bool, error) {
	found, err := s.indices(ctx)
	for _, live := range found.live {
		if live.format != current {
			return true, nil
		}
	}
	return false, err
}

// giveWay rests after each page, and stops for a rebuild that an operator asks for.
func giveWay(locks locks) func(context.Context) error {
	resumed := time.Now()
	return func(ctx context.Context) error {
		if !ticker.Sleep(ctx, min(restFactor*time.Since(resumed), longestRest)) {
			return ctx.Err()
		}
		resumed = time.Now()
		asked, err := locks.isHeld(ctx, askedLock)
		if asked {
			return errTakenOver
		}
		return err
	}
}
