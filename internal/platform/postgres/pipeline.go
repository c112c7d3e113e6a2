package postgres

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// pipeline is a transaction's connection. Statements that nobody waits for, BEGIN among them, join
// the pgx.Batch of the next one that somebody does: a round trip costs more than most writes.
// A pgx.Tx cannot hold writes back for its next query, or send them with its COMMIT.
type pipeline struct {
	conn    *pgx.Conn
	waiting pgx.Batch
	// gathered are the rows of each Write that have yet to join waiting.
	gathered []gathered
	// failed is the first failure of a waiting statement, and the result of every statement after it.
	// Postgres cannot be left to refuse those: pgx sends none of a batch that it cannot prepare, not even BEGIN.
	failed error
}

// SendBatch leaves the results at the first of the batch's own.
func (p *pipeline) SendBatch(ctx context.Context, batch *pgx.Batch) pgx.BatchResults {
	p.queueGathered(ctx)
	if p.failed != nil {
		return failedResults{p.failed}
	}
	ahead := p.waiting.QueuedQueries
	p.waiting = pgx.Batch{}
	results := p.conn.SendBatch(ctx, &pgx.Batch{QueuedQueries: append(ahead, batch.QueuedQueries...)})
	for range ahead {
		if _, err := results.Exec(); err != nil {
			p.failed = closeAfter(results, err)
			return failedResults{p.failed}
		}
	}
	return results
}

// failedResults are those of a batch that did not run.
type failedResults struct{ err error }

func (f failedResults) Exec() (pgconn.CommandTag, error) { return pgconn.CommandTag{}, f.err }
func (f failedResults) Query() (pgx.Rows, error)         { return nil, f.err }
func (f failedResults) QueryRow() pgx.Row                { return scanFunc(func(...any) error { return f.err }) }
func (f failedResults) Tx() pgx.Tx                       { return nil }
func (f failedResults) Close() error                     { return f.err }

// closeAfter frees the connection, whatever the outcome of reading the results, and returns the first error.
func closeAfter(results pgx.BatchResults, readErr error) error {
	closeErr := results.Close()
	if readErr != nil {
		return readErr
	}
	return closeErr
}

func (p *pipeline) send(ctx context.Context, sql string, args []any) pgx.BatchResults {
	return p.SendBatch(ctx, &pgx.Batch{QueuedQueries: []*pgx.QueuedQuery{{SQL: sql, Arguments: args}}})
}

func (p *pipeline) commit(ctx context.Context) error {
	tag, err := p.Exec(ctx, "COMMIT")
	if err != nil {
		return err
	}
	if tag.String() == "ROLLBACK" {
		return pgx.ErrTxCommitRollback
	}
	return nil
}

// rollback does nothing after a commit.
func (p *pipeline) rollback(ctx context.Context) {
	const idle = 'I'
	if p.conn.PgConn().TxStatus() != idle {
		_, _ = p.conn.Exec(ctx, "ROLLBACK") // if it fails, the pool closes the connection, which does as well
	}
}

func (p *pipeline) Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error) {
	results := p.send(ctx, sql, args)
	tag, err := results.Exec()
	return tag, closeAfter(results, err)
}

func (p *pipeline) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	results := p.send(ctx, sql, args)
	rows, err := results.Query()
	if err != nil {
		return nil, closeAfter(results, err)
	}
	return closingRows{rows, results}, nil
}

type closingRows struct {
	pgx.Rows
	results pgx.BatchResults
}

func (r closingRows) Close() {
	r.Rows.Close()
	_ = r.results.Close() // a failure has closed the connection, so the commit will report it
}

func (p *pipeline) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	return scanFunc(func(into ...any) error {
		results := p.send(ctx, sql, args)
		err := results.QueryRow().Scan(into...)
		return closeAfter(results, err)
	})
}

type scanFunc func(...any) error

func (scan scanFunc) Scan(into ...any) error { return scan(into...) }

func (p *pipeline) CopyFrom(ctx context.Context, table pgx.Identifier, columns []string, rows pgx.CopyFromSource) (int64, error) {
	p.queueGathered(ctx)
	if p.failed != nil {
		return 0, p.failed
	}
	if p.waiting.Len() > 0 {
		if err := p.SendBatch(ctx, &pgx.Batch{}).Close(); err != nil {
			return 0, err
		}
	}
	return p.conn.CopyFrom(ctx, table, columns, rows)
}

// later is the same connection, for writes that wait.
type later struct{ *pipeline }

func (l later) Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error) {
	l.queueGathered(ctx)
	l.waiting.Queue(sql, args...)
	return pgconn.CommandTag{}, nil
}

// CopyFrom makes an INSERT of a few rows, since COPY takes round trips of its own.
func (l later) CopyFrom(ctx context.Context, table pgx.Identifier, columns []string, source pgx.CopyFromSource) (int64, error) {
	const few = 16
	l.queueGathered(ctx)
	var rows [][]any
	for source.Next() {
		row, err := source.Values()
		if err != nil {
			return 0, err
		}
		rows = append(rows, row)
	}
	if err := source.Err(); err != nil {
		return 0, err
	}
	if len(rows) > few {
		return l.pipeline.CopyFrom(ctx, table, columns, pgx.CopyFromRows(rows))
	}
	if len(rows) > 0 {
		l.waiting.Queue(insertSQL(table, columns, len(rows)), slices.Concat(rows...)...)
	}
	return int64(len(rows)), nil
}

// insertSQL has a parameter for each column of each row.
func insertSQL(table pgx.Identifier, columns []string, rows int) string {
	sql := fmt.Appendf(nil, `INSERT INTO %s ("%s") VALUES (`, table.Sanitize(), strings.Join(columns, `", "`))
	for n := range rows * len(columns) {
		switch {
		case n == 0:
		case n%len(columns) == 0:
			sql = append(sql, "), ("...)
		default:
			sql = append(sql, ", "...)
		}
		sql = append(sql, '$')
		sql = strconv.AppendInt(sql, int64(n+1), 10)
	}
	return string(sql) + ")"
}
