package api

import (
	"context"
	"fmt"
	"net/http"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/recovery"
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
	Status      recovery.Status   `query:"status" enum:"open,retrying,waiting,resolved,discarded"`
	EncounterID uuid.UUID         `query:"encounter_id"`
}

// RegisterDeadLetters adds the routes by which operators see and decide cases.
func RegisterDeadLetters(router *web.Router, parked recovery.Cases) {
	operation := func(route, summary string) web.Operation {
		return web.Operation{Route: route, Summary: summary, Roles: web.Operators}
	}
	web.Route(router, operation("GET /dead-letters", "List cases, oldest first"),
		func(ctx context.Context, _ auth.Principal, in *caseQuery) (*web.Reply[web.List[recovery.Case]], error) {
			after, err := web.After(in.ListParams, int64(0))
			if err != nil {
				return nil, err
			}
			filter := recovery.Filter{Group: in.Group, Topic: in.Topic, CauseCode: in.CauseCode, Status: in.Status, EncounterID: optional(in.EncounterID)}
			listed, err := parked.List(ctx, filter, after, in.Fetch())
			if err != nil {
				return nil, err
			}
			return web.ReplyWith(web.Paginate(in.ListParams, listed, func(c recovery.Case) recovery.Case { return c }, func(c recovery.Case) int64 { return c.Number }))
		})
	web.Route(router, operation("GET /dead-letters/summary", "Count the open cases by group, topic, cause and status"),
		func(ctx context.Context, _ auth.Principal, _ *struct{}) (*web.Reply[web.List[recovery.CaseCount]], error) {
			counts, err := parked.Count(ctx)
			return web.ReplyWith(web.List[recovery.CaseCount]{Items: counts}, err)
		})
	web.Route(router, operation("GET /dead-letters/{id}", "Read a case, with its record and corrections"),
		func(ctx context.Context, by auth.Principal, in *ByID) (*web.Reply[recovery.CaseFile], error) {
			return web.ReplyWith(parked.Show(ctx, by, in.ID))
		})
	correct := operation("POST /dead-letters/{id}/corrections", "Store a corrected record, for a retry to name")
	correct.Status = http.StatusCreated
	web.Route(router, correct, func(ctx context.Context, by auth.Principal, in *WithBody[recovery.RecordEdit]) (*web.Reply[recovery.CorrectedRecord], error) {
		return web.ReplyWith(parked.Correct(ctx, by, in.ID, in.Body))
	})

	for verdict, verb := range map[recovery.Verdict]string{recovery.Retry: "Retry", recovery.Discard: "Discard"} {
		web.Route(router, operation(fmt.Sprintf("POST /dead-letters/{id}/%s", verdict), verb+" a case"),
			func(ctx context.Context, by auth.Principal, in *WithBody[CaseDecision]) (*web.Reply[recovery.Case], error) {
				return web.ReplyWith(parked.Decide(ctx, in.ID, recovery.Decision{Verdict: verdict, By: by, Reason: in.Body.Reason.Reason, CorrectionID: in.Body.CorrectionID}))
			})
		web.Route(router, operation(fmt.Sprintf("POST /dead-letters/%s", verdict), verb+" open cases in bulk"),
			func(ctx context.Context, by auth.Principal, in *struct{ Body BulkDecision }) (*web.Reply[BulkOutcome], error) {
				filter := recovery.Filter{Group: in.Body.Group, Topic: in.Body.Topic, CauseCode: in.Body.CauseCode, EncounterID: optional(in.Body.EncounterID)}
				if filter == (recovery.Filter{}) && !in.Body.All {
					return nil, problem.Invalid("all", "name a group, topic, cause_code or encounter_id, or set this to %s every open case", verdict)
				}
				count, err := parked.DecideAll(ctx, filter, recovery.Decision{Verdict: verdict, By: by, Reason: in.Body.Reason.Reason})
				return web.ReplyWith(BulkOutcome{Cases: count}, err)
			})
	}
}
