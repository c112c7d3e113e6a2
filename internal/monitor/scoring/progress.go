package scoring

import (
	"context"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/monitor/scoring/scoringdb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

// Progress is how far the scorers have come with some stays. Whatever calls a stay or a score behind goes by it.
type Progress struct {
	applied map[scorerOfStay]int64
	parked  map[scorerOfStay]bool
	// unapplied has the scorers that have gone past a change, whose case is still open.
	unapplied map[scorerOfStay]bool
	cases     map[uuid.UUID]int
}

type scorerOfStay struct {
	encounter uuid.UUID
	scorer    string
}

// ReadProgress must come before the scores are read, or it could vouch for changes that they do not show.
func ReadProgress(ctx context.Context, db postgres.Querier, encounters ...uuid.UUID) (Progress, error) {
	progress := Progress{
		applied: map[scorerOfStay]int64{}, parked: map[scorerOfStay]bool{}, unapplied: map[scorerOfStay]bool{}, cases: map[uuid.UUID]int{},
	}
	cursors, err := scoringdb.New(db).ScorerCursors(ctx, encounters)
	if err != nil {
		return progress, fmt.Errorf("read the scorers' cursors: %w", err)
	}
	for _, cursor := range cursors {
		progress.applied[scorerOfStay{cursor.EncounterID, cursor.Scorer}] = cursor.AppliedSeq
	}
	parked, err := scoringdb.New(db).OpenCasesOfEncounters(ctx, encounters)
	if err != nil {
		return progress, fmt.Errorf("count parked events: %w", err)
	}
	for _, row := range parked {
		progress.parked[scorerOfStay{row.EncounterID, row.ConsumerGroup}] = true
		progress.unapplied[scorerOfStay{row.EncounterID, row.ConsumerGroup}] = row.Unapplied
		progress.cases[row.EncounterID] += int(row.Cases)
	}
	return progress, nil
}

// Applied is the sequence number of the last change to a stay that all of the scorers have applied.
func (p Progress) Applied(encounter models.Encounter, scorers ...rules.Scorer) int64 {
	slowest := encounter.Seq
	for _, scorer := range scorers {
		slowest = min(slowest, p.applied[scorerOfStay{encounter.ID, scorer.Name}])
	}
	return slowest
}

// Behind reports whether any of the scorers has a change to the stay still to apply, of whatever kind.
func (p Progress) Behind(encounter models.Encounter, scorers ...rules.Scorer) bool {
	wentPast := slices.ContainsFunc(scorers, func(scorer rules.Scorer) bool { return p.unapplied[scorerOfStay{encounter.ID, scorer.Name}] })
	return wentPast || p.Applied(encounter, scorers...) < encounter.Seq
}

// Parked counts a stay's open cases, in any group.
func (p Progress) Parked(encounter uuid.UUID) int { return p.cases[encounter] }

// ParkedBy reports whether any of the scorers has parked one of a stay's events.
func (p Progress) ParkedBy(encounter uuid.UUID, scorers ...rules.Scorer) bool {
	return slices.ContainsFunc(scorers, func(scorer rules.Scorer) bool { return p.parked[scorerOfStay{encounter, scorer.Name}] })
}

// outOfDate reports whether a scorer's scores may be wrong: it is behind, or has parked one of the stay's events.
func (p Progress) outOfDate(encounter models.Encounter, scorer rules.Scorer) bool {
	return p.Behind(encounter, scorer) || p.ParkedBy(encounter.ID, scorer)
}
