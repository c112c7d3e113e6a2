package api

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical/care"
	"github.com/vigil-health/vigil/internal/monitor/bundles"
	"github.com/vigil-health/vigil/internal/monitor/bundles/bundlesdb"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/web"
)

// BundleKind is a definition, under the name that opens it.
type BundleKind struct {
	Protocol care.Protocol `json:"protocol"`
	care.Definition
}

// BundleOpening starts a bundle.
type BundleOpening struct {
	Protocol care.Protocol `json:"protocol,omitempty" maxLength:"100" doc:"A kind from GET /bundle-kinds. A sepsis bundle's defaults to the hospital's."`
	TimeZero time.Time     `json:"time_zero,omitzero" doc:"When the need was recognised. Defaults to now."`
}

// ElementOutcome says what became of an element.
type ElementOutcome struct {
	Status     care.ElementStatus `json:"status" enum:"done,contraindicated,not_done" doc:"not_done takes back what was recorded before."`
	At         time.Time          `json:"at,omitzero" doc:"When it was really done, or started. Defaults to now."`
	FinishedAt time.Time          `json:"finished_at,omitzero" doc:"When a treatment such as fluids had run. Until it is given, the definition's runs_for is assumed."`
	Reason     string             `json:"reason,omitempty" maxLength:"1000" doc:"Needed unless it was done."`
}

// RulingOut says that a bundle is not needed.
type RulingOut struct {
	Reason
	OrderedBy string `json:"ordered_by,omitempty" maxLength:"200" doc:"The clinician who decided so. Anyone but a physician must give it."`
}

type openBundleRequest struct {
	ByID
	web.Idempotent
	Body BundleOpening
}

type elementRequest struct {
	ByID
	Name care.ElementName `path:"name" maxLength:"100"`
	Body ElementOutcome
}

// bundleRoutes serve every kind of bundle or, with a group, only that group's.
type bundleRoutes struct {
	routes
	service bundles.Service
	group   care.Group
	// path and noun name the bundles in routes and in summaries, and ending the route that rules one out.
	path, noun, ending string
}

func (r routes) bundles(router *web.Router) {
	service := bundles.Service{Policy: r.policy}
	web.Route(router, web.Operation{Route: "GET /bundle-kinds", Summary: "List the kinds of bundle", Roles: web.Recorders}, r.listBundleKinds)
	bundleRoutes{routes: r, service: service, path: "/bundles", noun: "care bundle", ending: "cancel"}.add(router)
	bundleRoutes{routes: r, service: service, group: care.Sepsis, path: "/sepsis-bundles", noun: "sepsis bundle", ending: "rule-out"}.add(router)
}

func (r routes) listBundleKinds(context.Context, auth.Principal, *struct{}) (*web.Reply[web.List[BundleKind]], error) {
	var kinds web.List[BundleKind]
	for _, name := range r.policy.Current().Bundles.Names() {
		kinds.Items = append(kinds.Items, BundleKind{name, *r.policy.Current().Bundles[name]})
	}
	return web.ReplyWith(kinds, nil)
}

func (r bundleRoutes) add(router *web.Router) {
	ofStay := " /encounters/{id}" + r.path
	one := " " + r.path + "/{id}"
	web.Route(router, web.Operation{Route: "POST" + ofStay, Summary: "Open a " + r.noun, Roles: web.Clinical, Status: http.StatusCreated}, r.open)
	web.Route(router, web.Operation{Route: "GET" + ofStay, Summary: "List a stay's " + r.noun + "s, oldest first", Roles: web.Recorders}, r.list)
	web.Route(router, web.Operation{Route: "GET" + one, Summary: "Read a " + r.noun, Roles: web.Recorders}, r.read)
	web.Route(router, web.Operation{Route: "PUT" + one + "/elements/{name}", Summary: "Record an element of a " + r.noun, Roles: web.Recorders}, r.record)
	end := one + "/" + r.ending
	web.Route(router, web.Operation{Route: "POST" + end, Summary: "End a " + r.noun + " that is not needed", Roles: web.Clinical}, r.ruleOut)
}

