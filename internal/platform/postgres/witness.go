package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/vigil-health/vigil/internal/platform/ticker"
)

const (
	lookInterval = time.Second
	lookTimeout  = 3 * time.Second
)

// A role that the URL or the user's defaults set may not see the user's sessions.
var witnessTunings = slices.Concat(sessionTunings, []Tuning{{"role", "none"}})

// witness looks at pg_stat_activity each second, on a connection of its own. It tells a lost connection
// from a long statement, and ends the sessions that a lost or frozen client has left holding locks.
type witness struct {
	server *server
	conn   *pgx.Conn
	// midStatement counts the looks in a row that found each statement waiting for its client.
	midStatement map[statement]int
}

func (w *witness) run(ctx context.Context) {
	defer w.hangUp()
	for ctx.Err() == nil {
		wasConnected := w.conn != nil
		err := w.look(ctx)
		if wasConnected && pgconn.Timeout(err) && ctx.Err() == nil {
			w.lookAgain(ctx)
		}
		ticker.Sleep(ctx, lookInterval)
	}
}

// lookAgain follows a look that had no answer. If a new connection has one promptly, the server was not slow: the old one was lost.
func (w *witness) lookAgain(ctx context.Context) {
	started := time.Now()
	_ = w.look(ctx) // a refusal is an answer too
	if time.Since(started) < lookInterval && ctx.Err() == nil {
		w.server.giveUp(errLost)
	}
}

func (w *witness) look(ctx context.Context) (err error) {
	defer func() { w.server.noteLook(err) }()
	if w.conn == nil {
		w.conn, err = withRoom(ctx, w.server, func() (*pgx.Conn, error) { return w.connect(ctx) })
		if err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	err = w.checkOwnSession(ctx)
	if err != nil {
		w.hangUp()
		return err
	}
	err = w.checkOthers(ctx)
	if w.conn.IsClosed() {
		w.hangUp()
	}
	return err
}

// connect tries the hosts itself, to learn which is the primary. That which last was comes last, having just failed.
func (w *witness) connect(ctx context.Context) (*pgx.Conn, error) {
	hosts := hostsOf(w.server.config)
	last := w.server.primary.Load()
	var failures []error
	for _, host := range slices.Concat(without(hosts, last), only(hosts, last)) {
		config := w.server.config.Copy()
		config.RuntimeParams["application_name"] = "vigil-witness"
		config.ConnectTimeout = w.server.connectTimeout()
		setHosts(config, host)
		config.DialFunc = dialSocket(config.DialFunc)
		config.ValidateConnect = func(ctx context.Context, conn *pgconn.PgConn) error {
			return w.server.setUp(ctx, conn, witnessTunings)
		}
		conn, err := pgx.ConnectConfig(ctx, config)
		if err == nil {
			w.server.primary.Store(&host)
			return conn, nil
		}
		failures = append(failures, err)
	}
	return nil, errors.Join(failures...)
}

func (w *witness) hangUp() {
	if w.conn != nil {
		_ = w.conn.Close(context.Background()) // it only writes a few bytes
		w.conn = nil
	}
}

// checkOwnSession notices a server that has turned read-only, or a pooler that has changed its mode, under open connections.
func (w *witness) checkOwnSession(ctx context.Context) error {
	now, err := identify(ctx, w.conn.PgConn())
	if err == nil && now.pid != socketOf(w.conn.PgConn().Conn()).backend.Load().pid {
		err = errSharedSessions
		w.server.pooler.isSound.Store(false)
	}
	if errors.Is(err, errReadOnly) || errors.Is(err, errSharedSessions) {
		w.server.giveUp(err)
	}
	return err
}

func (w *witness) checkOthers(ctx context.Context) error {
	stalled, closed := w.server.inQuestion()
	var pids []uint32
	for _, socket := range slices.Concat(stalled, closed) {
		pids = append(pids, socket.backend.Load().pid)
	}
	asked := time.Now()
	rows, _ := w.conn.Query(ctx, activitySQL, pids, clientTimeout) // the rows have the error too
	seen, err := pgx.CollectRows(rows, pgx.RowToStructByPos[activity])
	if err != nil {
		return fmt.Errorf("read pg_stat_activity: %w", err)
	}
	if w.server.judge(stalled, seen) {
		w.server.giveUp(errLost)
	}
	for _, orphan := range slices.Concat(leftBehind(closed, seen, asked), w.deserted(seen)) {
		if err := w.end(ctx, orphan); err != nil {
			return err
		}
	}
	w.server.forget(closed)
	return nil
}
