package board

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/web"
)

// viewingLasts is how long one audit entry stands for a page that keeps showing the same patient to the same person.
const viewingLasts = 15 * time.Minute

type viewing struct {
	by     auth.Principal
	action postgres.Action
	// One of these is set: a result for someone who is not admitted has only its alert.
	stay, alert uuid.UUID
}

type viewings = lru.Cache[viewing, time.Time]

func newViewings() *viewings {
	audited, _ := lru.New[viewing, time.Time](100_000) // fails only for a size below 1
	return audited
}

func (v viewing) entry() postgres.Entry {
	if v.stay == uuid.Nil {
		return postgres.Entry{By: v.by, Action: v.action, Detail: "alert " + v.alert.String()}
	}
	return postgres.Entry{By: v.by, Action: v.action, EncounterID: &v.stay}
}

// audit must succeed before the stays, and the alerts about patients who have none, are shown.
func (b *Board) audit(ctx context.Context, action postgres.Action, stays, alerts []uuid.UUID) error {
	by := web.Principal(ctx)
	var shown []viewing
	for _, id := range stays {
		shown = append(shown, viewing{by: by, action: action, stay: id})
	}
	for _, id := range alerts {
		shown = append(shown, viewing{by: by, action: action, alert: id})
	}
	unaudited := slices.DeleteFunc(shown, func(v viewing) bool {
		at, _ := b.viewings.Get(v)
		return time.Since(at) < viewingLasts
	})
	if len(unaudited) == 0 {
		return nil
	}
	err := b.DB.InTx(ctx, func(tx *postgres.Tx) error {
		for _, v := range unaudited {
			tx.Audit(ctx, v.entry())
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("audit a page: %w", err)
	}
	for _, v := range unaudited {
		b.viewings.Add(v, time.Now())
	}
	return nil
}
