package postgres

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/vigil-health/vigil/internal/platform/ticker"
)

const (
	tooManyConnections = "53300"
	// roomInterval is the longest that a new connection waits for each idle one that is closed to make room for it.
	roomInterval = 250 * time.Millisecond
	// exitPause lets the backend of a closed connection give up its place.
	exitPause = 10 * time.Millisecond
	// roomPatience is how long a caller goes on trying a Postgres that is at a connection limit.
	roomPatience = 3 * time.Second
)

// withRoom makes room and tries again while Postgres refuses a connection as one too many. Nothing has been sent by then.
func withRoom[T any](ctx context.Context, s *server, try func() (T, error)) (T, error) {
	result, err := try()
	if !isFull(err) {
		return result, err
	}
	deadline := time.Now().Add(roomPatience)
	for pause := exitPause; isFull(err) && time.Now().Before(deadline); pause = min(2*pause, roomInterval) {
		s.closeAnIdleConnection(ctx)
		if !ticker.Sleep(ctx, pause) {
			break
		}
		result, err = try()
	}
	return result, err
}

func isFull(err error) bool {
	if err == nil {
		return false
	}
	failure, wasConnecting := errors.AsType[*pgconn.ConnectError](err)
	if !wasConnecting {
		return false
	}
	refusal, isRefusal := errors.AsType[*pgconn.PgError](failure)
	return isRefusal && refusal.Code == tooManyConnections
}

// closeAnIdleConnection takes it from the pool that has most.
func (s *server) closeAnIdleConnection(ctx context.Context) {
	for range s.openPools() {
		richest := s.richestPool()
		if richest == nil || closeOneOf(ctx, richest) {
			return
		}
	}
}

// richestPool is nil if no pool has an idle connection.
func (s *server) richestPool() (richest *pgxpool.Pool) {
	var most int32
	for _, pool := range s.openPools() {
		if idle := pool.Stat().IdleConns(); idle > most {
			richest = pool
			most = idle
		}
	}
	return richest
}

// closeOneOf also drops the connections that the server has ended: closing one frees no place, and the pool would take it for just used.
func closeOneOf(ctx context.Context, pool *pgxpool.Pool) (hasClosed bool) {
	for _, conn := range pool.AcquireAllIdle(ctx) {
		err := conn.Ping(ctx)
		if err == nil && !hasClosed {
			_ = conn.Conn().Close(ctx) // the socket closes whatever happens
			hasClosed = true
		}
		conn.Release()
	}
	return hasClosed
}
