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

type auditQuery struct {
	web.ListParams
	EncounterID uuid.UUID `query:"encounter_id"`
	PatientID   uuid.UUID `query:"patient_id"`
	Actor       string    `query:"actor"`
}

func (r routes) audit(router *web.Router) {
	web.Route(router, web.Operation{Route: "GET /audit", Summary: "Read the audit trail, newest first", Roles: web.Operators},
		func(ctx context.Context, by auth.Principal, in *auditQuery) (*web.Reply[web.List[AuditEntry]], error) {
			before, err := web.After(in.ListParams, int64(math.MaxInt64))
			if err != nil {
				return nil, err
			}
			return web.ReplyWith(web.Transact(ctx, r.db, func(tx *postgres.Tx) (list web.List[AuditEntry], err error) {
				query := postgresdb.ListAuditEntriesParams{Before: before, EncounterID: optional(in.EncounterID), PatientID: optional(in.PatientID), Actor: in.Actor, RowLimit: in.Fetch()}
				rows, err := postgresdb.New(tx).ListAuditEntries(ctx, query)
				if err != nil {
					return list, err
				}
				tx.Audit(ctx, postgres.Entry{By: by, Action: "audit.read", EncounterID: query.EncounterID, PatientID: query.PatientID})
				return web.Paginate(in.ListParams, rows, func(row models.AuditEntry) AuditEntry { return AuditEntry(row) }, func(row models.AuditEntry) int64 { return row.ID })
			}))
		})
}
