package postgres

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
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

// statement is a backend in one state, which any word from its client changes.
type statement struct {
	PID   uint32
	Since time.Time
}

// activity is a session of this user in this database.
type activity struct {
	statement
	Started      time.Time
	Age          time.Duration
	AwaitsClient bool
	// Stuck is a session with locks that waits for its client within a statement, such as COPY. No timeout of Postgres's ends that.
	Stuck bool
	// InTheWay is an old transaction that idles while another waits for it. Those of a dead
	// client that were queued for one lock would otherwise each have it for clientTimeout in turn.
	InTheWay bool
}

const activitySQL = `
	WITH sessions AS (
		SELECT * FROM pg_stat_activity
		WHERE datname = current_database() AND usename = session_user AND backend_type = 'client backend'
	), judged AS (
		SELECT pid, coalesce(state_change, now()) AS since, backend_start, wait_event_type IS NOT DISTINCT FROM 'Client' AS awaits_client,
		       CASE WHEN application_name LIKE 'vigil-%' AND state = 'active' AND wait_event_type = 'Client' AND state_change < now() - interval '1s'
		            THEN backend_xid IS NOT NULL OR pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND granted)
		            ELSE false END AS stuck,
		       CASE WHEN application_name LIKE 'vigil-%' AND state = 'idle in transaction' AND state_change < now() - interval '1s'
		                 AND xact_start < now() - $2::interval
		            THEN pid IN (SELECT unnest(pg_blocking_pids(pid)) FROM sessions WHERE wait_event_type = 'Lock')
		            ELSE false END AS in_the_way
		FROM sessions
	)
	SELECT pid, since, backend_start, now() - since, awaits_client, stuck, in_the_way FROM judged WHERE pid = ANY ($1) OR stuck OR in_the_way`

type activities []activity

// of passes over a later backend that was given the same pid.
func (all activities) of(socket *socket) (activity, bool) {
	backend := socket.backend.Load()
	for _, one := range all {
		if one.PID == backend.pid && !one.Started.After(backend.seenAt) {
			return one, true
		}
	}
	return activity{}, false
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
		w.conn, err = w.connect(ctx)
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

// leftBehind finds the backends that never heard that their sockets were closed. One that has done anything
// since about then may be a pooler's, and serving another client.
func leftBehind(closed []*socket, seen activities, asked time.Time) (orphans []statement) {
	const margin = time.Second
	for _, socket := range closed {
		activity, isThere := seen.of(socket)
		if isThere && activity.Age > asked.Sub(*socket.closedAt.Load())+margin {
			orphans = append(orphans, activity.statement)
		}
	}
	return orphans
}

// deserted finds the sessions, of any Vigil process, that hold locks for a client that has stopped.
func (w *witness) deserted(seen activities) (orphans []statement) {
	const looksToDesert = int(clientTimeout/lookInterval) - 1
	looks := map[statement]int{}
	for _, activity := range seen {
		if activity.Stuck {
			looks[activity.statement] = w.midStatement[activity.statement] + 1
		}
		if activity.InTheWay || looks[activity.statement] >= looksToDesert {
			orphans = append(orphans, activity.statement)
		}
	}
	w.midStatement = looks
	return orphans
}

// end leaves a session that has moved on since it was seen.
func (w *witness) end(ctx context.Context, orphan statement) error {
	const terminate = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid = $1 AND state_change = $2"
	ended, err := w.conn.Exec(ctx, terminate, orphan.PID, orphan.Since)
	if _, wasRefused := errors.AsType[*pgconn.PgError](err); wasRefused {
		slog.Warn("could not end a Postgres session that has lost its client", "pid", orphan.PID, "error", err)
		return nil
	}
	if ended.RowsAffected() > 0 {
		slog.Info("ended a Postgres session that had lost its client", "pid", orphan.PID)
	}
	return err
}
