package overdue

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/monitor/overdue/overduedb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// The bounds of the interval that a physician can order.
const (
	ShortestOrdered = 5 * time.Minute
	LongestOrdered  = 24 * time.Hour
)

// AskedByScore is the interval that the stay's score asks for, or 0 until there has been a round.
func AskedByScore(ctx context.Context, tx *postgres.Tx, stay uuid.UUID) (time.Duration, error) {
	rows, err := overduedb.New(tx).RoundsOf(ctx, []uuid.UUID{stay})
	if err != nil {
		return 0, fmt.Errorf("read when the observations of encounter %s are due: %w", stay, err)
	}
	if len(rows) == 0 || rows[0].LastRoundAt == nil {
		return 0, nil
	}
	return time.Duration(rows[0].IntervalSeconds) * time.Second, nil
}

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
