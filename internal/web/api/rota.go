package api

import (
	"cmp"
	"context"
	"math"
	"net/http"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/paging/pagingdb"
	"github.com/vigil-health/vigil/internal/paging/rota"
	"github.com/vigil-health/vigil/internal/paging/rotaimport"
	"github.com/vigil-health/vigil/internal/platform/access"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/web"
)

// RotaGap is a role that a call skipped because nobody held it.
type RotaGap struct {
	rota.Post
	EpisodeID uuid.UUID `json:"episode_id"`
	At        time.Time `json:"at"`
}

// RotaImport is a file, and how to read it.
type RotaImport rotaimport.Request

// RotaChanges are what an import did, or would do.
type RotaChanges rotaimport.Changes

type onCallQuery struct {
	Ward string    `query:"ward" doc:"Without one, the entries for every ward, and the wards that differ."`
	At   time.Time `query:"at" doc:"Defaults to now."`
}

type weekQuery struct {
	Ward string `query:"ward" doc:"Without one, the entries for every ward."`
	From string `query:"from" format:"date" doc:"Its first day. Defaults to today."`
}

// Only clinical staff change the rota, because it decides where patients' data is sent.
func (r routes) rota(router *web.Router) {
	onCall := rota.Rota{Policy: r.policy}
	rotaEntries(router, "shifts", "a weekly shift or a rotation", onCall.AddShift, onCall.ChangeShift, onCall.RemoveShift)
	rotaEntries(router, "overrides", "an override", onCall.AddOverride, onCall.ChangeOverride, onCall.RemoveOverride)
	web.Route(router, web.Operation{Route: "GET /rota/shifts", Summary: "List the weekly shifts and rotations", Roles: web.Staff}, r.listShifts)
	web.Route(router, web.Operation{
		Route: "GET /rota/overrides", Summary: "List the overrides that have not ended", Roles: web.Staff,
	}, r.listOverrides)
	web.Route(router, web.Operation{
		Route: "GET /rota/gaps", Summary: "List the times that a vacant role was skipped, newest first", Roles: web.Staff,
	}, r.listGaps)
	web.Route(router, web.Operation{Route: "GET /rota/on-call", Summary: "See who holds each role", Roles: web.Staff},
		func(ctx context.Context, _ auth.Principal, in *onCallQuery) (*web.Reply[web.List[rota.Duty]], error) {
			duties, err := onCall.Duties(ctx, r.db, in.Ward, cmp.Or(in.At, postgres.Now()))
			return web.ReplyWith(web.List[rota.Duty]{Items: duties}, err)
		})
	web.Route(router, web.Operation{Route: "GET /rota/week", Summary: "See who holds each role for seven days", Roles: web.Staff},
		func(ctx context.Context, _ auth.Principal, in *weekQuery) (*web.Reply[rota.Week], error) {
			return web.ReplyWith(onCall.Week(ctx, r.db, in.Ward, in.From, postgres.Now()))
		})
	web.Route(router, web.Operation{Route: "GET /rota/coming-gaps", Summary: "List the times in the coming week at which a role will be vacant", Roles: web.Staff},
		func(ctx context.Context, _ auth.Principal, _ *struct{}) (*web.Reply[web.List[rota.ComingGap]], error) {
			gaps, err := onCall.ComingGaps(ctx, r.db, postgres.Now())
			return web.ReplyWith(web.List[rota.ComingGap]{Items: gaps}, err)
		})
	web.Route(router, web.Operation{Route: "POST /rota/import", Summary: "Preview or import a spreadsheet or a calendar", Roles: web.Clinical},
		func(ctx context.Context, by auth.Principal, in *struct{ Body RotaImport }) (*web.Reply[RotaChanges], error) {
			changes, err := rotaimport.Import(ctx, r.db, r.policy, by, rotaimport.Request(in.Body))
			return web.ReplyWith(RotaChanges(changes), err)
		})
	r.people(router)
}

func itself[Item any](item Item) Item { return item }

