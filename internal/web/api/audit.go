package api

import (
	"context"
	"fmt"
	"math"
	"regexp"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/platform/access"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/platform/postgres/postgresdb"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/web"
)

// AuditEntry says who did what.
type AuditEntry struct {
	ID            int64      `json:"id"`
	At            time.Time  `json:"at"`
	Actor         string     `json:"actor"`
	Role          auth.Role  `json:"role"`
	Action        string     `json:"action"`
	EncounterID   *uuid.UUID `json:"encounter_id,omitempty"`
	PatientID     *uuid.UUID `json:"patient_id,omitempty"`
	Detail        string     `json:"detail,omitempty"`
	CorrelationID string     `json:"correlation_id,omitempty"`
}

// AuditQuery selects entries. A zero field selects any.
type AuditQuery struct {
	web.ListParams
	EncounterID uuid.UUID `query:"encounter_id"`
	PatientID   uuid.UUID `query:"patient_id"`
	Actor       string    `query:"actor"`
}

func (r routes) audit(router *web.Router) {
	web.Route(router, web.Operation{Route: "GET /audit", Summary: "Read the audit trail, newest first", Roles: web.Operators},
		func(ctx context.Context, by auth.Principal, in *AuditQuery) (*web.Reply[web.List[AuditEntry]], error) {
			return web.ReplyWith(ListAudit(ctx, r.db, by, *in))
		})
}

// auditedID is what an entry is about, such as "alert" and its id.
var auditedID = regexp.MustCompile(`(alert|bundle|observation|page) [0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

// quotesChart reports whether an action's detail may have a clinician's words or what was done, which are not for operators.
func quotesChart(action string) bool {
	subject, _, _ := strings.Cut(action, ".")
	switch subject {
	case "alert", "bundle", "observation":
		return true
	case "encounter":
		return action != "encounter.expire"
	default:
		return action == "page.decline"
	}
}

// ListAudit gives a page of the audit trail, newest first. Reading it is audited too.
func ListAudit(ctx context.Context, db *postgres.DB, by auth.Principal, in AuditQuery) (web.List[AuditEntry], error) {
	reach := access.ReachOf(ctx)
	if reach != nil && in.EncounterID == uuid.Nil {
		return web.List[AuditEntry]{}, problem.Forbidden("you are limited to some sites or wards, so give the encounter_id of a stay on one of them")
	}
	if err := reach.Check(ctx, db, access.Stay, in.EncounterID); err != nil {
		return web.List[AuditEntry]{}, err
	}
	view := func(row models.AuditEntry) AuditEntry {
		if by.Role != auth.Admin && quotesChart(row.Action) {
			row.Detail = auditedID.FindString(row.Detail)
		}
		return AuditEntry(row)
	}
	position := func(row models.AuditEntry) int64 { return row.ID }
	return web.ListPage(in.ListParams, math.MaxInt64, view, position, func(before int64) ([]models.AuditEntry, error) {
		return web.Transact(ctx, db, func(tx *postgres.Tx) ([]models.AuditEntry, error) {
			tx.Audit(ctx, postgres.Entry{By: by, Action: "audit.read", EncounterID: optional(in.EncounterID), PatientID: optional(in.PatientID)})
			return in.entries(ctx, tx, before)
		})
	})
}

func (q AuditQuery) entries(ctx context.Context, tx *postgres.Tx, before int64) ([]models.AuditEntry, error) {
	trail := postgresdb.New(postgres.ByValue(tx))
	switch {
	case q.EncounterID != uuid.Nil || q.PatientID != uuid.Nil:
		stays, err := q.stays(ctx, tx)
		if err != nil {
			return nil, err
		}
		return trail.AuditEntriesOfPatient(ctx, postgresdb.AuditEntriesOfPatientParams{
			Stays: stays, PatientID: optional(q.PatientID), EncounterID: optional(q.EncounterID), Actor: q.Actor, Before: before, RowLimit: q.Fetch(),
		})
	case q.Actor != "":
		return trail.AuditEntriesOfActor(ctx, postgresdb.AuditEntriesOfActorParams{Actor: q.Actor, Before: before, RowLimit: q.Fetch()})
	default:
		return trail.ListAuditEntries(ctx, postgresdb.ListAuditEntriesParams{Before: before, RowLimit: q.Fetch()})
	}
}

// stays are those that meet both the encounter filter and the patient filter.
func (q AuditQuery) stays(ctx context.Context, tx *postgres.Tx) ([]uuid.UUID, error) {
	if q.PatientID == uuid.Nil {
		return []uuid.UUID{q.EncounterID}, nil
	}
	encounters, err := chartdb.New(tx).EncountersOfPatient(ctx, q.PatientID)
	if err != nil {
		return nil, fmt.Errorf("read the stays of patient %s: %w", q.PatientID, err)
	}
	var stays []uuid.UUID
	for _, encounter := range encounters {
		if q.EncounterID == uuid.Nil || q.EncounterID == encounter.ID {
			stays = append(stays, encounter.ID)
		}
	}
	return stays, nil
}
