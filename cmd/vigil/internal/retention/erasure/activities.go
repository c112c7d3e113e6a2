package erasure

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/google/uuid"
	"go.temporal.io/sdk/client"

	"github.com/vigil-health/vigil/cmd/vigil/internal/retention/retentiondb"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/platform/s3"
	"github.com/vigil-health/vigil/internal/platform/temporal"
	"github.com/vigil-health/vigil/internal/projection/lake"
	"github.com/vigil-health/vigil/internal/projection/search"
	"github.com/vigil-health/vigil/internal/reporting"
)

// Activities are the steps of the erasure workflow, which calls them by name. Each is safe to repeat.
// Their errors go into Temporal's history, so none may name the patient.
type Activities struct {
	DB        *postgres.DB
	Workflows client.Client
	// Search and Buckets are nil in a process that has no such server.
	Search  *search.Server
	Buckets *Buckets
}

// Buckets are all that hold patients.
type Buckets struct {
	Lake      lake.Lake
	Summaries *s3.Bucket
	Reports   reporting.Eraser
}

// erasure is one that has yet to finish.
type erasure struct {
	models.Erasure
	who identity
	ids erasedIDs
}

// step runs work for an erasure, unless it has finished, and shows the admin any failure.
func (a *Activities) step(ctx context.Context, id uuid.UUID, work func(erasure) error) error {
	queries := retentiondb.New(a.DB)
	row, err := queries.GetErasure(ctx, id)
	if err != nil || row.FinishedAt != nil {
		return err
	}
	e := erasure{Erasure: row, ids: erasedIDs{}}
	if err := json.Unmarshal(row.Identity, &e.who); err != nil {
		return fmt.Errorf("read whom erasure %s is about: %w", id, err)
	}
	ids, err := queries.ErasedIDs(ctx, id)
	if err != nil {
		return err
	}
	for _, erased := range ids {
		e.ids[erased.ID] = idKind(erased.Kind)
	}
	failure := work(e)
	outcome := retentiondb.NoteErasureProblemParams{ID: id}
	if failure != nil {
		outcome.Problem = failure.Error()
	}
	return errors.Join(failure, queries.NoteErasureProblem(ctx, outcome))
}

// ReadTimes follows EraseMessages, which may find that the patient was known earlier.
func (a *Activities) ReadTimes(ctx context.Context, id uuid.UUID) (flow.ErasureTimes, error) {
	row, err := retentiondb.New(a.DB).GetErasure(ctx, id)
	return flow.ErasureTimes{KnownSince: row.KnownSince, RecheckAt: row.RecheckAt}, err
}

// EndWorkflows ends those that have nothing left in Postgres to work on.
func (a *Activities) EndWorkflows(ctx context.Context, id uuid.UUID) error {
	workflowIDs := map[idKind]func(uuid.UUID) string{ofStay: flow.SummaryID, ofEpisode: flow.PagingID, ofBundle: flow.BundleID}
	return a.step(ctx, id, func(e erasure) error {
		for kind, workflowID := range workflowIDs {
			for _, process := range e.ids.of(kind) {
				if err := temporal.End(ctx, a.Workflows, workflowID(process), "", "The patient was erased."); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// Finish leaves nothing of the patient but ids.
func (a *Activities) Finish(ctx context.Context, id uuid.UUID) error {
	return a.step(ctx, id, func(e erasure) error {
		return a.DB.InTx(ctx, func(tx *postgres.Tx) error {
			finished, err := retentiondb.New(tx).FinishErasure(ctx, retentiondb.FinishErasureParams{ID: id, At: tx.Now, Kept: keptKinds})
			if finished > 0 {
				tx.Audit(ctx, postgres.Entry{By: auth.Vigil, Action: actionErased, PatientID: &e.PatientID})
			}
			return err
		})
	})
}
