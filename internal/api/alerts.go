package api

import (
	"context"
	"net/http"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/alerting"
	"github.com/vigil-health/vigil/internal/auth"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/store"
	"github.com/vigil-health/vigil/internal/store/db"
	"github.com/vigil-health/vigil/internal/web"
)

// Snooze holds back an alert's reminders.
type Snooze struct {
	Minutes int `json:"minutes" minimum:"1" maximum:"240"`
	Reason
}

type alertQuery struct {
	web.ListParams
	EncounterID uuid.UUID `query:"encounter_id"`
	Status      string    `query:"status" enum:"open,acknowledged,resolved,retracted,historical"`
	Ward        string    `query:"ward" doc:"Where the patient was when the alert was raised."`
}

func (r routes) alerts(router *web.Router) {
	act := func(ctx context.Context, action func(*store.Tx) (db.Alert, error)) (*web.Reply[events.Alert], error) {
		row, err := web.Transact(ctx, r.db, action)
		return web.ReplyWith(alerting.View(row), err)
	}
	web.Route(router, web.Operation{Route: "GET /alerts", Summary: "List alerts, oldest first", Roles: web.Clinical}, r.listAlerts)
	web.Route(router, web.Operation{Route: "POST /alerts/{id}/acknowledge", Summary: "Answer an alert, which stops its escalation", Roles: web.Staff},
		func(ctx context.Context, by auth.Principal, in *ByID) (*web.Reply[events.Alert], error) {
			return act(ctx, func(tx *store.Tx) (db.Alert, error) { return r.desk.Acknowledge(ctx, tx, by, in.ID) })
		})
	web.Route(router, web.Operation{Route: "POST /alerts/{id}/snooze", Summary: "Answer an alert and hold back its reminders", Roles: web.Staff},
		func(ctx context.Context, by auth.Principal, in *WithBody[Snooze]) (*web.Reply[events.Alert], error) {
			return act(ctx, func(tx *store.Tx) (db.Alert, error) {
				return r.desk.Snooze(ctx, tx, by, in.ID, time.Duration(in.Body.Minutes)*time.Minute, in.Body.Reason.Reason)
			})
		})
	web.Route(router, web.Operation{Route: "POST /alerts/{id}/resolve", Summary: "End an alert", Roles: web.Staff},
		func(ctx context.Context, by auth.Principal, in *WithBody[Reason]) (*web.Reply[events.Alert], error) {
			return act(ctx, func(tx *store.Tx) (db.Alert, error) { return r.desk.Resolve(ctx, tx, by, in.ID, in.Body.Reason) })
		})
	web.Route(router, web.Operation{Route: "POST /encounters/{id}/concerns", Summary: "Raise a staff concern, which always pages", Roles: web.Clinical, Status: http.StatusCreated},
		func(ctx context.Context, by auth.Principal, in *WithBody[Reason]) (*web.Reply[events.Alert], error) {
			return act(ctx, func(tx *store.Tx) (db.Alert, error) { return r.desk.RaiseConcern(ctx, tx, by, in.ID, in.Body.Reason) })
		})
}

func (r routes) listAlerts(ctx context.Context, by auth.Principal, in *alertQuery) (*web.Reply[web.List[events.Alert]], error) {
	after, err := web.After(in.ListParams, uuid.Nil)
	if err != nil {
		return nil, err
	}
	return web.ReplyWith(web.Transact(ctx, r.db, func(tx *store.Tx) (list web.List[events.Alert], err error) {
		rows, err := tx.ListAlerts(ctx, db.ListAlertsParams{After: after, EncounterID: optional(in.EncounterID), Status: in.Status, Ward: in.Ward, RowLimit: in.Fetch()})
		if err != nil {
			return list, err
		}
		list, err = web.Paginate(in.ListParams, rows, alerting.View, func(row db.Alert) uuid.UUID { return row.ID })
		AuditReads(ctx, tx, by, "alert.read", list.Items, func(alert events.Alert) *uuid.UUID { return alert.EncounterID })
		return list, err
	}))
}
