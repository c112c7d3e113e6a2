// Package erasure deletes a patient at an admin's request: their record and stays at once, and then every copy, by a workflow.
package erasure

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	"github.com/google/uuid"
	"go.temporal.io/sdk/client"

	"github.com/vigil-health/vigil/cmd/vigil/internal/retention/retentiondb"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/platform/temporal"
	"github.com/vigil-health/vigil/internal/web"
	"github.com/vigil-health/vigil/internal/web/api"
)

// startTimeout is short, since the reconciler starts the workflow if this cannot.
const startTimeout = 3 * time.Second

// Erasure says who had a patient erased, when and why, and how far that has come.
type Erasure struct {
	ID          uuid.UUID  `json:"id"`
	PatientID   uuid.UUID  `json:"patient_id"`
	RequestedAt time.Time  `json:"requested_at"`
	RequestedBy string     `json:"requested_by"`
	Reason      string     `json:"reason"`
	Problem     string     `json:"problem,omitempty" doc:"Why the step in hand last failed. It is tried until it works."`
	FinishedAt  *time.Time `json:"finished_at,omitempty" doc:"Absent while copies may remain."`
}

func view(row models.Erasure) Erasure {
	return Erasure{
		ID: row.ID, PatientID: row.PatientID, RequestedAt: row.RequestedAt, RequestedBy: row.RequestedBy, Reason: row.Reason,
		Problem: row.Problem, FinishedAt: row.FinishedAt,
	}
}

// Desk takes admins' requests.
type Desk struct {
	Workflows client.Client
	// HasSearch and HasBuckets say which servers this process was given.
	HasSearch, HasBuckets bool
}

type listing struct {
	web.ListParams
	PatientID uuid.UUID `query:"patient_id"`
}

// Register adds the routes, which are for admins alone.
func (d Desk) Register(router *web.Router) {
	web.Route(router, web.Operation{Route: "POST /patients/{id}/erase", Summary: "Erase a patient for good", Status: http.StatusAccepted},
		func(ctx context.Context, by auth.Principal, in *api.WithBody[Request]) (*web.Reply[Erasure], error) {
			row, err := web.Transact(ctx, router.DB, func(tx *postgres.Tx) (models.Erasure, error) { return d.erase(ctx, tx, by, in.ID, in.Body) })
			if err == nil && row.FinishedAt == nil {
				d.start(ctx, row.ID)
			}
			return web.ReplyWith(view(row), err)
		})
	web.Route(router, web.Operation{Route: "GET /erasures", Summary: "List erasures, newest first"},
		func(ctx context.Context, _ auth.Principal, in *listing) (*web.Reply[web.List[Erasure]], error) {
			query := retentiondb.ListErasuresParams{RowLimit: in.Fetch()}
			if in.PatientID != uuid.Nil {
				query.PatientID = &in.PatientID
			}
			position := func(row models.Erasure) uuid.UUID { return row.ID }
			return web.Page(in.ListParams, uuid.Max, view, position, func(before uuid.UUID) ([]models.Erasure, error) {
				query.Before = before
				return retentiondb.New(router.DB).ListErasures(ctx, query)
			})
		})
}

func (d Desk) start(ctx context.Context, id uuid.UUID) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if _, err := temporal.Start(ctx, d.Workflows, flow.Erasure(id)); err != nil {
		slog.Warn("could not start an erasure, which is left to the reconciler", "erasure_id", id, "error", err)
	}
}
