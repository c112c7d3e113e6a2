package api

import (
	"context"
	"net/http"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/monitor/alerts/alertsdb"
	"github.com/vigil-health/vigil/internal/platform/access"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/platform/wards"
	"github.com/vigil-health/vigil/internal/web"
)

// Shown says what the person who answers had in front of them.
type Shown struct {
	Version int64        `json:"version,omitempty" minimum:"1" doc:"Of this alert. Without it, the answer covers the alert as it stands, and those paged together with it."`
	Also    []ShownAlert `json:"also,omitempty" maxItems:"200" doc:"The patient's other alerts that were on screen, which are acknowledged too."`
	Note    string       `json:"note,omitempty" maxLength:"1000"`
}

// ShownAlert is an alert at one version.
type ShownAlert struct {
	ID      uuid.UUID `json:"id"`
	Version int64     `json:"version" minimum:"1"`
}

func (s *Shown) reply() triage.Reply {
	if s == nil {
		return triage.Reply{}
	}
	return triage.Reply{Version: s.Version, Note: s.Note, Also: sightings(s.Also)}
}

func sightings(shown []ShownAlert) (seen []triage.Sighting) {
	for _, alert := range shown {
		seen = append(seen, triage.Sighting{ID: alert.ID, Version: alert.Version})
	}
	return seen
}

// Snooze holds back an alert's reminders.
type Snooze struct {
	Minutes int `json:"minutes" minimum:"1" maximum:"240"`
	Reason
	Shown
}

// Resolution ends an alert.
type Resolution struct {
	Reason
	Shown
}

// AnsweredAlert is an alert as an answer has left it.
type AnsweredAlert struct {
	events.Alert
	Outdated   bool        `json:"outdated" doc:"This alert, or one under also, has asked again since the version given, and that is not answered."`
	Unanswered []uuid.UUID `json:"unanswered" doc:"The patient's alerts that are still escalating."`
}

// actionRequest asks for something to be done to one thing, and is safe to send again under a key.
type actionRequest[Body any] struct {
	ByID
	web.Idempotent
	Body Body
}

// keyedAction is what a key stands for. It has the action's name, since two actions may take the same body.
type keyedAction[Body any] struct {
	Action  string
	Request *actionRequest[Body]
}

// actOnce does the work at most once for the request's key. A retry gets the first reply, and answers nothing that came since.
func actOnce[Body, Result any](
	ctx context.Context, db *postgres.DB, by auth.Principal, action string, in *actionRequest[Body], work func(*postgres.Tx) (Result, error),
) (*web.Reply[Result], error) {
	return web.ReplyWith(web.Once(ctx, db, by, in.Key, keyedAction[Body]{action, in}, work))
}

type alertQuery struct {
	web.ListParams
	EncounterID uuid.UUID `query:"encounter_id"`
	Status      string    `query:"status" enum:"open,acknowledged,resolved,retracted,historical"`
	Ward        string    `query:"ward" doc:"Where the patient was when the alert was raised."`
}

func (r routes) alerts(router *web.Router) {
	web.Route(router, web.Operation{Route: "GET /alerts", Summary: "List alerts, oldest first", Roles: web.Recorders}, r.listAlerts)
	web.Route(router, web.Operation{
		Route: "POST /alerts/{id}/acknowledge", Summary: "Answer an alert, which stops its escalation", Roles: web.Staff,
	}, r.acknowledgeAlert)
	web.Route(router, web.Operation{
		Route: "POST /alerts/{id}/snooze", Summary: "Answer an alert and hold back its reminders", Roles: web.Staff,
	}, r.snoozeAlert)
	web.Route(router, web.Operation{Route: "POST /alerts/{id}/resolve", Summary: "End an alert", Roles: web.Staff}, r.resolveAlert)
	web.Route(router, web.Operation{
		Route: "POST /encounters/{id}/concerns", Summary: "Raise a staff concern, which always pages", Roles: web.Clinical, Status: http.StatusCreated,
	}, r.raiseConcern)
}

func (r routes) acknowledgeAlert(ctx context.Context, by auth.Principal, in *actionRequest[*Shown]) (*web.Reply[AnsweredAlert], error) {
	return actOnce(ctx, r.answers, by, "acknowledge", in, func(tx *postgres.Tx) (AnsweredAlert, error) {
		outcome, err := r.alertService.Acknowledge(ctx, tx, by, in.ID, in.Body.reply())
		return answeredAlert(outcome), err
	})
}

func (r routes) snoozeAlert(ctx context.Context, by auth.Principal, in *actionRequest[Snooze]) (*web.Reply[AnsweredAlert], error) {
	span := time.Duration(in.Body.Minutes) * time.Minute
	return actOnce(ctx, r.answers, by, "snooze", in, func(tx *postgres.Tx) (AnsweredAlert, error) {
		outcome, err := r.alertService.Snooze(ctx, tx, by, in.ID, in.Body.reply(), span, in.Body.Reason.Reason)
		return answeredAlert(outcome), err
	})
}

func (r routes) resolveAlert(ctx context.Context, by auth.Principal, in *actionRequest[Resolution]) (*web.Reply[AnsweredAlert], error) {
	return actOnce(ctx, r.answers, by, "resolve", in, func(tx *postgres.Tx) (AnsweredAlert, error) {
		outcome, err := r.alertService.Resolve(ctx, tx, by, in.ID, in.Body.reply(), in.Body.Reason.Reason)
		return answeredAlert(outcome), err
	})
}

func answeredAlert(outcome alerts.Outcome) AnsweredAlert {
	return AnsweredAlert{Alert: alerts.View(outcome.Alert), Outdated: outcome.Outdated, Unanswered: outcome.Unanswered}
}

func (r routes) raiseConcern(ctx context.Context, by auth.Principal, in *actionRequest[Reason]) (*web.Reply[events.Alert], error) {
	raise := r.alertService.RaiseConcern
	if in.Key != "" {
		raise = r.alertService.RaiseNewConcern // the key says which requests are retries
	}
	return actOnce(ctx, r.answers, by, "concern", in, func(tx *postgres.Tx) (events.Alert, error) {
		row, err := raise(ctx, tx, by, in.ID, in.Body.Reason)
		return alerts.View(row), err
	})
}

func (r routes) listAlerts(ctx context.Context, by auth.Principal, in *alertQuery) (*web.Reply[web.List[events.Alert]], error) {
	after, err := web.After(in.ListParams, uuid.Nil)
	if err != nil {
		return nil, err
	}
	ward, err := wards.Find(ctx, r.db, r.policy.Current(), in.Ward)
	if err != nil {
		return nil, err
	}
	reach := access.ReachOf(ctx)
	return web.ReplyWith(web.Transact(ctx, r.db, func(tx *postgres.Tx) (list web.List[events.Alert], err error) {
		rows, err := alertsdb.New(postgres.ByValue(tx)).ListAlerts(ctx, alertsdb.ListAlertsParams{
			After: after, EncounterID: optional(in.EncounterID), Status: in.Status, Ward: ward.Name, Formerly: ward.Formerly,
			Wards: reach.Wards(), Also: reach.Also(), RowLimit: in.Fetch(),
		})
		if err != nil {
			return list, err
		}
		list, err = web.Paginate(in.ListParams, rows, alerts.View, func(row models.Alert) uuid.UUID { return row.ID })
		AuditReads(ctx, tx, by, "alert.read", list.Items, func(alert events.Alert) *uuid.UUID { return alert.EncounterID })
		return list, err
	}))
}
