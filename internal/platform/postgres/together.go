package postgres

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
)

// Read makes exactly one query for many rows, and does nothing else if that fails.
type Read func(Querier) error

// Together runs reads in order, in one round trip, and passes over those that are nil.
// sqlc can batch only repeats of one query, so each read is called twice: to learn its query, and to take its rows.
func Together(ctx context.Context, db Querier, reads ...Read) error {
	var asked asking
	for _, read := range reads {
		if read != nil {
			_ = read(&asked) // it fails with errOnlyAsked
		}
	}
	if asked.batch.Len() == 0 {
		return nil
	}
	results := db.SendBatch(ctx, &asked.batch)
	for _, read := range reads {
		if read == nil {
			continue
		}
		if err := read(answering{results: results}); err != nil {
			return closeAfter(results, err)
		}
	}
	return results.Close()
}

var errOnlyAsked = errors.New("the query has not been sent yet")

type asking struct {
	Querier
	batch pgx.Batch
}

func (a *asking) Query(_ context.Context, sql string, args ...any) (pgx.Rows, error) {
	a.batch.Queue(sql, args...)
	return nil, errOnlyAsked
}

type answering struct {
	Querier
	results pgx.BatchResults
}

func (a answering) Query(context.Context, string, ...any) (pgx.Rows, error) { return a.results.Query() }
