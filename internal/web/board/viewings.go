package board

import (
	"context"
	"fmt"
	"maps"
	"math/big"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/semaphore"

	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/web"
)

const (
	// viewingLasts is the longest that one audit entry stands for a page that keeps showing the same patient to the same person.
	viewingLasts = 15 * time.Minute
	// renewalSpread keeps screens that were opened together from renewing their entries together.
	renewalSpread = time.Minute
	// manyEntries are more than a ward's. Only one such write runs at a time, which leaves connections for everyone else.
	manyEntries  = 100
	longestAudit = 30 * time.Second

	boardRead postgres.Action = "board.read"
)

// subject is a stay that is shown or, for someone who is not admitted, an alert.
type subject struct {
	id      uuid.UUID
	isAlert bool
}

type viewer struct {
	by     auth.Principal
	action postgres.Action
}

// viewings remember who has been audited as seeing whom, in a bit for each pair.
type viewings struct {
	db   *postgres.DB
	bulk *semaphore.Weighted

	mu      sync.Mutex
	current map[viewer]*viewing
	// bits gives each subject its place. New viewings start a new one from time to time, so that it does not grow for ever.
	bits     map[subject]int
	bitsFrom time.Time
}

// viewing is what one viewer has been audited for, until it ends.
type viewing struct {
	ends time.Time
	// bits is shared, and the mutex of viewings guards it.
	bits map[subject]int

	// mu is held while entries are written, so that a person's other screens wait and do not write them again.
	mu      sync.Mutex
	audited big.Int
}

func newViewings(database *postgres.DB) *viewings {
	return &viewings{db: database, bulk: semaphore.NewWeighted(1), current: map[viewer]*viewing{}}
}

// audit must succeed before the subjects are shown.
func (v *viewings) audit(ctx context.Context, action postgres.Action, shown []subject) error {
	by := web.Principal(ctx)
	who := viewer{auth.Principal{Name: by.Name, Role: by.Role}, action}
	seen := v.of(who)
	seen.mu.Lock()
	defer seen.mu.Unlock()
	unaudited := v.unaudited(seen, shown)
	if len(unaudited) == 0 {
		return nil
	}
	if err := v.write(ctx, who, slices.Collect(maps.Keys(unaudited))); err != nil {
		return fmt.Errorf("audit a page: %w", err)
	}
	for _, bit := range unaudited {
		seen.audited.SetBit(&seen.audited, bit, 1)
	}
	return nil
}

// auditEach is for what is read once, and does not redraw itself: every reading has its entries.
func (v *viewings) auditEach(ctx context.Context, action postgres.Action, shown []subject) error {
	by := web.Principal(ctx)
	if err := v.write(ctx, viewer{by, action}, shown); err != nil {
		return fmt.Errorf("audit a page: %w", err)
	}
	return nil
}

func (v *viewings) of(who viewer) *viewing {
	v.mu.Lock()
	defer v.mu.Unlock()
	now := time.Now()
	if seen := v.current[who]; seen != nil && now.Before(seen.ends) {
		return seen
	}
	if now.Sub(v.bitsFrom) > viewingLasts {
		v.bits = map[subject]int{}
		v.bitsFrom = now
		maps.DeleteFunc(v.current, func(_ viewer, seen *viewing) bool { return now.After(seen.ends) })
	}
	lasts := viewingLasts - rand.N(renewalSpread) //nolint:gosec // It is no secret.
	v.current[who] = &viewing{ends: now.Add(lasts), bits: v.bits}
	return v.current[who]
}

// unaudited gives each such subject with its bit.
func (v *viewings) unaudited(seen *viewing, shown []subject) map[subject]int {
	v.mu.Lock()
	defer v.mu.Unlock()
	found := map[subject]int{}
	for _, s := range shown {
		bit, hasBit := seen.bits[s]
		if !hasBit {
			bit = len(seen.bits)
			seen.bits[s] = bit
		}
		if seen.audited.Bit(bit) == 0 {
			found[s] = bit
		}
	}
	return found
}

func (v *viewings) write(ctx context.Context, who viewer, subjects []subject) error {
	ctx, cancel := context.WithTimeout(ctx, longestAudit)
	defer cancel()
	if len(subjects) > manyEntries {
		if err := v.bulk.Acquire(ctx, 1); err != nil {
			return err
		}
		defer v.bulk.Release(1)
	}
	return v.db.InTx(ctx, func(tx *postgres.Tx) error {
		for _, s := range subjects {
			tx.Audit(ctx, who.entry(s))
		}
		return nil
	})
}

func (who viewer) entry(s subject) postgres.Entry {
	if s.isAlert {
		return postgres.Entry{By: who.by, Action: who.action, Detail: "alert " + s.id.String()}
	}
	return postgres.Entry{By: who.by, Action: who.action, EncounterID: &s.id}
}
