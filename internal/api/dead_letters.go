package api

import (
	"context"
	"fmt"
	"net/http"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/auth"
	"github.com/vigil-health/vigil/internal/cases"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/web"
)

// CaseDecision is the body of a retry or a discard of one case.
type CaseDecision struct {
	Reason
	CorrectionID uuid.UUID `json:"correction_id,omitzero" doc:"Retry with this corrected record in place of the original."`
}

// BulkDecision is the body of a retry or a discard of every open case that it selects.
type BulkDecision struct {
	Reason
	Group       string            `json:"group,omitempty"`
	Topic       events.Topic      `json:"topic,omitempty"`
	CauseCode   problem.CauseCode `json:"cause_code,omitempty"`
	EncounterID uuid.UUID         `json:"encounter_id,omitzero"`
	All         bool              `json:"all,omitempty" doc:"Needed when nothing else narrows the selection."`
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
	Status      cases.Status      `query:"status" enum:"open,retrying,waiting,resolved,discarded"`
	EncounterID uuid.UUID         `query:"encounter_id"`
}

// RegisterDeadLetters adds the routes by which operators see and decide cases.
func RegisterDeadLetters(router *web.Router, parked cases.Store) {
	operation := func(route, summary string) web.Operation {
		return web.Operation{Route: route, Summary: summary, Roles: web.Operators}
	}
	web.Route(router, operation("GET /dead-letters", "List cases, oldest first"),
		func(ctx context.Context, _ auth.Principal, in *caseQuery) (*web.Reply[web.List[cases.Case]], error) {
			after, err := web.After(in.ListParams, int64(0))
			if err != nil {
				return nil, err
			}
			filter := cases.Filter{Group: in.Group, Topic: in.Topic, CauseCode: in.CauseCode, Status: in.Status, EncounterID: optional(in.EncounterID)}
			listed, err := parked.List(ctx, filter, after, in.Fetch())
			if err != nil {
				return nil, err
			}
			return web.ReplyWith(web.Paginate(in.ListParams, listed, func(c cases.Case) cases.Case { return c }, func(c cases.Case) int64 { return c.Number }))
		})
	web.Route(router, operation("GET /dead-letters/summary", "Count the open cases by group, topic, cause and status"),
		func(ctx context.Context, _ auth.Principal, _ *struct{}) (*web.Reply[web.List[cases.CaseCount]], error) {
			counts, err := parked.Count(ctx)
			return web.ReplyWith(web.List[cases.CaseCount]{Items: counts}, err)
		})
	web.Route(router, operation("GET /dead-letters/{id}", "Read a case, with its record and corrections"),
		func(ctx context.Context, by auth.Principal, in *ByID) (*web.Reply[cases.CaseFile], error) {
			return web.ReplyWith(parked.Show(ctx, by, in.ID))
		})
	correct := operation("POST /dead-letters/{id}/corrections", "Store a corrected record, for a retry to name")
	correct.Status = http.StatusCreated
	web.Route(router, correct, func(ctx context.Context, by auth.Principal, in *WithBody[cases.RecordEdit]) (*web.Reply[cases.CorrectedRecord], error) {
		return web.ReplyWith(parked.Correct(ctx, by, in.ID, in.Body))
	})

	for verdict, verb := range map[cases.Verdict]string{cases.Retry: "Retry", cases.Discard: "Discard"} {
		web.Route(router, operation(fmt.Sprintf("POST /dead-letters/{id}/%s", verdict), verb+" a case"),
			func(ctx context.Context, by auth.Principal, in *WithBody[CaseDecision]) (*web.Reply[cases.Case], error) {
				return web.ReplyWith(parked.Decide(ctx, in.ID, cases.Decision{Verdict: verdict, By: by, Reason: in.Body.Reason.Reason, CorrectionID: in.Body.CorrectionID}))
			})
		web.Route(router, operation(fmt.Sprintf("POST /dead-letters/%s", verdict), verb+" open cases in bulk"),
			func(ctx context.Context, by auth.Principal, in *struct{ Body BulkDecision }) (*web.Reply[BulkOutcome], error) {
				filter := cases.Filter{Group: in.Body.Group, Topic: in.Body.Topic, CauseCode: in.Body.CauseCode, EncounterID: optional(in.Body.EncounterID)}
				if filter == (cases.Filter{}) && !in.Body.All {
					return nil, problem.Invalid("all", "name a group, topic, cause_code or encounter_id, or set this to %s every open case", verdict)
				}
				count, err := parked.DecideAll(ctx, filter, cases.Decision{Verdict: verdict, By: by, Reason: in.Body.Reason.Reason})
				return web.ReplyWith(BulkOutcome{Cases: count}, err)
			})
	}
}
