package api

import (
	"cmp"
	"context"
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/paging/pagingdb"
	"github.com/vigil-health/vigil/internal/paging/rota"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/web"
)

// Duty is one of the policy's roles, and who holds it.
type Duty struct {
	Role   escalation.Role `json:"role"`
	Person *rota.Contact   `json:"person,omitempty" doc:"Absent when the role is vacant."`
}

// RotaGap is a role that a call skipped because nobody held it.
type RotaGap struct {
	rota.Post
	EpisodeID uuid.UUID `json:"episode_id"`
	At        time.Time `json:"at"`
}

type onCallQuery struct {
	Ward string    `query:"ward" doc:"Without one, only hospital-wide entries count."`
	At   time.Time `query:"at" doc:"Defaults to now."`
}

// Only clinical staff change the rota, because it decides where patients' data is sent.
func (r routes) rota(router *web.Router) {
	keeper := rota.Rota{Policy: r.policy}
	rotaEntries(router, "shifts", "a weekly shift", keeper.AddShift, keeper.RemoveShift)
	rotaEntries(router, "overrides", "an override", keeper.AddOverride, keeper.RemoveOverride)
	rotaList(router, "shifts", "List the weekly shifts", uuid.Nil, rota.ShiftOf, func(row models.RotaShift) uuid.UUID { return row.ID },
		func(ctx context.Context, after uuid.UUID, limit int32) ([]models.RotaShift, error) {
			return pagingdb.New(r.db).ListShifts(ctx, pagingdb.ListShiftsParams{After: after, RowLimit: limit})
		})
	rotaList(router, "overrides", "List the overrides that have not ended", uuid.Nil, rota.OverrideOf, func(row models.RotaOverride) uuid.UUID { return row.ID },
		func(ctx context.Context, after uuid.UUID, limit int32) ([]models.RotaOverride, error) {
			return pagingdb.New(r.db).ListOverrides(ctx, pagingdb.ListOverridesParams{After: after, Now: postgres.Now(), RowLimit: limit})
		})
	rotaList(router, "gaps", "List the times that a vacant role was skipped, newest first", math.MaxInt64, gapOf, func(row models.RotaGap) int64 { return row.ID },
		func(ctx context.Context, before int64, limit int32) ([]models.RotaGap, error) {
			return pagingdb.New(r.db).ListRotaGaps(ctx, pagingdb.ListRotaGapsParams{Before: before, RowLimit: limit})
		})
	web.Route(router, web.Operation{Route: "GET /rota/on-call", Summary: "See who holds each role", Roles: web.Staff},
		func(ctx context.Context, _ auth.Principal, in *onCallQuery) (*web.Reply[web.List[Duty]], error) {
			holders, err := keeper.OnCall(ctx, r.db, strings.TrimSpace(in.Ward), cmp.Or(in.At, postgres.Now()))
			var list web.List[Duty]
			for _, role := range r.policy.Paging.Roles() {
				duty := Duty{Role: role}
				if person, held := holders[role]; held {
					duty.Person = &person
				}
				list.Items = append(list.Items, duty)
			}
			return web.ReplyWith(list, err)
		})
}

func gapOf(row models.RotaGap) RotaGap {
	return RotaGap{Post: rota.Post{Role: row.Role, Ward: row.Ward}, EpisodeID: row.EpisodeID, At: row.At}
}

type newRotaEntry[Entry any] struct {
	web.Idempotent
	Body Entry
}

func rotaEntries[Entry any](router *web.Router, path, name string,
	add func(context.Context, *postgres.Tx, auth.Principal, Entry) (Entry, error), remove func(context.Context, *postgres.Tx, auth.Principal, uuid.UUID) error,
) {
	web.Route(router, web.Operation{Route: "POST /rota/" + path, Summary: "Add " + name, Roles: web.Clinical, Status: http.StatusCreated},
		func(ctx context.Context, by auth.Principal, in *newRotaEntry[Entry]) (*web.Reply[Entry], error) {
			return web.ReplyWith(web.Once(ctx, router.DB, by, in.Key, in, func(tx *postgres.Tx) (Entry, error) { return add(ctx, tx, by, in.Body) }))
		})
	web.Route(router, web.Operation{Route: "DELETE /rota/" + path + "/{id}", Summary: "Remove " + name, Roles: web.Clinical, Status: http.StatusNoContent},
		func(ctx context.Context, by auth.Principal, in *ByID) (*struct{}, error) {
			return nil, router.DB.InTx(ctx, func(tx *postgres.Tx) error { return remove(ctx, tx, by, in.ID) })
		})
}

func rotaList[Row, Item, Position any](router *web.Router, path, summary string, start Position,
	view func(Row) Item, position func(Row) Position, fetch func(context.Context, Position, int32) ([]Row, error),
) {
	web.Route(router, web.Operation{Route: "GET /rota/" + path, Summary: summary, Roles: web.Staff},
		func(ctx context.Context, _ auth.Principal, in *web.ListParams) (*web.Reply[web.List[Item]], error) {
			from, err := web.After(*in, start)
			if err != nil {
				return nil, err
			}
			rows, err := fetch(ctx, from, in.Fetch())
			if err != nil {
				return nil, err
			}
			return web.ReplyWith(web.Paginate(*in, rows, view, position))
		})
}
