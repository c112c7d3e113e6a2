package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// pipeline is a transaction's connection. Statements that nobody waits for, BEGIN and COMMIT
// among them, travel in order with the next one that somebody does: a round trip costs more than most writes.
type pipeline struct {
	conn    *pgx.Conn
	waiting pgx.Batch
}

// SendBatch leaves the results at the first of the batch's own. The failure of a statement ahead of it is the result of every one after.
func (p *pipeline) SendBatch(ctx context.Context, batch *pgx.Batch) pgx.BatchResults {
	ahead := p.waiting.QueuedQueries
	p.waiting = pgx.Batch{}
	results := p.conn.SendBatch(ctx, &pgx.Batch{QueuedQueries: append(ahead, batch.QueuedQueries...)})
	for range ahead {
		_, _ = results.Exec()
	}
	return results
}

func (p *pipeline) send(ctx context.Context, sql string, args []any) pgx.BatchResults {
	return p.SendBatch(ctx, &pgx.Batch{QueuedQueries: []*pgx.QueuedQuery{{SQL: sql, Arguments: args}}})
}

func (p *pipeline) commit(ctx context.Context) error {
	tag, err := p.Exec(ctx, "COMMIT")
	if err == nil && tag.String() == "ROLLBACK" {
		return pgx.ErrTxCommitRollback
	}
	return err
}

func (p *pipeline) Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error) {
	results := p.send(ctx, sql, args)
	tag, err := results.Exec()
	return tag, cmp.Or(err, results.Close())
}

func (p *pipeline) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	results := p.send(ctx, sql, args)
	rows, err := results.Query()
	if err != nil {
		return nil, cmp.Or(err, results.Close())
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
		return cmp.Or(results.QueryRow().Scan(into...), results.Close())
	})
}

type scanFunc func(...any) error

func (scan scanFunc) Scan(into ...any) error { return scan(into...) }

func (p *pipeline) CopyFrom(ctx context.Context, table pgx.Identifier, columns []string, rows pgx.CopyFromSource) (int64, error) {
	if p.waiting.Len() > 0 {
		if err := p.SendBatch(ctx, &pgx.Batch{}).Close(); err != nil {
			return 0, err
		}
	}
	return p.conn.CopyFrom(ctx, table, columns, rows)
}

// later is the same connection, for writes that wait.
type later struct{ *pipeline }

func (l later) Exec(_ context.Context, sql string, args ...any) (pgconn.CommandTag, error) {
	l.waiting.Queue(sql, args...)
	return pgconn.CommandTag{}, nil
}

// CopyFrom makes an INSERT of a few rows, since COPY takes round trips of its own.
func (l later) CopyFrom(ctx context.Context, table pgx.Identifier, columns []string, source pgx.CopyFromSource) (int64, error) {
	const few = 16
	var rows [][]any
	for source.Next() {
		row, err := source.Values()
		if rows = append(rows, row); err != nil {
			return 0, err
		}
	}
	if len(rows) > few {
		return l.pipeline.CopyFrom(ctx, table, columns, pgx.CopyFromRows(rows))
	}
	if len(rows) > 0 {
		l.waiting.Queue(insertion(table, columns, len(rows)), slices.Concat(rows...)...)
	}
	return int64(len(rows)), nil
}

func insertion(table pgx.Identifier, columns []string, rows int) string {
	sql := fmt.Appendf(nil, `INSERT INTO %s ("%s") VALUES (`, table.Sanitize(), strings.Join(columns, `", "`))
	for n := range rows * len(columns) {
		if n > 0 && n%len(columns) == 0 {
			sql = append(sql, "), ("...)
		} else if n > 0 {
			sql = append(sql, ", "...)
		}
		sql = strconv.AppendInt(append(sql, '$'), int64(n+1), 10)
	}
	return string(sql) + ")"
}
