package lake

import (
	"context"
	"fmt"
	"time"

	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/projection/lake/lakedb"
)

// exportStride bounds the work that is lost when an export is cut short.
const exportStride = time.Hour

// Export stages the scores and pages that have changed since it last ran. They have no events, which would cost
// each set of readings several more. It may be cut short, repeated, or run twice at once.
type Export struct {
	Lake Lake
	DB   *postgres.DB
	// Partitions is each topic's count, if the writer has never run and so has noted none.
	Partitions int
}

// Run says how many rows it staged.
func (x Export) Run(ctx context.Context) (rows int, err error) {
	settled, err := x.settledUntil(ctx)
	if err != nil {
		return 0, err
	}
	s, err := newSorter(ctx, x.Lake, x.DB, incoming, x.Partitions)
	if err != nil {
		return 0, err
	}
	queries := lakedb.New(x.DB)
	for {
		since, err := queries.StagedUntil(ctx)
		if err != nil {
			return s.done.Checked, fmt.Errorf("read how far scores and pages are staged: %w", err)
		}
		if !since.Before(settled) {
			return s.done.Checked, nil
		}
		until := since.Add(min(exportStride, settled.Sub(since)))
		if err := s.sortChangesBetween(ctx, since, until); err != nil {
			return s.done.Checked, err
		}
		if err := queries.AdvanceExport(ctx, until); err != nil {
			return s.done.Checked, fmt.Errorf("note how far scores and pages are staged: %w", err)
		}
	}
}

// settledUntil is a time before which no change is still to be committed.
func (x Export) settledUntil(ctx context.Context) (earliest time.Time, err error) {
	err = x.DB.InTx(ctx, func(tx *postgres.Tx) error {
		for i, table := range []string{"score_changes", "page_updates", "alert_updates"} {
			settled, err := tx.SettledUntil(ctx, table)
			if err != nil {
				return err
			}
			if i == 0 || settled.Before(earliest) {
				earliest = settled
			}
		}
		return nil
	})
	return earliest, err
}

func (s *sorter) sortChangesBetween(ctx context.Context, since, until time.Time) error {
	queries := lakedb.New(s.db)
	s.since, s.until = since, until
	spans, err := queries.ChangedScoreSpans(ctx, lakedb.ChangedScoreSpansParams{Since: since, Until: until})
	if err != nil {
		return fmt.Errorf("list the changed scores: %w", err)
	}
	var moves []lakedb.MovesForLakeRow
	for i, span := range spans {
		if i == 0 || span.EncounterID != spans[i-1].EncounterID {
			moves, err = queries.MovesForLake(ctx, span.EncounterID)
			if err != nil {
				return fmt.Errorf("read the moves of encounter %s: %w", span.EncounterID, err)
			}
		}
		if err := s.sortScores(ctx, span, moves); err != nil {
			return err
		}
	}
	pages, err := queries.ChangedPages(ctx, lakedb.ChangedPagesParams{Since: since, Until: until})
	if err != nil {
		return fmt.Errorf("list the changed pages: %w", err)
	}
	// A page's own times are from before its change was noted.
	s.since = time.Time{}
	if err := s.sortPages(ctx, pages); err != nil {
		return err
	}
	return s.spill(ctx)
}
