package board

import (
	"context"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/store/db"
)

const heldResultsShown = 20

// HeldResults are the newest of a stay's results that could not be read, the critical ones first.
type HeldResults struct {
	Rows []db.HeldResult
	More bool
}

// LoadHeldResults gives what the template "held" shows.
func LoadHeldResults(ctx context.Context, queries *db.Queries, stay uuid.UUID) (HeldResults, error) {
	newest, err := queries.ListHeldResults(ctx, db.ListHeldResultsParams{EncounterID: stay, Before: uuid.Max, RowLimit: heldResultsShown + 1})
	if err != nil || len(newest) == 0 {
		return HeldResults{}, err
	}
	// A monitor's stream of unknown codes must not push a critical result out of sight.
	critical, err := queries.CriticalHeldResults(ctx, db.CriticalHeldResultsParams{EncounterID: stay, RowLimit: heldResultsShown})
	if err != nil {
		return HeldResults{}, fmt.Errorf("read the held results of encounter %s: %w", stay, err)
	}
	held := HeldResults{Rows: critical, More: len(newest) > heldResultsShown}
	for _, row := range newest[:min(len(newest), heldResultsShown)] {
		if !slices.ContainsFunc(critical, func(shown db.HeldResult) bool { return shown.ID == row.ID }) {
			held.Rows = append(held.Rows, row)
		}
	}
	return held, nil
}
