package api

import (
	"context"
	"net/http"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical/sepsis"
	"github.com/vigil-health/vigil/internal/monitor/bundles"
	"github.com/vigil-health/vigil/internal/monitor/bundles/bundlesdb"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/web"
)

// BundleOpening starts a sepsis bundle.
type BundleOpening struct {
	Protocol sepsis.Protocol `json:"protocol,omitempty" enum:"hour-1,sep-1" doc:"Defaults to the hospital's."`
	TimeZero time.Time       `json:"time_zero,omitzero" doc:"When sepsis was recognised. Defaults to now."`
}

// ElementOutcome says what became of an element.
type ElementOutcome struct {
	Status     sepsis.ElementStatus `json:"status" enum:"done,contraindicated,not_done" doc:"not_done takes back what was recorded before."`
	At         time.Time            `json:"at,omitzero" doc:"When it was really done, or started. Defaults to now."`
	FinishedAt time.Time            `json:"finished_at,omitzero" doc:"Fluids only: when they had run. Taken as an hour after the start until it is given."`
	Reason     string               `json:"reason,omitempty" maxLength:"1000" doc:"Needed unless it was done."`
}

// RulingOut says that it is not sepsis.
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
	Name sepsis.ElementName `path:"name" enum:"lactate,blood_cultures,antibiotics,repeat_lactate,fluids,vasopressors,reassessment"`
	Body ElementOutcome
}

func (r routes) bundles(router *web.Router) {
	service := bundles.Service{Policy: r.policy}
	web.Route(router, web.Operation{
		Route: "POST /encounters/{id}/sepsis-bundles", Summary: "Open a sepsis bundle", Roles: web.Clinical, Status: http.StatusCreated,
	},
		func(ctx context.Context, by auth.Principal, in *openBundleRequest) (*web.Reply[sepsis.Bundle], error) {
			return web.ReplyWith(web.Once(ctx, r.answers, by, in.Key, in, func(tx *postgres.Tx) (sepsis.Bundle, error) {
				return service.Open(ctx, tx, by, in.ID, in.Body.Protocol, in.Body.TimeZero)
			}))
		})
	web.Route(router, web.Operation{
		Route: "GET /encounters/{id}/sepsis-bundles", Summary: "List a stay's sepsis bundles, oldest first", Roles: web.Recorders,
	}, r.listBundles)
	web.Route(router, web.Operation{Route: "GET /sepsis-bundles/{id}", Summary: "Read a sepsis bundle", Roles: web.Recorders},
		func(ctx context.Context, by auth.Principal, in *ByID) (*web.Reply[sepsis.Bundle], error) {
			return web.ReplyWith(web.Transact(ctx, r.db, func(tx *postgres.Tx) (sepsis.Bundle, error) {
				bundle, err := bundles.Get(ctx, tx, in.ID)
				if err != nil {
					return bundle, err
				}
				tx.Audit(ctx, postgres.Entry{By: by, Action: "bundle.read", EncounterID: &bundle.EncounterID})
				return bundle.AsOf(tx.Now), nil
			}))
		})
	web.Route(router, web.Operation{
		Route: "PUT /sepsis-bundles/{id}/elements/{name}", Summary: "Record what became of an element", Roles: web.Recorders,
	},
		func(ctx context.Context, by auth.Principal, in *elementRequest) (*web.Reply[sepsis.Bundle], error) {
			if err := in.Body.checkRole(by); err != nil {
				return nil, err
			}
			record := sepsis.StaffRecord{Status: in.Body.Status, At: in.Body.At, FinishedAt: in.Body.FinishedAt, Reason: in.Body.Reason}
			return web.ReplyWith(web.Transact(ctx, r.answers, func(tx *postgres.Tx) (sepsis.Bundle, error) {
				return service.Record(ctx, tx, by, in.ID, in.Name, record)
			}))
		})
	web.Route(router, web.Operation{
		Route: "POST /sepsis-bundles/{id}/rule-out", Summary: "End a bundle because it is not sepsis", Roles: web.Clinical,
	},
		func(ctx context.Context, by auth.Principal, in *WithBody[RulingOut]) (*web.Reply[sepsis.Bundle], error) {
			return web.ReplyWith(web.Transact(ctx, r.answers, func(tx *postgres.Tx) (sepsis.Bundle, error) {
				return service.RuleOut(ctx, tx, by, in.ID, in.Body.OrderedBy, in.Body.Reason.Reason)
			}))
		})
}

func (r routes) listBundles(ctx context.Context, by auth.Principal, in *OfStay) (*web.Reply[web.List[sepsis.Bundle]], error) {
	now := postgres.Now()
	view := func(row models.SepsisBundle) sepsis.Bundle { return sepsis.Bundle(row).AsOf(now) }
	position := func(row models.SepsisBundle) uuid.UUID { return row.ID }
	query := func(tx *postgres.Tx, after uuid.UUID) ([]models.SepsisBundle, error) {
		return bundlesdb.New(tx).ListBundles(ctx, bundlesdb.ListBundlesParams{EncounterID: in.ID, After: after, RowLimit: in.Fetch()})
	}
	return listOfStay(ctx, r.db, by, "bundle.read", *in, view, position, query)
}
