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

// PrimaryAsOf names the score that applied at a stay's last reading or change of settings, as its stored scores do.
func PrimaryAsOf(encounter models.Encounter, birthDate *time.Time, settings clinical.DatedSettings) *clinical.ScoreTable {
	at := settings.From
	if encounter.LastReadingAt != nil && encounter.LastReadingAt.After(at) {
		at = *encounter.LastReadingAt
	}
	patient := clinical.Patient{BirthDate: birthDate, Settings: []clinical.DatedSettings{settings}}
	return clinical.PrimaryTable(patient.SituationAt(at))
}

// Latest reads the scores of any number of stays in a fixed number of queries.
func Latest(ctx context.Context, db postgres.Querier, policy *rules.Policy, encounters []models.Encounter, now time.Time) (map[uuid.UUID]*Scores, error) {
	var query scoringdb.LatestScoresParams
	byID := map[uuid.UUID]models.Encounter{}
	for _, encounter := range encounters {
		query.EncounterIds = append(query.EncounterIds, encounter.ID)
		byID[encounter.ID] = encounter
	}
	for _, name := range rules.ScoreNames {
		query.Names = append(query.Names, string(name))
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

	scorers := rules.Scorers(policy)
	all := map[uuid.UUID]*Scores{}
	for _, row := range patients {
		encounter := byID[row.EncounterID]
		all[encounter.ID] = &Scores{
			Primary: PrimaryAsOf(encounter, row.BirthDate, clinical.DatedSettings{From: row.EffectiveAt, Settings: row.Settings}).Name,
			ByName:  map[clinical.ScoreName]*Current{},
			Behind:  progress.Behind(encounter, scorers...),
			Parked:  progress.Parked(encounter.ID),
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
			Stale:  now.Sub(score.At) > policy.ShelfLife(name),
			Behind: progress.outOfDate(byID[row.EncounterID], scorer),
		}
	}
	for _, scores := range all {
		scores.markUnscored()
	}
	return all, nil
}

// markUnscored keeps a score that no longer applies from passing for the patient's state.
// NEWS2 always gets the mark, since it is the score that a reader may look for alone.
func (s *Scores) markUnscored() {
	primary := s.ByName[s.Primary]
	for _, table := range clinical.ScoreTables {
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
