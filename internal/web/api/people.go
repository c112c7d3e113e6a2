package api

import (
	"context"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/people"
	"github.com/vigil-health/vigil/internal/platform/people/peopledb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/web"
)

// StaffMember is a person's record, under a name that the schema of a patient's does not have.
type StaffMember people.Person

type changedStaffMember struct {
	ByID
	web.Idempotent
	Body StaffMember
}

// SamePerson names a second record of one person.
type SamePerson struct {
	With uuid.UUID `json:"with"`
}

type mergedPeople struct {
	ByID
	Body SamePerson
}

// PersonAsRead keeps a retry from removing a sign-in that has been joined since.
type PersonAsRead struct {
	Version int `json:"version"`
}

type unlinkedPerson struct {
	ByID
	Body PersonAsRead
}

// A person's details hold on every ward, so someone with a limit may only read them.
func (r routes) people(router *web.Router) {
	web.Route(router, web.Operation{Route: "GET /people", Summary: "List those who are on the rota or have signed in", Roles: web.Staff}, r.listPeople)
	web.Route(router, web.Operation{Route: "PUT /people/{id}", Summary: "Change a person's names, address or number", Roles: web.Clinical}, r.changePerson)
	web.Route(router, web.Operation{Route: "POST /people/{id}/merge", Summary: "Make one person of two records", Roles: web.Clinical}, r.mergePeople)
	web.Route(router, web.Operation{Route: "POST /people/{id}/unlink", Summary: "Take a wrong sign-in off a person", Roles: web.Clinical}, r.unlinkPerson)
}

func (r routes) listPeople(ctx context.Context, _ auth.Principal, in *web.ListParams) (*web.Reply[web.List[StaffMember]], error) {
	view := func(row models.Person) StaffMember { return StaffMember(people.View(row)) }
	position := func(row models.Person) uuid.UUID { return row.ID }
	return web.Page(*in, uuid.Nil, view, position, func(after uuid.UUID) ([]models.Person, error) {
		return peopledb.New(r.db).ListPeople(ctx, peopledb.ListPeopleParams{After: after, RowLimit: in.Fetch()})
	})
}

func (r routes) changePerson(ctx context.Context, by auth.Principal, in *changedStaffMember) (*web.Reply[StaffMember], error) {
	return web.ReplyWith(web.Once(ctx, r.db, by, in.Key, in, func(tx *postgres.Tx) (StaffMember, error) {
		stored, err := people.Get(ctx, tx, in.ID)
		if err != nil {
			return StaffMember{}, err
		}
		changed := people.Person(in.Body)
		changed.ID = in.ID
		changed.Channels = stored.Channels
		saved, err := people.Update(ctx, tx, by, changed)
		return StaffMember(saved), err
	}))
}

func (r routes) mergePeople(ctx context.Context, by auth.Principal, in *mergedPeople) (*web.Reply[StaffMember], error) {
	return web.ReplyWith(web.Transact(ctx, r.db, func(tx *postgres.Tx) (StaffMember, error) {
		kept, err := people.Merge(ctx, tx, by, in.ID, in.Body.With)
		return StaffMember(kept), err
	}))
}

func (r routes) unlinkPerson(ctx context.Context, by auth.Principal, in *unlinkedPerson) (*web.Reply[StaffMember], error) {
	return web.ReplyWith(web.Transact(ctx, r.db, func(tx *postgres.Tx) (StaffMember, error) {
		freed, err := people.Unlink(ctx, tx, by, in.ID, in.Body.Version)
		return StaffMember(freed), err
	}))
}