func (r bundleRoutes) open(ctx context.Context, by auth.Principal, in *openBundleRequest) (*web.Reply[care.Bundle], error) {
	protocol := in.Body.Protocol
	if r.group == care.Sepsis {
		protocol = cmp.Or(protocol, r.policy.Current().SepsisBundles.Protocol)
	}
	return web.ReplyWith(web.Once(ctx, r.answers, by, in.Key, in, func(tx *postgres.Tx) (care.Bundle, error) {
		if err := r.policy.Current().Bundles.Check(protocol, r.group); err != nil {
			return care.Bundle{}, err
		}
		return r.service.Open(ctx, tx, by, in.ID, protocol, in.Body.TimeZero)
	}))
}

func (r bundleRoutes) list(ctx context.Context, by auth.Principal, in *OfStay) (*web.Reply[web.List[care.Bundle]], error) {
	now := postgres.Now()
	view := func(bundle care.Bundle) care.Bundle { return bundle.AsOf(now) }
	position := func(bundle care.Bundle) uuid.UUID { return bundle.ID }
	query := func(tx *postgres.Tx, after uuid.UUID) ([]care.Bundle, error) {
		wanted := bundlesdb.ListBundlesParams{EncounterID: in.ID, OnlyGroup: string(r.group), After: after, RowLimit: in.Fetch()}
		rows, err := bundlesdb.New(tx).ListBundles(ctx, wanted)
		if err != nil {
			return nil, err
		}
		return bundles.FromRows(rows...)
	}
	return listOfStay(ctx, r.db, by, "bundle.read", *in, view, position, query)
}

func (r bundleRoutes) get(ctx context.Context, tx *postgres.Tx, id uuid.UUID) (care.Bundle, error) {
	bundle, err := bundles.Get(ctx, tx, id)
	if err == nil && r.group != "" && bundle.Group != r.group {
		return care.Bundle{}, problem.NotFound("there is no %s %s", r.noun, id)
	}
	return bundle, err
}

func (r bundleRoutes) read(ctx context.Context, by auth.Principal, in *ByID) (*web.Reply[care.Bundle], error) {
	return web.ReplyWith(web.Transact(ctx, r.db, func(tx *postgres.Tx) (care.Bundle, error) {
		bundle, err := r.get(ctx, tx, in.ID)
		if err != nil {
			return bundle, err
		}
		tx.Audit(ctx, postgres.Entry{By: by, Action: "bundle.read", EncounterID: &bundle.EncounterID})
		return bundle.AsOf(tx.Now), nil
	}))
}

func (r bundleRoutes) record(ctx context.Context, by auth.Principal, in *elementRequest) (*web.Reply[care.Bundle], error) {
	if err := in.Body.checkRole(by); err != nil {
		return nil, err
	}
	record := care.StaffRecord{Status: in.Body.Status, At: in.Body.At, FinishedAt: in.Body.FinishedAt, Reason: in.Body.Reason}
	return web.ReplyWith(web.Transact(ctx, r.answers, func(tx *postgres.Tx) (care.Bundle, error) {
		if bundle, err := r.get(ctx, tx, in.ID); err != nil {
			return bundle, err
		}
		return r.service.Record(ctx, tx, by, in.ID, in.Name, record)
	}))
}

func (r bundleRoutes) ruleOut(ctx context.Context, by auth.Principal, in *WithBody[RulingOut]) (*web.Reply[care.Bundle], error) {
	return web.ReplyWith(web.Transact(ctx, r.answers, func(tx *postgres.Tx) (care.Bundle, error) {
		if bundle, err := r.get(ctx, tx, in.ID); err != nil {
			return bundle, err
		}
		return r.service.RuleOut(ctx, tx, by, in.ID, in.Body.OrderedBy, in.Body.Reason.Reason)
	}))
}