func (r routes) listShifts(ctx context.Context, _ auth.Principal, in *web.ListParams) (*web.Reply[web.List[rota.Shift]], error) {
	position := func(shift rota.Shift) uuid.UUID { return shift.ID }
	return web.Page(*in, uuid.Nil, itself[rota.Shift], position, func(after uuid.UUID) ([]rota.Shift, error) {
		return rota.Rota{Policy: r.policy}.Shifts(ctx, r.db, pagingdb.ListShiftsParams{After: after, RowLimit: in.Fetch()})
	})
}

func (r routes) listOverrides(ctx context.Context, _ auth.Principal, in *web.ListParams) (*web.Reply[web.List[rota.Override]], error) {
	position := func(override rota.Override) uuid.UUID { return override.ID }
	return web.Page(*in, uuid.Nil, itself[rota.Override], position, func(after uuid.UUID) ([]rota.Override, error) {
		return rota.Rota{Policy: r.policy}.Overrides(ctx, r.db, pagingdb.ListOverridesParams{After: after, Now: postgres.Now(), RowLimit: in.Fetch()})
	})
}

func (r routes) listGaps(ctx context.Context, _ auth.Principal, in *web.ListParams) (*web.Reply[web.List[RotaGap]], error) {
	position := func(row models.RotaGap) int64 { return row.ID }
	return web.Page(*in, math.MaxInt64, gapOf, position, func(before int64) ([]models.RotaGap, error) {
		return pagingdb.New(r.db).ListRotaGaps(ctx, pagingdb.ListRotaGapsParams{Before: before, RowLimit: in.Fetch()})
	})
}

func gapOf(row models.RotaGap) RotaGap {
	return RotaGap{Post: rota.Post{Role: row.Role, Ward: row.Ward}, EpisodeID: row.EpisodeID, At: row.At}
}

type newRotaEntry[Entry any] struct {
	web.Idempotent
	Body Entry
}

type changedRotaEntry[Entry any] struct {
	ByID
	web.Idempotent
	Body Entry
}

type removedRotaEntry struct {
	ByID
	Version int `query:"version" minimum:"0" doc:"Refuse if this is no longer its version."`
}

func rotaEntries[Entry interface{ OnWard() string }](router *web.Router, path, name string,
	add func(context.Context, *postgres.Tx, auth.Principal, Entry) (Entry, error),
	change func(context.Context, *postgres.Tx, auth.Principal, uuid.UUID, Entry) (Entry, error),
	remove func(context.Context, *postgres.Tx, auth.Principal, uuid.UUID, int) error,
) {
	web.Route(router, web.Operation{Route: "POST /rota/" + path, Summary: "Add " + name, Roles: web.Clinical, Status: http.StatusCreated},
		func(ctx context.Context, by auth.Principal, in *newRotaEntry[Entry]) (*web.Reply[Entry], error) {
			// Whoever is paged sees the patient, so another ward's rota would be a way round a limit.
			if err := access.ReachOf(ctx).CheckWard(in.Body.OnWard()); err != nil {
				return nil, err
			}
			return web.ReplyWith(web.Once(ctx, router.DB, by, in.Key, in, func(tx *postgres.Tx) (Entry, error) { return add(ctx, tx, by, in.Body) }))
		})
	web.Route(router, web.Operation{Route: "PUT /rota/" + path + "/{id}", Summary: "Change " + name, Roles: web.Clinical},
		func(ctx context.Context, by auth.Principal, in *changedRotaEntry[Entry]) (*web.Reply[Entry], error) {
			if err := access.ReachOf(ctx).CheckWard(in.Body.OnWard()); err != nil {
				return nil, err
			}
			return web.ReplyWith(web.Once(ctx, router.DB, by, in.Key, in, func(tx *postgres.Tx) (Entry, error) { return change(ctx, tx, by, in.ID, in.Body) }))
		})
	web.Route(router, web.Operation{
		Route: "DELETE /rota/" + path + "/{id}", Summary: "Remove " + name, Roles: web.Clinical, Status: http.StatusNoContent,
	},
		func(ctx context.Context, by auth.Principal, in *removedRotaEntry) (*struct{}, error) {
			return nil, router.DB.InTx(ctx, func(tx *postgres.Tx) error { return remove(ctx, tx, by, in.ID, in.Version) })
		})
}
