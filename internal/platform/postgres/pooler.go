package postgres

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sync/semaphore"

	"github.com/vigil-health/vigil/internal/platform/ticker"
)

var errSharedSessions = errors.New("the pooler in front of Postgres shares sessions among its clients, " +
	"which breaks Vigil's locks and settings: set PgBouncer's pool_mode to session, or connect directly")

// pooler is what is known of PgBouncer, or its like, between Vigil and Postgres.
type pooler struct {
	// isThere is set once one is seen, and isSound once it is seen to give each client a session of its own.
	isThere, isSound atomic.Bool
	checking         *semaphore.Weighted
}

// awaitBackend sends a connection's first statement, which is where a pooler that is full holds it.
func (s *server) awaitBackend(ctx context.Context, conn *pgconn.PgConn) (backend, error) {
	if s.pooler.isThere.Load() {
		waiting, stop := context.WithCancel(ctx)
		defer stop()
		go func() {
			for ticker.Sleep(waiting, roomInterval) {
				s.closeAnIdleConnection(waiting)
			}
		}()
	}
	found, err := identify(ctx, conn)
	if pgconn.Timeout(err) {
		return found, fmt.Errorf("connected, but had no answer; if this is PgBouncer, its pool may be full: %w", err)
	}
	return found, err
}

// checkPooler has two connections take turns. Unless each has a session of its own, they meet in one backend or stray from theirs.
func (s *server) checkPooler(ctx context.Context, conn *pgconn.PgConn, own backend) error {
	s.pooler.isThere.Store(true)
	if err := s.pooler.checking.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.pooler.checking.Release(1)
	if s.pooler.isSound.Load() {
		return nil
	}

	config := s.config.Copy()
	config.ValidateConnect = nil
	config.DialFunc = func(ctx context.Context, _, _ string) (net.Conn, error) { // the same pooler, of several hosts
		address := conn.Conn().RemoteAddr()
		return s.config.DialFunc(ctx, address.Network(), address.String())
	}
	second, err := pgconn.ConnectConfig(ctx, &config.Config)
	if err != nil {
		return err
	}
	defer second.Close(ctx)
	other, err := s.awaitBackend(ctx, second)
	if err != nil {
		return err
	}
	if other.pid == own.pid {
		return errSharedSessions
	}
	pids := map[*pgconn.PgConn]uint32{conn: own.pid, second: other.pid}
	// Not in strict turn, which a pooler that goes round its backends could match.
	for _, turn := range []*pgconn.PgConn{second, conn, conn, second, conn, second, second, conn} {
		found, err := identify(ctx, turn)
		if err != nil {
			return err
		}
		if found.pid != pids[turn] {
			return errSharedSessions
		}
	}
	s.pooler.isSound.Store(true)
	return nil
}
