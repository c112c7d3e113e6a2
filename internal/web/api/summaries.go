package api

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/discharge"
	"github.com/vigil-health/vigil/internal/discharge/dischargedb"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/web"
)

// Signing makes a discharge summary final.
type Signing struct {
	Version int `json:"version" minimum:"1" doc:"The version that the physician read."`
}

// UnsignedSummary is a draft that waits for a physician.
type UnsignedSummary struct {
	EncounterID  uuid.UUID  `json:"encounter_id"`
	Version      int        `json:"version"`
	CreatedAt    time.Time  `json:"created_at"`
	Ward         string     `json:"ward"`
	DischargedAt *time.Time `json:"discharged_at,omitempty"`
	MRN          string     `json:"mrn"`
	Name         string     `json:"name"`
}

type summaryQuery struct {
	ByID
	Version int `query:"version" minimum:"1" doc:"Defaults to the latest."`
}

type draftQuery struct {
	web.ListParams
	Ward string `query:"ward"`
}

type writtenSummary struct {
	ContentType string `header:"Content-Type"`
	Policy      string `header:"Content-Security-Policy"`
	Body        []byte
}

// RegisterSummaries adds the routes of discharge summaries.
func RegisterSummaries(router *web.Router, service discharge.Service) {
	read := func(ctx context.Context, by auth.Principal, in *summaryQuery) (discharge.Summary, error) {
		return web.Transact(ctx, router.DB, func(tx *postgres.Tx) (discharge.Summary, error) { return service.Read(ctx, tx, by, in.ID, in.Version) })
	}
	written := func(format discharge.Format) func(context.Context, auth.Principal, *summaryQuery) (*writtenSummary, error) {
		return func(ctx context.Context, by auth.Principal, in *summaryQuery) (*writtenSummary, error) {
			summary, err := read(ctx, by, in)
			if err != nil {
				return nil, err
			}
			body, err := summary.Write(format, service.Policy.TimeZone.Location)
			return &writtenSummary{ContentType: format.MediaType(), Policy: "default-src 'none'; style-src 'unsafe-inline'", Body: body}, err
		}
	}
	web.Route(router, web.Operation{Route: "GET /encounters/{id}/discharge-summary", Summary: "Read the discharge summary; 404 until it is ready", Roles: web.Clinical},
		func(ctx context.Context, by auth.Principal, in *summaryQuery) (*web.Reply[discharge.Summary], error) {
			return web.ReplyWith(read(ctx, by, in))
		})
	web.Route(router, web.Operation{Route: "GET /encounters/{id}/discharge-summary/html", Summary: "Read the discharge summary as a page to print", Roles: web.Clinical}, written(discharge.HTML))
	web.Route(router, web.Operation{Route: "GET /encounters/{id}/discharge-summary/fhir", Summary: "Read the discharge summary as a FHIR document", Roles: web.Clinical}, written(discharge.FHIR))
	web.Route(router, web.Operation{Route: "POST /encounters/{id}/discharge-summary/sign", Summary: "Sign the discharge summary", Roles: web.Roles{auth.Physician}},
		func(ctx context.Context, by auth.Principal, in *WithBody[Signing]) (*web.Reply[discharge.Summary], error) {
			return web.ReplyWith(web.Transact(ctx, router.DB, func(tx *postgres.Tx) (discharge.Summary, error) {
				return service.Sign(ctx, tx, by, in.ID, in.Body.Version)
			}))
		})
	web.Route(router, web.Operation{Route: "GET /discharge-summaries/unsigned", Summary: "List the drafts that wait for a physician", Roles: web.Clinical},
		func(ctx context.Context, by auth.Principal, in *draftQuery) (*web.Reply[web.List[UnsignedSummary]], error) {
			return web.ReplyWith(web.Transact(ctx, router.DB, func(tx *postgres.Tx) (web.List[UnsignedSummary], error) { return listDrafts(ctx, tx, by, in) }))
		})
}

func listDrafts(ctx context.Context, tx *postgres.Tx, by auth.Principal, in *draftQuery) (list web.List[UnsignedSummary], err error) {
	after, err := web.After(in.ListParams, uuid.Nil)
	if err != nil {
		return list, err
	}
	rows, err := dischargedb.New(tx).ListDraftSummaries(ctx, dischargedb.ListDraftSummariesParams{After: after, Ward: in.Ward, RowLimit: in.Fetch()})
	if err != nil {
		return list, err
	}
	list, err = web.Paginate(in.ListParams, rows,
		func(row dischargedb.ListDraftSummariesRow) UnsignedSummary { return UnsignedSummary(row) }, func(row dischargedb.ListDraftSummariesRow) uuid.UUID { return row.EncounterID })
	AuditReads(ctx, tx, by, "summary.list", list.Items, func(draft UnsignedSummary) *uuid.UUID { return &draft.EncounterID })
	return list, err
}
