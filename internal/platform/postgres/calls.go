package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// pgxpool has no hook for trying a connection again, so these methods stand in front of its own.

// Acquire takes a connection, making room for it if Postgres is full.
func (d *DB) Acquire(ctx context.Context) (*pgxpool.Conn, error) {
	return withRoom(ctx, d.server, func() (*pgxpool.Conn, error) { return d.Pool.Acquire(ctx) })
}

// Begin starts a transaction that has no audit entries or events.
func (d *DB) Begin(ctx context.Context) (pgx.Tx, error) {
	return withRoom(ctx, d.server, func() (pgx.Tx, error) { return d.Pool.Begin(ctx) })
}

// Exec runs a statement.
func (d *DB) Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error) {
	return withRoom(ctx, d.server, func() (pgconn.CommandTag, error) { return d.Pool.Exec(ctx, sql, args...) })
}

// Query runs a query, whose rows must be closed.
func (d *DB) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	return withRoom(ctx, d.server, func() (pgx.Rows, error) { return d.Pool.Query(ctx, sql, args...) })
}

// CopyFrom copies rows into a table.
func (d *DB) CopyFrom(ctx context.Context, table pgx.Identifier, columns []string, rows pgx.CopyFromSource) (int64, error) {
	return withRoom(ctx, d.server, func() (int64, error) { return d.Pool.CopyFrom(ctx, table, columns, rows) })
}

// QueryRow runs a query for one row, which must be scanned.
func (d *DB) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	conn, err := d.Acquire(ctx)
	if err != nil {
		return failedRow{err}
	}
	return heldRow{conn.QueryRow(ctx, sql, args...), conn}
}

// SendBatch sends a batch, whose results must be closed. It may leave no transaction open: InTx is for that.
func (d *DB) SendBatch(ctx context.Context, batch *pgx.Batch) pgx.BatchResults {
	conn, err := d.Acquire(ctx)
	if err != nil {
		return pgx.FailedBatchResults(batch, err)
	}
	return heldBatch{conn.SendBatch(ctx, batch), conn}
}

type heldRow struct {
	row  pgx.Row
	conn *pgxpool.Conn
}

func (h heldRow) Scan(into ...any) error {
	defer h.conn.Release()
	return h.row.Scan(into...)
}

type heldBatch struct {
	pgx.BatchResults

	conn *pgxpool.Conn
}

func (h heldBatch) Close() error {
	defer h.conn.Release()
	return h.BatchResults.Close()
}

// failedRow is the row of a call that had no connection.
type failedRow struct{ err error }

func (f failedRow) Scan(...any) error { return f.err }
