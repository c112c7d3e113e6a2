package api

import (
	"context"
	"net/http"
	"slices"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/recovery"
	"github.com/vigil-health/vigil/internal/web"
)

// CaseDecision is the body of a retry or a discard of one case, and of other groups' cases of its record.
type CaseDecision struct {
	Reason
	recovery.Scope
	EditID   uuid.UUID `json:"correction_id,omitzero" doc:"Retry with this correction in place of the latest."`
	Original bool      `json:"original,omitempty" doc:"Retry the original record, though it has been corrected."`
}

// BulkDecision is the body of a retry or a discard of every open case that it selects.
type BulkDecision struct {
	Reason
	Group       string            `json:"group,omitempty" doc:"Decide for this group alone."`
	Topic       events.Topic      `json:"topic,omitempty"`
	CauseCode   problem.CauseCode `json:"cause_code,omitempty"`
	EncounterID uuid.UUID         `json:"encounter_id,omitzero"`
	All         bool              `json:"all,omitempty" doc:"Needed when nothing else narrows the selection."`
	Original    bool              `json:"original,omitempty" doc:"Retry the original records, though they have been corrected."`
}

// BulkOutcome counts the cases that a decision changed.
type BulkOutcome struct {
	Cases int `json:"cases"`
}

type caseQuery struct {
	web.ListParams
	Group       string            `query:"group"`
	Topic       events.Topic      `query:"topic"`
	CauseCode   problem.CauseCode `query:"cause_code"`
	Status      recovery.Status   `query:"status" enum:"open,retrying,waiting,resolved,discarded"`
	EncounterID uuid.UUID         `query:"encounter_id"`
	RecordID    uuid.UUID         `query:"record_id"`
}

type deadLetterRoutes struct{ cases recovery.Cases }

// RegisterDeadLetters adds the routes by which operators see and decide cases.
func RegisterDeadLetters(router *web.Router, cases recovery.Cases) {
	r := deadLetterRoutes{cases: cases}
	operation := func(route, summary string) web.Operation {
		return web.Operation{Route: route, Summary: summary, Roles: web.Operators}
	}
	edit := operation("POST /dead-letters/{id}/corrections", "Correct a record, for every later retry")
	edit.Status = http.StatusCreated

	web.Route(router, operation("GET /dead-letters", "List cases, oldest first"), r.list)
	web.Route(router, operation("GET /dead-letters/summary", "Count the open cases by group, topic, cause and status"), r.count)
	web.Route(router, operation("GET /dead-letters/{id}", "Read a case, with its record and edits"), r.show)
	web.Route(router, edit, r.edit)
	web.Route(router, operation("POST /dead-letters/{id}/retry", "Retry a case, with other groups' cases of its record"), r.decide(recovery.Retry))
	web.Route(router, operation("POST /dead-letters/{id}/discard", "Discard a case, with other groups' cases of its record"), r.decide(recovery.Discard))
	web.Route(router, operation("POST /dead-letters/retry", "Retry open cases in bulk"), r.decideAll(recovery.Retry))
	web.Route(router, operation("POST /dead-letters/discard", "Discard open cases in bulk"), r.decideAll(recovery.Discard))
}

func (r deadLetterRoutes) list(ctx context.Context, _ auth.Principal, in *caseQuery) (*web.Reply[web.List[recovery.Case]], error) {
	after, err := web.After(in.ListParams, int64(0))
	if err != nil {
		return nil, err
	}
	filter := recovery.Filter{Group: in.Group, Topic: in.Topic, CauseCode: in.CauseCode, Status: in.Status, EncounterID: optional(in.EncounterID)}
	var listed []recovery.Case
	if in.RecordID == uuid.Nil {
		listed, err = r.cases.List(ctx, filter, after, in.Fetch())
	} else {
		listed, err = r.cases.OfRecord(ctx, in.RecordID, filter)
		listed = slices.DeleteFunc(listed, func(c recovery.Case) bool { return c.Number <= after })
	}
	if err != nil {
		return nil, err
	}
	item := func(c recovery.Case) recovery.Case { return c }
	position := func(c recovery.Case) int64 { return c.Number }
	return web.ReplyWith(web.Paginate(in.ListParams, listed, item, position))
}

func (r deadLetterRoutes) count(ctx context.Context, _ auth.Principal, _ *struct{}) (*web.Reply[web.List[recovery.CaseCount]], error) {
	counts, err := r.cases.Count(ctx)
	return web.ReplyWith(web.List[recovery.CaseCount]{Items: counts}, err)
}

func (r deadLetterRoutes) show(ctx context.Context, by auth.Principal, in *ByID) (*web.Reply[recovery.CaseDetail], error) {
	return web.ReplyWith(r.cases.Show(ctx, by, in.ID))
}

func (r deadLetterRoutes) edit(ctx context.Context, by auth.Principal, in *WithBody[recovery.RecordEdit]) (*web.Reply[recovery.EditedRecord], error) {
	return web.ReplyWith(r.cases.Edit(ctx, by, in.ID, in.Body))
}

type (
	decideHandler    = func(context.Context, auth.Principal, *WithBody[CaseDecision]) (*web.Reply[recovery.Decided], error)
	decideAllHandler = func(context.Context, auth.Principal, *struct{ Body BulkDecision }) (*web.Reply[BulkOutcome], error)
)

func (r deadLetterRoutes) decide(verdict recovery.Verdict) decideHandler {
	return func(ctx context.Context, by auth.Principal, in *WithBody[CaseDecision]) (*web.Reply[recovery.Decided], error) {
		decision := recovery.Decision{
			Verdict: verdict, By: by, Reason: in.Body.Reason.Reason, Scope: in.Body.Scope, EditID: in.Body.EditID, Original: in.Body.Original,
		}
		return web.ReplyWith(r.cases.Decide(ctx, in.ID, decision))
	}
}

func (r deadLetterRoutes) decideAll(verdict recovery.Verdict) decideAllHandler {
	return func(ctx context.Context, by auth.Principal, in *struct{ Body BulkDecision }) (*web.Reply[BulkOutcome], error) {
		body := in.Body
		filter := recovery.Filter{Group: body.Group, Topic: body.Topic, CauseCode: body.CauseCode, EncounterID: optional(body.EncounterID)}
		if filter == (recovery.Filter{}) && !body.All {
			return nil, problem.Invalid("all", "name a group, topic, cause_code or encounter_id, or set this to %s every open case", verdict)
		}
		scope := recovery.Scope{OnlyThisGroup: body.Group != ""}
		decision := recovery.Decision{Verdict: verdict, By: by, Reason: body.Reason.Reason, Scope: scope, Original: body.Original}
		count, err := r.cases.DecideAll(ctx, filter, decision)
		return web.ReplyWith(BulkOutcome{Cases: count}, err)
	}
}
