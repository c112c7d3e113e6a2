package api

import (
	"cmp"
	"context"
	"net/http"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/paging/response"
	"github.com/vigil-health/vigil/internal/paging/response/responsedb"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/web"
)

// ChartResponse is a step that is recorded with the patient's alerts in view.
type ChartResponse struct {
	response.Report
	Shown []ShownAlert `json:"shown,omitempty" maxItems:"200" doc:"The alerts that were on screen, which the step acknowledges. Without any it answers nothing."`
}

// Slip may say why a step is withdrawn.
type Slip struct {
	Reason string `json:"reason,omitempty" maxLength:"1000"`
}

type withdrawResponseRequest struct {
	ByID
	web.Idempotent
	Response uuid.UUID `path:"response"`
	Body     *Slip
}

func (r routes) responses(router *web.Router) {
	web.Route(router, web.Operation{
		Route: "POST /pages/{id}/responses", Summary: "Record a step of the response to a page, which answers what the page showed",
		Roles: web.Clinical, Status: http.StatusCreated,
	}, r.respondToPage)
	web.Route(router, web.Operation{
		Route: "POST /encounters/{id}/responses", Summary: "Record a step of the response to a patient", Roles: web.Clinical, Status: http.StatusCreated,
	}, r.respondToStay)
	web.Route(router, web.Operation{
		Route: "GET /encounters/{id}/responses", Summary: "List a stay's responses, oldest first", Roles: web.Clinical,
	}, r.listResponses)
	web.Route(router, web.Operation{
		Route: "POST /encounters/{id}/responses/{response}/withdraw", Summary: "Take back a step that was recorded by mistake", Roles: web.Clinical,
	}, r.withdrawResponse)
}

func (r routes) responseService() response.Service { return response.Service{Policy: r.policy} }

func (r routes) respondToPage(ctx context.Context, by auth.Principal, in *actionRequest[response.Report]) (*web.Reply[response.Receipt], error) {
	return actOnce(ctx, r.answers, by, "respond to page", in, func(tx *postgres.Tx) (response.Receipt, error) {
		return r.responseService().ToPage(ctx, tx, by, in.ID, in.Body)
	})
}

func (r routes) respondToStay(ctx context.Context, by auth.Principal, in *actionRequest[ChartResponse]) (*web.Reply[response.Receipt], error) {
	return actOnce(ctx, r.answers, by, "respond", in, func(tx *postgres.Tx) (response.Receipt, error) {
		return r.responseService().ToStay(ctx, tx, by, in.ID, sightings(in.Body.Shown), in.Body.Report)
	})
}

func (r routes) withdrawResponse(ctx context.Context, by auth.Principal, in *withdrawResponseRequest) (*web.Reply[response.Receipt], error) {
	reason := cmp.Or(in.Body, &Slip{}).Reason
	return web.ReplyWith(web.Once(ctx, r.answers, by, in.Key, in, func(tx *postgres.Tx) (response.Receipt, error) {
		return r.responseService().Withdraw(ctx, tx, by, in.ID, in.Response, reason)
	}))
}

func (r routes) listResponses(ctx context.Context, by auth.Principal, in *OfStay) (*web.Reply[web.List[response.Response]], error) {
	position := func(step response.Response) timedID { return timedID{step.RecordedAt, step.ID} }
	query := func(tx *postgres.Tx, after timedID) ([]response.Response, error) {
		return response.List(ctx, tx, responsedb.ListResponsesParams{EncounterID: in.ID, AfterTime: after.At, AfterID: after.ID, RowLimit: in.Fetch()})
	}
	return listOfStay(ctx, r.db, by, "response.read", *in, web.Itself[response.Response], position, query)
}
