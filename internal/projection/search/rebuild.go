package search

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/sepsis"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/platform/postgres/postgresdb"
	"github.com/vigil-health/vigil/internal/platform/retry"
	"github.com/vigil-health/vigil/internal/projection/search/searchdb"
)

// Rebuild fills new indices from Postgres, and then puts them in place of the old ones in one step.
// Meanwhile searches use the old ones, and Write goes to both.
type Rebuild struct {
	Server *Server
	DB     *postgres.DB
	// Progress is told how many rows have been read, and how many there were at the start.
	Progress func(done, total int64)
}

// Run leaves the old indices as they are if it fails.
func (r Rebuild) Run(ctx context.Context) (err error) {
	unlock, err := r.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	// A rebuild that was killed has left its indices behind.
	if err := r.Server.dropNext(ctx); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			_ = r.Server.dropNext(context.WithoutCancel(ctx)) // or else the next rebuild will
		}
	}()
	generation := time.Now().UnixMilli()
	for _, kind := range Kinds {
		if err := r.Server.create(ctx, fmt.Sprintf("%s-%d", r.Server.alias(kind), generation), r.Server.nextAlias(kind)); err != nil {
			return err
		}
	}
	filled, err := r.Server.prepared(ctx)
	if err != nil {
		return err
	}
	if err := r.fill(ctx); err != nil {
		return err
	}
	if err := r.DB.InTx(ctx, func(tx *postgres.Tx) error {
		tx.Audit(ctx, postgres.Entry{By: auth.Vigil, Action: "search.reindex"})
		return nil
	}); err != nil {
		return err
	}
	return r.Server.promote(ctx, filled)
}

func (r Rebuild) lock(ctx context.Context) (unlock func(), err error) {
	const rebuildLockClass = 13
	pooled, err := r.DB.Acquire(ctx)
	if err != nil {
		return nil, fmt.Errorf("reach Postgres: %w", err)
	}
	conn := pooled.Hijack()
	unlock = func() { _ = conn.Close(context.WithoutCancel(ctx)) } // the lock ends with the connection
	won, err := postgresdb.New(conn).TrySessionLock(ctx, postgresdb.TrySessionLockParams{Class: rebuildLockClass})
	if err != nil {
		unlock()
		return nil, fmt.Errorf("take the reindex lock: %w", err)
	}
	if !won {
		unlock()
		return nil, errors.New("another reindex is running")
	}
	return unlock, nil
}

// page is some of a table's rows, in order of id, and their documents.
type page struct {
	rows      int
	last      uuid.UUID
	documents []Versioned
}

func pageOf[Row any](rows []Row, document func(Row) Versioned) page {
	p := page{rows: len(rows)}
	for _, row := range rows {
		p.documents = append(p.documents, document(row))
		p.last = p.documents[len(p.documents)-1].ID
	}
	return p
}

// fill reads a page at a time, outside any transaction: a long one would keep vacuum off the outbox.
func (r Rebuild) fill(ctx context.Context) error {
	total, err := searchdb.New(r.DB).CountRowsToIndex(ctx)
	if err != nil {
		return fmt.Errorf("count the rows to index: %w", err)
	}
	var done int64
	for _, read := range []func(context.Context, uuid.UUID) (page, error){r.stays, r.alerts, r.bundles, r.readings} {
		after := uuid.Nil
		for {
			p, err := read(ctx, after)
			if err != nil {
				return fmt.Errorf("read from Postgres: %w", err)
			}
			if err := r.write(ctx, p.documents); err != nil {
				return err
			}
			done += int64(p.rows)
			r.Progress(done, total)
			if p.rows == 0 {
				break
			}
			after = p.last
		}
	}
	return nil
}

// write waits out a short overload or restart, so that one does not cost hours of work.
func (r Rebuild) write(ctx context.Context, documents []Versioned) error {
	const timeout = 2 * time.Minute
	nextOnly := func(kind Kind) []string { return []string{r.Server.nextAlias(kind)} }
	_, err := backoff.Retry(ctx, func() (nothing, error) {
		err := r.Server.bulk(ctx, documents, nextOnly)
		if err != nil && !errors.Is(err, ErrUnavailable) {
			return nothing{}, backoff.Permanent(err)
		}
		return nothing{}, err
	}, backoff.WithBackOff(retry.NewBackoff()), backoff.WithMaxElapsedTime(timeout))
	return err
}

func (r Rebuild) stays(ctx context.Context, after uuid.UUID) (page, error) {
	const staysPerPage = 200
	rows, err := searchdb.New(r.DB).StaysToIndex(ctx, searchdb.StaysToIndexParams{After: after, RowLimit: staysPerPage})
	if err != nil || len(rows) == 0 {
		return page{}, err
	}
	var patients []uuid.UUID
	var spans []Span
	for _, row := range rows {
		patients = append(patients, row.PatientID)
		spans = append(spans, Span{row.ID, clinical.Beginning, time.Now().AddDate(1, 0, 0)})
	}
	people, err := OfPatients(ctx, r.DB, patients)
	if err != nil {
		return page{}, err
	}
	scores, err := OfComaScores(ctx, r.DB, spans)
	if err != nil {
		return page{}, err
	}
	return page{rows: len(rows), last: rows[len(rows)-1].ID, documents: append(people, scores...)}, nil
}

func (r Rebuild) alerts(ctx context.Context, after uuid.UUID) (page, error) {
	rows, err := searchdb.New(r.DB).AlertsToIndex(ctx, searchdb.AlertsToIndexParams{After: after, RowLimit: bulkSize})
	if err != nil || len(rows) == 0 {
		return page{}, err
	}
	views := make([]events.Alert, len(rows))
	for i, row := range rows {
		views[i] = alerts.View(row)
	}
	documents, err := OfAlerts(ctx, r.DB, views)
	return page{rows: len(rows), last: rows[len(rows)-1].ID, documents: documents}, err
}

func (r Rebuild) bundles(ctx context.Context, after uuid.UUID) (page, error) {
	rows, err := searchdb.New(r.DB).BundlesToIndex(ctx, searchdb.BundlesToIndexParams{After: after, RowLimit: bulkSize})
	if err != nil {
		return page{}, err
	}
	return pageOf(rows, func(row models.SepsisBundle) Versioned { return OfBundle(sepsis.Bundle(row)) }), nil
}

func (r Rebuild) readings(ctx context.Context, after uuid.UUID) (page, error) {
	rows, err := searchdb.New(r.DB).ReadingsToIndex(ctx, searchdb.ReadingsToIndexParams{After: after, RowLimit: bulkSize})
	if err != nil {
		return page{}, err
	}
	return pageOf(rows, func(row searchdb.ReadingsToIndexRow) Versioned {
		return ofReading(chart.Observation(row.Observation), row.Observation.EncounterID, row.Ward, row.Version)
	}), nil
}
