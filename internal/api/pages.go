package api

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/auth"
	"github.com/vigil-health/vigil/internal/store"
	"github.com/vigil-health/vigil/internal/store/db"
	"github.com/vigil-health/vigil/internal/web"
)

// Page is the record of one call to one recipient.
type Page struct {
	ID          uuid.UUID  `json:"id"`
	EpisodeID   uuid.UUID  `json:"episode_id"`
	EncounterID *uuid.UUID `json:"encounter_id"`
	Step        int        `json:"step"`
	Recipient   string     `json:"recipient"`
	CreatedAt   time.Time  `json:"created_at"`
	DeliveredAt *time.Time `json:"delivered_at"`
}

type pageQuery struct {
	web.ListParams
	EncounterID uuid.UUID `query:"encounter_id"`
}

func pageOf(row db.Page) Page {
	return Page{
		ID: row.ID, EpisodeID: row.EpisodeID, EncounterID: row.EncounterID, Step: row.Step,
		Recipient: row.Recipient, CreatedAt: row.CreatedAt, DeliveredAt: row.DeliveredAt,
	}
}

func (r routes) pages(router *web.Router) {
	web.Route(router, web.Operation{Route: "GET /pages", Summary: "List pages, oldest first", Roles: web.Staff},
		func(ctx context.Context, by auth.Principal, in *pageQuery) (*web.Reply[web.List[Page]], error) {
			after, err := web.After(in.ListParams, timedID{})
			if err != nil {
				return nil, err
			}
			return web.ReplyWith(web.Transact(ctx, r.db, func(tx *store.Tx) (list web.List[Page], err error) {
				rows, err := tx.ListPages(ctx, db.ListPagesParams{AfterTime: after.At, AfterID: after.ID, EncounterID: optional(in.EncounterID), RowLimit: in.Fetch()})
				if err != nil {
					return list, err
				}
				list, err = web.Paginate(in.ListParams, rows, pageOf, func(row db.Page) timedID { return timedID{row.CreatedAt, row.ID} })
				AuditReads(ctx, tx, by, "page.read", list.Items, func(page Page) *uuid.UUID { return page.EncounterID })
				return list, err
			}))
		})
}
