package search

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/monitor/bundles"
	"github.com/vigil-health/vigil/internal/platform/retry"
	"github.com/vigil-health/vigil/internal/projection/search/searchdb"
)

const (
	staysPerPage = 100
	// rowsPerPage is more than a set can hold.
	rowsPerPage = 4000
)

// filler copies Postgres into new indices. It reads a page at a time, outside
// any transaction: a long one would keep vacuum off the outbox.
type filler struct {
	Rebuild
	into      generation
	afterPage func(context.Context) error
}

// copyPage copies some of a table's rows, in order of id, and says which.
type copyPage func(ctx context.Context, after uuid.UUID) ([]uuid.UUID, error)

func (f filler) fill(ctx context.Context) error {
	total, err := searchdb.New(f.DB).CountRowsToIndex(ctx)
	if err != nil {
		return fmt.Errorf("count the rows to index: %w", err)
	}
	var done int64
	for _, next := range []copyPage{f.stays, f.alerts, f.bundles} {
		after := uuid.Nil
		for {
			ids, err := next(ctx, after)
			if err != nil {
				return err
			}
			done += int64(len(ids))
			f.Progress(done, total)
			if len(ids) == 0 {
				break
			}
			after = ids[len(ids)-1]
		}
	}
	return nil
}

// write waits out a short overload or restart, so that one does not cost hours of work.
func (f filler) write(ctx context.Context, changes Changes) error {
	const timeout = 2 * time.Minute
	_, err := backoff.Retry(ctx, func() (nothing, error) {
		err := f.Server.write(ctx, f.into, changes)
		if err != nil && !errors.Is(err, ErrUnavailable) {
			return nothing{}, backoff.Permanent(err)
		}
		return nothing{}, err
	}, backoff.WithBackOff(retry.NewBackoff()), backoff.WithMaxElapsedTime(timeout))
	if err != nil {
		return err
	}
	return f.afterPage(ctx)
}

func (f filler) stays(ctx context.Context, after uuid.UUID) ([]uuid.UUID, error) {
	rows, err := searchdb.New(f.DB).StaysToIndex(ctx, searchdb.StaysToIndexParams{After: after, RowLimit: staysPerPage})
	if err != nil {
		return nil, fmt.Errorf("read stays to index: %w", err)
	}
	if len(rows) == 0 {
		return nil, nil
	}
	var ids, patients []uuid.UUID
	var spans []Span
	for _, row := range rows {
		ids = append(ids, row.ID)
		patients = append(patients, row.PatientID)
		spans = append(spans, Span{row.ID, clinical.Beginning, time.Now().AddDate(1, 0, 0)})
	}
	people, err := OfPatients(ctx, f.DB, patients)
	if err != nil {
		return nil, err
	}
	scores, err := OfComaScores(ctx, f.DB, spans)
	if err != nil {
		return nil, err
	}
	if err := f.write(ctx, Changes{Documents: append(people, scores...)}); err != nil {
		return nil, err
	}
	return ids, f.readings(ctx, ids[0], ids[len(ids)-1])
}

// readings copies those of a range of stays, both ends included.
func (f filler) readings(ctx context.Context, first, last uuid.UUID) error {
	after := setKey{encounterID: first}
	for {
		rows, err := searchdb.New(f.DB).ReadingsToIndex(ctx, searchdb.ReadingsToIndexParams{
			AfterEncounter: after.encounterID, AfterSeq: after.seq, LastEncounter: last, RowLimit: rowsPerPage,
		})
		if err != nil {
			return fmt.Errorf("read readings to index: %w", err)
		}
		var page setList
		for _, row := range rows {
			page.add(row.Observation, row.Ward)
		}
		if len(rows) < rowsPerPage {
			return f.write(ctx, Changes{Sets: page.sets})
		}
		// The limit may have cut the last set, so the next page starts with it.
		whole := len(page.sets) - 1
		if err := f.write(ctx, Changes{Sets: page.sets[:whole]}); err != nil {
			return err
		}
		after = page.keys[whole-1]
	}
}

func (f filler) alerts(ctx context.Context, after uuid.UUID) ([]uuid.UUID, error) {
	rows, err := searchdb.New(f.DB).AlertsToIndex(ctx, searchdb.AlertsToIndexParams{After: after, RowLimit: rowsPerPage})
	if err != nil {
		return nil, fmt.Errorf("read alerts to index: %w", err)
	}
	var ids []uuid.UUID
	var views []events.Alert
	for _, row := range rows {
		ids = append(ids, row.ID)
		views = append(views, alerts.View(row))
	}
	documents, err := OfAlerts(ctx, f.DB, views)
	if err != nil {
		return nil, err
	}
	return ids, f.write(ctx, Changes{Documents: documents})
}

func (f filler) bundles(ctx context.Context, after uuid.UUID) ([]uuid.UUID, error) {
	rows, err := searchdb.New(f.DB).BundlesToIndex(ctx, searchdb.BundlesToIndexParams{After: after, RowLimit: rowsPerPage})
	if err != nil {
		return nil, fmt.Errorf("read bundles to index: %w", err)
	}
	all, err := bundles.FromRows(rows...)
	if err != nil {
		return nil, err
	}
	var ids []uuid.UUID
	var documents []Versioned
	for _, bundle := range all {
		ids = append(ids, bundle.ID)
		documents = append(documents, OfBundle(bundle))
	}
	return ids, f.write(ctx, Changes{Documents: documents})
}
