package intake

import (
	"context"
	"fmt"
	"time"

	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/intake/movement"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// followLeave counts a leave of absence as time off the ward, which pauses only the rounds and always has an end.
// It acts on an event as it comes, so that a pause which staff have ended is not begun again.
func (j *journal) followLeave(ctx context.Context, event *entry) error {
	if event.Kind != movement.Leave && event.Kind != movement.Return {
		return nil
	}
	for _, pair := range j.pair() {
		if pair.encounter != event.encounter || j.encounter(pair.encounter) == nil || !isLive(*j.encounter(pair.encounter)) {
			continue
		}
		if pair.Leave == nil && event.Kind == movement.Return {
			return j.change(ctx, pair.encounter, func(stay *stay) error { return stay.endOffWard(ctx, event.At(), "the leave of absence is over") })
		}
		if pair.Leave != nil && pair.Leave.ID == event.ID {
			return j.beginLeave(ctx, event)
		}
	}
	return nil
}

func (j *journal) beginLeave(ctx context.Context, leave *entry) error {
	left := leave.At()
	until := left.Add(usualOffWard)
	if leave.Until.After(left) {
		until = earlier(leave.Until, left.Add(longestOffWard))
	}
	settings, err := chartdb.New(j.tx).CurrentSettings(ctx, leave.encounter)
	if err != nil {
		return fmt.Errorf("read the settings of encounter %s: %w", leave.encounter, err)
	}
	from := later(left, settings.EffectiveAt)
	lastReading := j.encounter(leave.encounter).LastReadingAt
	seenSince := lastReading != nil && lastReading.Sub(left) > time.Minute
	if seenSince || !until.After(later(from, postgres.Now())) {
		return nil
	}
	_, err = j.ChangeSettings(ctx, j.tx, j.by, leave.encounter, Order{OffWardUntil: until, Reason: "leave of absence", At: from})
	return err
}
