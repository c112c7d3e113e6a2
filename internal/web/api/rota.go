package api

import (
	"cmp"
	"context"
	"math"
	"net/http"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/paging/pagingdb"
	"github.com/vigil-health/vigil/internal/paging/rota"
	"github.com/vigil-health/vigil/internal/platform/access"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/policies"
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
	onCall := rota.Rota{Policy: r.policy}
	rotaEntries(router, "shifts", "a weekly shift", onCall.AddShift, onCall.RemoveShift)
	rotaEntries(router, "overrides", "an override", onCall.AddOverride, onCall.RemoveOverride)
	web.Route(router, web.Operation{Route: "GET /rota/shifts", Summary: "List the weekly shifts", Roles: web.Staff}, r.listShifts)
	web.Route(router, web.Operation{
		Route: "GET /rota/overrides", Summary: "List the overrides that have not ended", Roles: web.Staff,
	}, r.listOverrides)
	web.Route(router, web.Operation{
		Route: "GET /rota/gaps", Summary: "List the times that a vacant role was skipped, newest first", Roles: web.Staff,
	}, r.listGaps)
	web.Route(router, web.Operation{Route: "GET /rota/on-call", Summary: "See who holds each role", Roles: web.Staff},
		func(ctx context.Context, _ auth.Principal, in *onCallQuery) (*web.Reply[web.List[Duty]], error) {
			duties, err := Duties(ctx, r.db, r.policy, in.Ward, cmp.Or(in.At, postgres.Now()))
			return web.ReplyWith(web.List[Duty]{Items: duties}, err)
		})
}

// Duties has each role that a ward's steps name, or without a ward that any do, with whoever holds it at a time.
func Duties(ctx context.Context, db *postgres.DB, hospital *policies.Live, ward string, at time.Time) ([]Duty, error) {
	holders, err := rota.Rota{Policy: hospital}.OnCall(ctx, db, ward, at)
	if err != nil {
		return nil, err
	}
	roles := hospital.Current().Roles()
	if ward != "" {
		roles = hospital.For(ward).Paging.Roles()
	}
	var duties []Duty
	for _, role := range roles {
		duty := Duty{Role: role}
		if person, held := holders[role]; held {
			duty.Person = &person
		}
		duties = append(duties, duty)
	}
	return duties, nil
}

func (r routes) listShifts(ctx context.Context, _ auth.Principal, in *web.ListParams) (*web.Reply[web.List[rota.Shift]], error) {
	position := func(row models.RotaShift) uuid.UUID { return row.ID }
	return web.Page(*in, uuid.Nil, rota.ShiftOf, position, func(after uuid.UUID) ([]models.RotaShift, error) {
		return rota.Rota{Policy: r.policy}.Shifts(ctx, r.db, pagingdb.ListShiftsParams{After: after, RowLimit: in.Fetch()})
	})
}

func (r routes) listOverrides(ctx context.Context, _ auth.Principal, in *web.ListParams) (*web.Reply[web.List[rota.Override]], error) {
	position := func(row models.RotaOverride) uuid.UUID { return row.ID }
	return web.Page(*in, uuid.Nil, rota.OverrideOf, position, func(after uuid.UUID) ([]models.RotaOverride, error) {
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

func rotaEntries[Entry interface{ OnWard() string }](router *web.Router, path, name string,
	add func(context.Context, *postgres.Tx, auth.Principal, Entry) (Entry, error),
	remove func(context.Context, *postgres.Tx, auth.Principal, uuid.UUID) error,
) {
	web.Route(router, web.Operation{Route: "POST /rota/" + path, Summary: "Add " + name, Roles: web.Clinical, Status: http.StatusCreated},
		func(ctx context.Context, by auth.Principal, in *newRotaEntry[Entry]) (*web.Reply[Entry], error) {
			// Whoever is paged sees the patient, so another ward's rota would be a way round a limit.
			if err := access.ReachOf(ctx).CheckWard(in.Body.OnWard()); err != nil {
				return nil, err
			}
			return web.ReplyWith(web.Once(ctx, router.DB, by, in.Key, in, func(tx *postgres.Tx) (Entry, error) { return add(ctx, tx, by, in.Body) }))
		})
	web.Route(router, web.Operation{
		Route: "DELETE /rota/" + path + "/{id}", Summary: "Remove " + name, Roles: web.Clinical, Status: http.StatusNoContent,
	},
		func(ctx context.Context, by auth.Principal, in *ByID) (*struct{}, error) {
			return nil, router.DB.InTx(ctx, func(tx *postgres.Tx) error { return remove(ctx, tx, by, in.ID) })
		})
}
