package api

import (
	"context"
	"math"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/platform/postgres/postgresdb"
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

// ListAudit gives a page of the audit trail, newest first. Reading it is audited too.
func ListAudit(ctx context.Context, db *postgres.DB, by auth.Principal, in AuditQuery) (web.List[AuditEntry], error) {
	view := func(row models.AuditEntry) AuditEntry { return AuditEntry(row) }
	position := func(row models.AuditEntry) int64 { return row.ID }
	encounterID := optional(in.EncounterID)
	patientID := optional(in.PatientID)
	return web.ListPage(in.ListParams, math.MaxInt64, view, position, func(before int64) ([]models.AuditEntry, error) {
		return web.Transact(ctx, db, func(tx *postgres.Tx) ([]models.AuditEntry, error) {
			tx.Audit(ctx, postgres.Entry{By: by, Action: "audit.read", EncounterID: encounterID, PatientID: patientID})
			return postgresdb.New(tx).ListAuditEntries(ctx, postgresdb.ListAuditEntriesParams{
				Before: before, EncounterID: encounterID, PatientID: patientID, Actor: in.Actor, RowLimit: in.Fetch(),
			})
		})
	})
}
