package inbox

import (
	"context"
	"fmt"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

// Larger ones have transactions of their own, so as not to delay the answers to small ones.
const (
	mostObservationsInGroup = 100
	mostBytesInGroup        = 16 << 10
)

// prepared is a message or a parcel that its batch has looked ahead for.
type prepared interface {
	// isBoundToFail keeps it out of a group, which would have to start again.
	isBoundToFail() bool
}

// newGroup has the requests that come at once share one batch.
func newGroup[Request comparable, Ready prepared](
	i Inbox, prepare func(*batch, context.Context, []Request) ([]Ready, error),
) *postgres.Group[Request, Ready] {
	return postgres.NewGroup(i.DB, func(ctx context.Context, tx *postgres.Tx, requests []Request) (ready map[Request]Ready, err error) {
		defer func() {
			if recovered := recover(); recovered != nil {
				err = fmt.Errorf("panicked with a %T", recovered) // the one at fault will again, alone, where it is reported
			}
		}()
		b := i.newBatch(tx)
		all, err := prepare(b, ctx, requests)
		if err != nil {
			return nil, err
		}
		ready = make(map[Request]Ready, len(all))
		for n, one := range all {
			if !one.isBoundToFail() {
				ready[requests[n]] = one
			}
		}
		return ready, b.lockCurrentStays(ctx, chartdb.New(tx).LockFreeEncounters)
	})
}

// lockSeveralStays is for a request by itself, which may wait for its locks. Recording locks a single stay as cheaply.
func (b *batch) lockSeveralStays(ctx context.Context) error {
	if len(b.stays) < 2 {
		return nil
	}
	return b.lockCurrentStays(ctx, intakedb.New(b.tx).LockStays)
}

// lockCurrentStays spares most sets a round trip.
func (b *batch) lockCurrentStays(ctx context.Context, lock func(context.Context, []uuid.UUID) ([]models.Encounter, error)) error {
	var ids []uuid.UUID
	for _, own := range b.stays {
		if current := stays(own).current(); current != nil {
			ids = append(ids, current.ID)
		}
	}
	if len(ids) == 0 {
		return nil
	}
	locked, err := lock(ctx, ids)
	if err != nil {
		return fmt.Errorf("lock %d encounters: %w", len(ids), err)
	}
	for n := range locked {
		b.lockedStays[locked[n].ID] = &locked[n]
	}
	return nil
}

// submission uses up the stay as it was locked, since recording will change it.
func (b *batch) submission(stay uuid.UUID, rawReadings []clinical.RawReading) intake.Submission {
	locked := b.lockedStays[stay]
	delete(b.lockedStays, stay)
	return intake.Submission{EncounterID: stay, Readings: rawReadings, Locked: locked}
}
