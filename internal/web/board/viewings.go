package board

import (
	"net/http"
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
	stay   uuid.UUID
}

type viewings = lru.Cache[viewing, time.Time]

func newViewings() *viewings {
	audited, _ := lru.New[viewing, time.Time](100_000) // fails only for a size below 1
	return audited
}

// audit must succeed before the stays are shown.
func (b *Board) audit(r *http.Request, action postgres.Action, stays ...uuid.UUID) error {
	by := web.Principal(r.Context())
	stays = slices.DeleteFunc(slices.Clone(stays), func(id uuid.UUID) bool {
		at, _ := b.viewings.Get(viewing{by, action, id})
		return time.Since(at) < viewingLasts
	})
	if len(stays) == 0 {
		return nil
	}
	if err := b.DB.InTx(r.Context(), func(tx *postgres.Tx) error {
		for _, id := range stays {
			tx.Audit(r.Context(), postgres.Entry{By: by, Action: action, EncounterID: &id})
		}
		return nil
	}); err != nil {
		return err
	}
	for _, id := range stays {
		b.viewings.Add(viewing{by, action, id}, time.Now())
	}
	return nil
}
