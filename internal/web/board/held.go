package board

import (
	"context"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

const heldResultsShown = 20

// heldResults are the newest of a stay's results that could not be read, the critical ones first.
type heldResults struct {
	Rows []models.HeldResult
	More bool
}

func (b *Board) loadHeldResults(ctx context.Context, stay uuid.UUID) (heldResults, error) {
	queries := intakedb.New(b.DB)
	newest, err := queries.ListHeldResults(ctx, intakedb.ListHeldResultsParams{EncounterID: stay, Before: uuid.Max, RowLimit: heldResultsShown + 1})
	if err != nil {
		return heldResults{}, fmt.Errorf("read the held results of encounter %s: %w", stay, err)
	}
	if len(newest) == 0 {
		return heldResults{}, nil
	}
	// A monitor's stream of unknown codes must not push a critical result out of sight.
	critical, err := queries.CriticalHeldResults(ctx, intakedb.CriticalHeldResultsParams{EncounterID: stay, RowLimit: heldResultsShown})
	if err != nil {
		return heldResults{}, fmt.Errorf("read the held results of encounter %s: %w", stay, err)
	}
	held := heldResults{Rows: critical, More: len(newest) > heldResultsShown}
	for _, row := range newest[:min(len(newest), heldResultsShown)] {
		if !slices.ContainsFunc(critical, func(shown models.HeldResult) bool { return shown.ID == row.ID }) {
			held.Rows = append(held.Rows, row)
		}
	}
	return held, nil
}
