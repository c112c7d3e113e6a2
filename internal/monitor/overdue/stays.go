package overdue

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/monitor/overdue/overduedb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// Start makes a stay's first set of observations due.
func Start(ctx context.Context, tx *postgres.Tx, stay uuid.UUID, from time.Time, within time.Duration) error {
	round := overduedb.ScheduleRoundParams{EncounterID: stay, IntervalSeconds: int(within.Seconds()), DueAt: from.Add(within)}
	if err := overduedb.New(tx).ScheduleRound(ctx, round); err != nil {
		return fmt.Errorf("schedule the observations of encounter %s: %w", stay, err)
	}
	return nil
}

// SetPaused pauses or resumes a stay's observations. None is overdue from before they resume.
func SetPaused(ctx context.Context, tx *postgres.Tx, stay uuid.UUID, paused bool, now time.Time) error {
	if err := overduedb.New(tx).PauseRounds(ctx, overduedb.PauseRoundsParams{EncounterID: stay, Paused: paused, NotDueBefore: now}); err != nil {
		return fmt.Errorf("pause or resume the observations of encounter %s: %w", stay, err)
	}
	return nil
}

// Stop follows the end of a stay.
func Stop(ctx context.Context, tx *postgres.Tx, stay uuid.UUID) error {
	if err := overduedb.New(tx).UnscheduleRounds(ctx, stay); err != nil {
		return fmt.Errorf("stop the observations of encounter %s: %w", stay, err)
	}
	return nil
}
