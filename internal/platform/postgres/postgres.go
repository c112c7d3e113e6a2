// Package postgres is the way to Postgres: pools, migrations, and transactions
// that carry their audit entries and outbox events with them.
package postgres

//go:generate bash generate.sh

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"
	pgxuuid "github.com/vgarvardt/pgx-google-uuid/v5"
)

// OutboxChannel is where the relay listens for word of new events.
const OutboxChannel = "vigil_outbox"

// Querier is where a capability's queries run: a DB, a Tx or a Tx's Later.
type Querier interface {
	Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error)
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
	CopyFrom(ctx context.Context, table pgx.Identifier, columns []string, rows pgx.CopyFromSource) (int64, error)
	SendBatch(ctx context.Context, batch *pgx.Batch) pgx.BatchResults
}

// DB is one budget of connections. Its queries run outside any transaction.
type DB struct {
	*pgxpool.Pool

	server *server
	// leave ends the pool's part in the watch on its server.
	leave func()

	// published and hurried each hold a wake-up of the relay that is due.
	published, hurried chan struct{}
	stop               context.CancelFunc
	stopped            chan struct{}

	locks lockWaits
}

// Tuning is a setting of Postgres for a pool's connections.
type Tuning struct{ name, value string }

// Set is the tuning that gives a setting a value.
func Set(name, value string) Tuning { return Tuning{name, value} }

// ByKey suits a pool whose every query finds its rows by key. Each is planned once, and a plan made while a table was small stays an index probe.
var ByKey = []Tuning{{"plan_cache_mode", "force_generic_plan"}, {"enable_seqscan", "off"}}

// Open makes a pool of at most size connections, which Postgres shows under
// the name. It connects when first used, so Vigil can start before its database.
// No call waits more than seconds on a connection that has gone silent, whatever its context.
func Open(url, name string, size int32, tunings ...Tuning) (*DB, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, fmt.Errorf("read the Postgres URL: %w", err)
	}
	config.MaxConns = size
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = usualConnectTimeout
	}
	server := useServer(url, config.ConnConfig)
	config.ConnConfig.RuntimeParams["application_name"] = "vigil-" + name
	config.BeforeConnect = func(_ context.Context, config *pgx.ConnConfig) error {
		server.configure(config, tunings)
		return nil
	}
	config.AfterConnect = func(_ context.Context, conn *pgx.Conn) error {
		inUTC := &pgtype.TimestamptzCodec{ScanLocation: time.UTC}
		conn.TypeMap().RegisterType(&pgtype.Type{Name: "timestamptz", OID: pgtype.TimestamptzOID, Codec: inUTC})
		pgxuuid.Register(conn.TypeMap()) // or every id would travel by way of its text
		return nil
	}
	ctx, stop := context.WithCancel(context.Background())
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		stop()
		server.leave(nil)
		return nil, fmt.Errorf("open Postgres: %w", err)
	}
	server.addPool(pool)
	database := &DB{
		Pool: pool, server: server, leave: sync.OnceFunc(func() { server.leave(pool) }),
		published: make(chan struct{}, 1), hurried: make(chan struct{}, 1), stop: stop, stopped: make(chan struct{}),
	}
	go database.wakeRelay(ctx)
	return database, nil
}

// Close waits for the connections in use and closes them all.
func (d *DB) Close() {
	d.stop()
	<-d.stopped
	d.Pool.Close()
	d.leave()
}

// Ping fails unless Postgres answers and takes writes.
func (d *DB) Ping(ctx context.Context) error {
	conn, err := d.Acquire(ctx)
	if err == nil {
		_, err = identify(ctx, conn.Conn().PgConn())
		conn.Release()
	}
	if errors.Is(err, errReadOnly) {
		d.Reset() // the address may lead to a primary by now
	}
	return err
}

// Now is the time at the precision that Postgres keeps, so that it reads back equal.
func Now() time.Time { return time.Now().UTC().Truncate(time.Microsecond) }

// IsNoRows reports whether a query for one row found none.
func IsNoRows(err error) bool { return errors.Is(err, pgx.ErrNoRows) }

// IsOutage reports whether an error came from the state of a server or the
// network, and says nothing about the work that was attempted.
func IsOutage(err error) bool {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		// Connection, rollback, resources, operator intervention, system error; read-only after a failover; idle timeout.
		for _, class := range []string{"08", "40", "53", "57", "58", "25006", "25P03"} {
			if strings.HasPrefix(refusal.Code, class) {
				return true
			}
		}
	}
	_, connecting := errors.AsType[*pgconn.ConnectError](err)
	_, network := errors.AsType[*net.OpError](err)
	closed := errors.Is(err, pgconn.ErrConnClosed) || errors.Is(err, io.ErrUnexpectedEOF)
	return connecting || network || closed || pgconn.Timeout(err) || errors.Is(err, errReadOnly)
}

// IsMisconfigured reports whether Postgres answered, and refused the user, password or database name, or lies behind a pooler that shares sessions.
func IsMisconfigured(err error) bool {
	if errors.Is(err, errSharedSessions) {
		return true
	}
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && (strings.HasPrefix(refusal.Code, "28") || refusal.Code == "3D000")
}

// Batch is the result of one of sqlc's batched statements.
type Batch interface{ Exec(func(int, error)) }

// Finish runs a batch and returns its first error.
func Finish(batch Batch) (first error) {
	batch.Exec(func(_ int, err error) {
		if first == nil {
			first = err
		}
	})
	return first
}
