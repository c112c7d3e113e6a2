package board

import (
	"context"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

const heldResultsShown = 20

// HeldResults are the newest of a stay's results that could not be read, the critical ones first.
type HeldResults struct {
	Rows []models.HeldResult
	More bool
}

// LoadHeldResults gives what the template "held" shows.
func LoadHeldResults(ctx context.Context, db postgres.Querier, stay uuid.UUID) (HeldResults, error) {
	newest, err := intakedb.New(db).ListHeldResults(ctx, intakedb.ListHeldResultsParams{EncounterID: stay, Before: uuid.Max, RowLimit: heldResultsShown + 1})
	if err != nil || len(newest) == 0 {
		return HeldResults{}, err
	}
	// A monitor's stream of unknown codes must not push a critical result out of sight.
	critical, err := intakedb.New(db).CriticalHeldResults(ctx, intakedb.CriticalHeldResultsParams{EncounterID: stay, RowLimit: heldResultsShown})
	if err != nil {
		return HeldResults{}, fmt.Errorf("read the held results of encounter %s: %w", stay, err)
	}
	held := HeldResults{Rows: critical, More: len(newest) > heldResultsShown}
	for _, row := range newest[:min(len(newest), heldResultsShown)] {
		if !slices.ContainsFunc(critical, func(shown models.HeldResult) bool { return shown.ID == row.ID }) {
			held.Rows = append(held.Rows, row)
		}
	}
	return held, nil
}
