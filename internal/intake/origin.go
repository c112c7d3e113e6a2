package intake

import (
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
)

// Origin is where a reading came from, and whether it is history.
type Origin struct {
	// Source is empty for the measure's usual one: the laboratory, or else a person.
	Source   clinical.Source
	Backfill bool
}

// Decide completes what a sender stated, for every way in. The stay is nil for a patient who has none.
// An integration passes on what staff have charted, so its readings count as theirs do.
// A reading's age plays no part: a result that is late can still be the one that matters.
func Decide(stated Origin, by auth.Principal, stay *models.Encounter) Origin {
	decided := stated
	if stated.Source == "" && by.Role == auth.Device {
		decided.Source = clinical.Monitor
	}
	if stay != nil && stay.Backfill {
		decided.Backfill = true
	}
	return decided
}

// CheckCorrector keeps a feed to its own readings, since taking away another's could stop a page.
func CheckCorrector(by auth.Principal, reading models.Observation) error {
	if by.IsFeed() && reading.RecordedBy != by.Name {
		return problem.Forbidden("the %s role may correct only its own readings", by.Role)
	}
	return nil
}
