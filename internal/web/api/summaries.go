package api

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/discharge"
	"github.com/vigil-health/vigil/internal/discharge/dischargedb"
	"github.com/vigil-health/vigil/internal/platform/access"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/wards"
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

type summaryRoutes struct {
	db      *postgres.DB
	service discharge.Service
}

// RegisterSummaries adds the routes of discharge summaries.
func RegisterSummaries(router *web.Router, service discharge.Service) {
	r := summaryRoutes{db: router.DB, service: service}
	web.Route(router, web.Operation{
		Route: "GET /encounters/{id}/discharge-summary", Summary: "Read the discharge summary; 404 until it is ready", Roles: web.Clinical,
	}, r.read)
	web.Route(router, web.Operation{
		Route: "GET /encounters/{id}/discharge-summary/html", Summary: "Read the discharge summary as a page to print", Roles: web.Clinical,
	}, r.readAs(discharge.HTML))
	web.Route(router, web.Operation{
		Route: "GET /encounters/{id}/discharge-summary/fhir", Summary: "Read the discharge summary as a FHIR document", Roles: web.Clinical,
	}, r.readAs(discharge.FHIR))
	web.Route(router, web.Operation{
		Route: "PUT /encounters/{id}/discharge-summary/notes", Summary: "Write your own text in the discharge summary, which makes a new draft",
		Roles: web.Roles{auth.Physician},
	}, r.editNotes)
	web.Route(router, web.Operation{
		Route: "POST /encounters/{id}/discharge-summary/sign", Summary: "Sign the discharge summary", Roles: web.Roles{auth.Physician},
	}, r.sign)
	web.Route(router, web.Operation{
		Route: "GET /discharge-summaries/unsigned", Summary: "List the drafts that wait for a physician", Roles: web.Clinical,
	}, r.listUnsigned)
}

// reply gives the summary that some work ends with, linked to its previous version.
func (r summaryRoutes) reply(ctx context.Context, work func(*postgres.Tx) (discharge.Summary, error)) (*web.Reply[discharge.Summary], error) {
	summary, err := web.Transact(ctx, r.db, work)
	linkPrevious(&summary, "")
	return web.ReplyWith(summary, err)
}

// linkPrevious takes what a format adds to the summary's path.
func linkPrevious(summary *discharge.Summary, ending string) {
	if previous := summary.Previous; previous != nil {
		previous.URL = fmt.Sprintf("%s/encounters/%s/discharge-summary%s?version=%d", web.Prefix, summary.EncounterID, ending, previous.Version)
	}
}

func (r summaryRoutes) read(ctx context.Context, by auth.Principal, in *summaryQuery) (*web.Reply[discharge.Summary], error) {
	return r.reply(ctx, func(tx *postgres.Tx) (discharge.Summary, error) {
		return r.service.Read(ctx, tx, by, in.ID, in.Version)
	})
}

func (r summaryRoutes) readAs(format discharge.Format) func(context.Context, auth.Principal, *summaryQuery) (*writtenSummary, error) {
	const contentPolicy = "default-src 'none'; style-src 'unsafe-inline'"
	return func(ctx context.Context, by auth.Principal, in *summaryQuery) (*writtenSummary, error) {
		summary, err := r.read(ctx, by, in)
		if err != nil {
			return nil, err
		}
		linkPrevious(&summary.Body, "/"+string(format))
		body, err := summary.Body.Write(format, summary.Body.Zone(r.service.Policy.Current()))
		if err != nil {
			return nil, err
		}
		return &writtenSummary{ContentType: format.MediaType(), Policy: contentPolicy, Body: body}, nil
	}
}

func (r summaryRoutes) sign(ctx context.Context, by auth.Principal, in *WithBody[Signing]) (*web.Reply[discharge.Summary], error) {
	return r.reply(ctx, func(tx *postgres.Tx) (discharge.Summary, error) {
		return r.service.Sign(ctx, tx, by, in.ID, in.Body.Version)
	})
}

func (r summaryRoutes) editNotes(ctx context.Context, by auth.Principal, in *WithBody[discharge.NotesEdit]) (*web.Reply[discharge.Summary], error) {
	return r.reply(ctx, func(tx *postgres.Tx) (discharge.Summary, error) {
		return r.service.EditNotes(ctx, tx, by, in.ID, in.Body)
	})
}

func (r summaryRoutes) listUnsigned(ctx context.Context, by auth.Principal, in *draftQuery) (*web.Reply[web.List[UnsignedSummary]], error) {
	ward, err := wards.Find(ctx, r.db, r.service.Policy.Current(), in.Ward)
	if err != nil {
		return nil, err
	}
	return web.ReplyWith(ListUnsigned(ctx, r.db, by, ward, in.ListParams))
}

// ListUnsigned lists a ward's drafts, or every ward's, and audits the read of each.
func ListUnsigned(ctx context.Context, db *postgres.DB, by auth.Principal, ward wards.Filter, params web.ListParams) (web.List[UnsignedSummary], error) {
	view := func(row dischargedb.ListDraftSummariesRow) UnsignedSummary { return UnsignedSummary(row) }
	position := func(row dischargedb.ListDraftSummariesRow) uuid.UUID { return row.EncounterID }
	return web.Transact(ctx, db, func(tx *postgres.Tx) (web.List[UnsignedSummary], error) {
		list, err := web.ListPage(params, uuid.Nil, view, position, func(after uuid.UUID) ([]dischargedb.ListDraftSummariesRow, error) {
			reach := access.ReachOf(ctx)
			query := dischargedb.ListDraftSummariesParams{
				After: after, Ward: ward.Name, Formerly: ward.Formerly, Wards: reach.Wards(), Also: reach.Also(), RowLimit: params.Fetch(),
			}
			return dischargedb.New(tx).ListDraftSummaries(ctx, query)
		})
		if err != nil {
			return list, err
		}
		AuditReads(ctx, tx, by, "summary.list", list.Items, func(draft UnsignedSummary) *uuid.UUID { return &draft.EncounterID })
		return list, nil
	})
}
