package scoring

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/monitor/scoring/scoringdb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/policy"
)

// Current is a stay's latest score, with the reasons not to rely on it.
type Current struct {
	clinical.Score
	Stale  bool `json:"stale" doc:"The readings behind it are too old to count now."`
	Behind bool `json:"behind" doc:"Possibly out of date: its scorer lags, or has parked one of the stay's events."`
}

// Scores are one stay's latest.
type Scores struct {
	// Primary names the early warning score that applies to the patient.
	Primary clinical.ScoreName
	// ByName has no entry for a score that was never given.
	ByName map[clinical.ScoreName]*Current
	// Behind is true if any scorer is, including one that has given no score yet.
	Behind bool
	// Parked counts the stay's open cases, in any group.
	Parked int
}

// Latest reads the scores of any number of stays in a fixed number of queries.
func Latest(ctx context.Context, db postgres.Querier, hospital *policy.Policy, encounters []models.Encounter, now time.Time) (map[uuid.UUID]*Scores, error) {
	var query scoringdb.LatestScoresParams
	byID := map[uuid.UUID]models.Encounter{}
	for _, encounter := range encounters {
		query.EncounterIds = append(query.EncounterIds, encounter.ID)
		byID[encounter.ID] = encounter
	}
	scorers := rules.Scorers(&hospital.Rules)
	for _, scorer := range scorers {
		for _, name := range scorer.Scores {
			query.Names = append(query.Names, string(name))
		}
	}
	progress, err := ReadProgress(ctx, db, query.EncounterIds...)
	if err != nil {
		return nil, err
	}
	rows, err := scoringdb.New(db).LatestScores(ctx, query)
	if err != nil {
		return nil, fmt.Errorf("read the latest scores: %w", err)
	}
	patients, err := scoringdb.New(db).CurrentSituations(ctx, query.EncounterIds)
	if err != nil {
		return nil, fmt.Errorf("read the patients' ages and settings: %w", err)
	}

	primaries := map[uuid.UUID]*clinical.ScoreTable{}
	for _, row := range patients {
		settings := clinical.DatedSettings{From: row.EffectiveAt, Settings: row.Settings}
		primaries[row.EncounterID] = PrimaryAsOf(hospital, byID[row.EncounterID], row.BirthDate, settings)
	}
	if err := KeepLastPrimaries(ctx, db, hospital, primaries); err != nil {
		return nil, err
	}

	all := map[uuid.UUID]*Scores{}
	for id, primary := range primaries {
		all[id] = &Scores{
			Primary: primary.Name,
			ByName:  map[clinical.ScoreName]*Current{},
			Behind:  progress.Behind(byID[id], scorers...),
			Parked:  progress.Parked(id),
		}
	}
	for _, row := range rows {
		score, err := chart.Score(row)
		if err != nil {
			return nil, err
		}
		name := score.Name
		scorer := scorers[slices.IndexFunc(scorers, func(scorer rules.Scorer) bool { return slices.Contains(scorer.Scores, name) })]
		all[row.EncounterID].ByName[name] = &Current{
			Score:  score,
			Stale:  now.Sub(score.At) > hospital.For(byID[row.EncounterID].Ward).Rules.ShelfLife(name),
			Behind: progress.outOfDate(byID[row.EncounterID], scorer),
		}
	}
	for id, scores := range all {
		scores.markUnscored(hospital, primaries[id].For)
	}
	return all, nil
}

// markUnscored keeps a score that no longer applies from passing for the patient's state.
// NEWS2 always gets the mark, since it is the score that a reader may look for alone.
func (s *Scores) markUnscored(hospital *policy.Policy, population clinical.Population) {
	primary := s.ByName[s.Primary]
	for _, table := range hospital.Catalogue().Tables() {
		if hospital.Rules.IsBeside(table.Name) && table.For == population {
			continue
		}
		basis := s.ByName[table.Name]
		if primary != nil && (basis != nil || table.Name == clinical.NEWS2) {
			basis = primary
		}
		if table.Name == s.Primary || basis == nil {
			continue
		}
		s.ByName[table.Name] = &Current{Score: clinical.Unscored(table.Name, s.Primary, basis.At), Stale: basis.Stale, Behind: basis.Behind}
	}
}
