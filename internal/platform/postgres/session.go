package postgres

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

const heartbeatInterval = time.Second

var sessionTunings = []Tuning{{"idle_session_timeout", clientTimeout.String()}}

// Session is a connection for holding advisory locks and for listening. Postgres ends it, and
// frees its locks, within seconds of this process's being frozen or cut off.
type Session struct {
	mu   sync.Mutex
	conn *pgx.Conn
	// borrowed is nil for a connection that does not go back to a pool.
	borrowed  *pgxpool.Conn
	heartbeat *time.Timer
	isClosed  bool
}

// BorrowSession takes one of the pool's connections until Close.
func (d *DB) BorrowSession(ctx context.Context) (*Session, error) {
	pooled, err := d.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	session := &Session{conn: pooled.Conn(), borrowed: pooled}
	return session.start(ctx, nil)
}

// OpenSession is for a session that lasts. It is outside the pool's budget, and Postgres shows it under a name of its own.
func (d *DB) OpenSession(ctx context.Context, name string, tunings ...Tuning) (*Session, error) {
	pooled, err := d.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	session := &Session{conn: pooled.Hijack()}
	return session.start(ctx, slices.Concat(tunings, []Tuning{{"application_name", "vigil-" + name}}))
}

func (s *Session) start(ctx context.Context, tunings []Tuning) (*Session, error) {
	s.mu.Lock()
	s.heartbeat = time.AfterFunc(heartbeatInterval, s.beat)
	err := tune(ctx, s.conn.PgConn(), slices.Concat(sessionTunings, tunings))
	s.mu.Unlock()
	if err != nil {
		s.Close(ctx)
		return nil, err
	}
	return s, nil
}

func (s *Session) beat() {
	s.mu.Lock()
	defer s.mu.Unlock()
	// A failure closes the connection, which its user finds at the next statement.
	if !s.isClosed && s.conn.Ping(context.Background()) == nil {
		s.heartbeat.Reset(heartbeatInterval)
	}
}

// Use runs statements. There is no heartbeat meanwhile, so work must wait for nothing but Postgres.
func (s *Session) Use(work func(Querier) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return work(s.conn)
}

// Listen subscribes to a channel.
func (s *Session) Listen(ctx context.Context, channel string) error {
	return s.Use(func(db Querier) error {
		_, err := db.Exec(ctx, "LISTEN "+pgx.Identifier{channel}.Sanitize())
		return err
	})
}

// AwaitNotification returns nil when one has come since it last returned, or the pause is over.
func (s *Session) AwaitNotification(ctx context.Context, pause time.Duration) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for ; pause > heartbeatInterval; pause -= heartbeatInterval {
		notified, err := s.await(ctx, heartbeatInterval)
		if notified || err != nil {
			return err
		}
		if err := s.conn.Ping(ctx); err != nil {
			return err
		}
	}
	_, err := s.await(ctx, pause)
	return err
}

func (s *Session) await(ctx context.Context, pause time.Duration) (notified bool, err error) {
	waiting, cancel := context.WithTimeout(ctx, pause)
	_, err = s.conn.WaitForNotification(waiting)
	cancel()
	if pgconn.Timeout(err) && ctx.Err() == nil {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	// With its context ended, pgx gives only those that have come already.
	for err == nil {
		_, err = s.conn.WaitForNotification(waiting)
	}
	return true, nil
}

// Close frees the session's locks, even if ctx has ended.
func (s *Session) Close(ctx context.Context) {
	ctx = context.WithoutCancel(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.isClosed = true
	s.heartbeat.Stop()
	if s.borrowed != nil {
		defer s.borrowed.Release()
		_, err := s.conn.Exec(ctx, "SELECT pg_advisory_unlock_all(); UNLISTEN *; RESET idle_session_timeout")
		if err == nil {
			return
		}
	}
	_ = s.conn.Close(ctx) // the socket closes whatever happens
}
