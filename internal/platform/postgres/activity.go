package postgres

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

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
