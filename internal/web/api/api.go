// Package api is the JSON interface to patients, encounters, readings, scores and alerts.
package api

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/web"
)

type routes struct {
	senders      *postgres.DB
	answers      *postgres.DB
	group        *intake.Group
	db           *postgres.DB
	policy       *policies.Live
	intake       intake.Service
	alertService alerts.Service
	gate         *intake.BackfillGate
}

// Register adds the routes. Changes to a patient, a stay or a chart go through senders, so that neither they nor reads can stop the other.
func Register(router *web.Router, senders *postgres.DB, hospital *policies.Live) {
	r := routes{
		db: router.DB, senders: senders, answers: router.Answers,
		group: intake.NewGroup(senders), policy: hospital, intake: intake.Service{Policy: hospital},
		alertService: alerts.Service{Policy: hospital}, gate: &intake.BackfillGate{DB: senders},
	}
	r.patients(router)
	r.encounters(router)
	r.settings(router)
	r.observations(router)
	r.measures(router)
	r.scores(router)
	r.customRules(router)
	r.policies(router)
	r.alerts(router)
	r.timeline(router)
	r.bundles(router)
	r.treatmentCodes(router)
	r.pages(router)
	r.responses(router)
	r.rota(router)
	r.wards(router)
	r.audit(router)
	r.emergencies(router)
}

// ByID is the path parameter of a route about one thing.
type ByID struct {
	ID uuid.UUID `path:"id"`
}

// OfStay asks for a page of one stay's list.
type OfStay struct {
	ByID
	web.ListParams
}

// WithBody is a request that acts on one thing.
type WithBody[B any] struct {
	ByID
	Body B
}

// Reason is the body of an action that must say why.
type Reason struct {
	Reason string `json:"reason" minLength:"1" maxLength:"1000"`
}

// timedID is a position in a list that is ordered by time.
type timedID struct {
	At time.Time
	ID uuid.UUID
}

func optional(id uuid.UUID) *uuid.UUID {
	if id == uuid.Nil {
		return nil
	}
	return &id
}

// ReadEncounter reads an encounter and audits the action for which it was read.
func ReadEncounter(ctx context.Context, tx *postgres.Tx, by auth.Principal, id uuid.UUID, action postgres.Action) (chartdb.GetEncounterRow, error) {
	row, err := chartdb.New(tx).GetEncounter(ctx, id)
	if postgres.IsNoRows(err) {
		return row, problem.NotFound("there is no encounter %s", id)
	}
	if err != nil {
		return row, fmt.Errorf("read encounter %s: %w", id, err)
	}
	tx.Audit(ctx, postgres.Entry{By: by, Action: action, EncounterID: &id})
	return row, nil
}

// listOfStay answers with a page of one stay's rows, and audits the action.
func listOfStay[Row, Item, Position any](
	ctx context.Context, db *postgres.DB, by auth.Principal, action postgres.Action, in OfStay,
	view func(Row) Item, position func(Row) Position, query func(tx *postgres.Tx, after Position) ([]Row, error),
) (*web.Reply[web.List[Item]], error) {
	var start Position
	return web.Page(in.ListParams, start, view, position, func(after Position) ([]Row, error) {
		return web.Transact(ctx, db, func(tx *postgres.Tx) ([]Row, error) {
			if _, err := ReadEncounter(ctx, tx, by, in.ID, action); err != nil {
				return nil, err
			}
			return query(tx, after)
		})
	})
}

// AuditReads records one read for each encounter that a list showed, and one for all its items that belong to none.
func AuditReads[Item any](
	ctx context.Context, tx *postgres.Tx, by auth.Principal, action postgres.Action, items []Item, encounterOf func(Item) *uuid.UUID,
) {
	seen := map[uuid.UUID]bool{}
	for _, item := range items {
		id := uuid.Nil
		if encounter := encounterOf(item); encounter != nil {
			id = *encounter
		}
		if !seen[id] {
			seen[id] = true
			tx.Audit(ctx, postgres.Entry{By: by, Action: action, EncounterID: optional(id)})
		}
	}
}
