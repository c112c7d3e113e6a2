package scoring

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/store/db"
)

// Current is a stay's latest score, with the reasons not to rely on it.
type Current struct {
	clinical.Score
	Stale  bool `json:"stale" doc:"The readings behind it are too old to count now."`
	Behind bool `json:"behind" doc:"Possibly out of date: its scorer lags, or has parked one of the stay's events."`
}

// Scores are one stay's latest; a score that was never given is nil.
type Scores struct {
	NEWS2 *Current `json:"news2"`
	QSOFA *Current `json:"qsofa"`
	GCS   *Current `json:"gcs"`
	SOFA  *Current `json:"sofa"`
	// Behind is true if any scorer is, including one that has given no score yet.
	Behind bool `json:"-"`
	// Parked counts the stay's open cases, in any group.
	Parked int `json:"-"`
}

// Latest reads the scores of any number of stays in a fixed number of queries.
func Latest(ctx context.Context, queries *db.Queries, policy *rules.Policy, encounters []db.Encounter, now time.Time) (map[uuid.UUID]*Scores, error) {
	type position struct {
		encounter uuid.UUID
		scorer    string
	}
	query := db.LatestScoresParams{}
	for _, encounter := range encounters {
		query.EncounterIds = append(query.EncounterIds, encounter.ID)
	}
	for _, name := range clinical.ScoreNames {
		query.Names = append(query.Names, string(name))
	}
	// Cursors first: read after the scores, they could vouch for changes that those do not show.
	cursors, err := queries.ScorerCursors(ctx, query.EncounterIds)
	if err != nil {
		return nil, fmt.Errorf("read the scorers' cursors: %w", err)
	}
	rows, err := queries.LatestScores(ctx, query)
	if err != nil {
		return nil, fmt.Errorf("read the latest scores: %w", err)
	}
	parked, err := queries.OpenCasesOfEncounters(ctx, query.EncounterIds)
	if err != nil {
		return nil, fmt.Errorf("count parked events: %w", err)
	}
	applied := map[position]int64{}
	for _, cursor := range cursors {
		applied[position{cursor.EncounterID, cursor.Scorer}] = cursor.AppliedSeq
	}
	scorers := rules.Scorers(policy)
	all, behind := map[uuid.UUID]*Scores{}, map[position]bool{}
	for _, encounter := range encounters {
		scores := &Scores{}
		for _, scorer := range scorers {
			if applied[position{encounter.ID, scorer.Name}] < encounter.Seq {
				scores.Behind, behind[position{encounter.ID, string(scorer.Score)}] = true, true
			}
		}
		all[encounter.ID] = scores
	}
	for _, row := range parked {
		all[row.EncounterID].Parked += int(row.Cases)
		for _, scorer := range scorers {
			if scorer.Name == row.ConsumerGroup {
				behind[position{row.EncounterID, string(scorer.Score)}] = true
			}
		}
	}
	for _, row := range rows {
		scores := all[row.EncounterID]
		current := &Current{Score: row.Detail, Behind: behind[position{row.EncounterID, string(row.Detail.Name)}]}
		current.Stale = now.Sub(current.At) > policy.ShelfLife(current.Name)
		switch current.Name {
		case clinical.NEWS2:
			scores.NEWS2 = current
		case clinical.QSOFA:
			scores.QSOFA = current
		case clinical.GCS:
			scores.GCS = current
		case clinical.SOFA:
			scores.SOFA = current
		}
	}
	return all, nil
}
