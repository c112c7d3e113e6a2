package scoring

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/monitor/scoring/scoringdb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/policy"
)

// PrimaryAsOf is the policy's score for a stay's ward, and for the patient as they were at its last reading or change of settings.
func PrimaryAsOf(hospital *policy.Policy, encounter models.Encounter, birthDate *time.Time, settings clinical.DatedSettings) *clinical.ScoreTable {
	at := settings.From
	if encounter.LastReadingAt != nil && encounter.LastReadingAt.After(at) {
		at = *encounter.LastReadingAt
	}
	patient := clinical.Patient{BirthDate: birthDate, Settings: []clinical.DatedSettings{settings}}
	return hospital.For(encounter.Ward).Rules.Table(patient.SituationAt(at))
}

// KeepLastPrimaries puts back the primary score that a stay last had, where a new policy has named another that it has yet to be given.
// A policy rescores nothing, and the ward must not be without scores until the next round.
func KeepLastPrimaries(ctx context.Context, db postgres.Querier, hospital *policy.Policy, primaries map[uuid.UUID]*clinical.ScoreTable) error {
	catalogue := hospital.Catalogue()
	if !catalogue.HasOwnTables() {
		return nil
	}
	query := scoringdb.NewestScoreTimesParams{EncounterIds: slices.Collect(maps.Keys(primaries))}
	for _, table := range catalogue.Tables() {
		if !hospital.Rules.IsBeside(table.Name) {
			query.Names = append(query.Names, string(table.Name))
		}
	}
	rows, err := scoringdb.New(db).NewestScoreTimes(ctx, query)
	if err != nil {
		return fmt.Errorf("read which scores the stays last had: %w", err)
	}
	newest := map[uuid.UUID]scoringdb.NewestScoreTimesRow{}
	for _, row := range rows {
		table, wanted, other := catalogue.Table(row.Name), primaries[row.EncounterID], newest[row.EncounterID]
		// Of one time, a national score beats one that was kept beside it and has since left the policy.
		isPreferred := row.Name == wanted.Name || !table.Own && other.Name != wanted.Name
		if table.For == wanted.For && (row.At.After(other.At) || row.At.Equal(other.At) && isPreferred) {
			newest[row.EncounterID] = row
		}
	}
	for id, row := range newest {
		if row.Name != primaries[id].Name {
			primaries[id] = catalogue.Table(row.Name)
		}
	}
	return nil
}
