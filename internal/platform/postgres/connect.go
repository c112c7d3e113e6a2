package postgres

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
)

// clientTimeout is how long Postgres keeps the locks of a client that says nothing.
// So no transaction may wait for anything but Postgres.
const clientTimeout = 5 * time.Second

var usualTunings = []Tuning{
	{"idle_in_transaction_session_timeout", clientTimeout.String()},
	// Every query is a handful of index probes; compiling one takes longer than running it.
	{"jit", "off"},
	// The idle sessions of a machine that has vanished would take up max_connections for two hours.
	{"tcp_keepalives_idle", "10"},
	{"tcp_keepalives_interval", "2"},
	{"tcp_keepalives_count", "5"},
}

const readOnlyTransaction = "25006"

var errReadOnly = errors.New("this Postgres is read-only: a standby, or default_transaction_read_only is on")

// backend is the process that serves a connection.
type backend struct {
	pid uint32
	// seenAt is by the server's clock.
	seenAt time.Time
}

// configure puts a connection that is about to be made under the watch.
func (s *server) configure(config *pgx.ConnConfig, tunings []Tuning) {
	s.begin()
	config.ConnectTimeout = s.connectTimeout()
	hosts := hostsOf(config)
	primary := s.primary.Load()
	setHosts(config, slices.Concat(only(hosts, primary), without(hosts, primary))...)

	var ready atomic.Pointer[socket]
	dial := config.DialFunc
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		if s.silent.Load() {
			return nil, errSilent
		}
		if own := ready.Load(); own != nil {
			return dialToCancel(ctx, dial, own, network, address)
		}
		return dialSocket(dial)(ctx, network, address)
	}
	config.BuildFrontend = func(reader io.Reader, writer io.Writer) *pgproto3.Frontend {
		watched := stream{socket: socketOf(writer), reader: reader, writer: writer}
		s.track(watched.socket)
		return pgproto3.NewFrontend(watched, watched)
	}
	config.ValidateConnect = func(ctx context.Context, conn *pgconn.PgConn) error {
		err := s.setUp(ctx, conn, tunings)
		if err == nil {
			ready.Store(socketOf(conn.Conn()))
		}
		return err
	}
	staysOpen := config.OnPgError
	config.OnPgError = func(conn *pgconn.PgConn, refusal *pgconn.PgError) bool {
		if refusal.Code == readOnlyTransaction {
			s.renewPools() // the address may lead to a primary by now
		}
		return staysOpen(conn, refusal)
	}
}

func dialSocket(dial pgconn.DialFunc) pgconn.DialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &socket{Conn: conn}, nil
	}
}

// dialToCancel carries pgx's request that the server stop a statement. If that fails, the witness ends the backend.
func dialToCancel(ctx context.Context, dial pgconn.DialFunc, own *socket, network, address string) (net.Conn, error) {
	if failure := own.failure.Load(); failure != nil {
		return nil, failure
	}
	deadline := time.Now().Add(partingGrace)
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	conn, err := dial(ctx, network, address)
	if err != nil {
		return nil, err
	}
	_ = conn.SetDeadline(deadline) // it fails only on a closed connection
	return conn, nil
}

// setUp refuses a connection that Vigil cannot work on, so that the URL's next host is tried.
func (s *server) setUp(ctx context.Context, conn *pgconn.PgConn, tunings []Tuning) error {
	found, err := s.awaitBackend(ctx, conn)
	if err != nil {
		return err
	}
	// A pooler gives its clients pids of its own making.
	if found.pid != conn.PID() {
		if err := s.checkPooler(ctx, conn, found); err != nil {
			return err
		}
	}
	if err := tune(ctx, conn, slices.Concat(usualTunings, tunings)); err != nil {
		return err
	}
	socketOf(conn.Conn()).backend.Store(&found)
	return nil
}

// identify fails on a read-only server. Like tune, it prepares nothing, since it may run before a pooler's mode is known.
func identify(ctx context.Context, conn *pgconn.PgConn) (backend, error) {
	const query = "SELECT pg_backend_pid(), (extract(epoch FROM now()) * 1e6)::bigint, current_setting('transaction_read_only')"
	result := conn.ExecParams(ctx, query, nil, nil, nil, nil).Read()
	if result.Err != nil {
		return backend{}, result.Err
	}
	row := result.Rows[0]
	if string(row[2]) == "on" {
		return backend{}, errReadOnly
	}
	pid, err := strconv.ParseUint(string(row[0]), 10, 32)
	if err != nil {
		return backend{}, err
	}
	micros, err := strconv.ParseInt(string(row[1]), 10, 64)
	if err != nil {
		return backend{}, err
	}
	return backend{pid: uint32(pid), seenAt: time.UnixMicro(micros)}, nil
}

// tune applies settings in order. They are not sent when connecting, where PgBouncer refuses them.
func tune(ctx context.Context, conn *pgconn.PgConn, tunings []Tuning) error {
	var calls []string
	var values [][]byte
	for _, tuning := range tunings {
		calls = append(calls, fmt.Sprintf("set_config($%d, $%d, false)", len(values)+1, len(values)+2))
		values = append(values, []byte(tuning.name), []byte(tuning.value))
	}
	err := conn.ExecParams(ctx, "SELECT "+strings.Join(calls, ", "), values, nil, nil, nil).Read().Err
	if err != nil {
		return fmt.Errorf("apply Vigil's settings: %w", err)
	}
	return nil
}
