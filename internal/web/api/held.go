package api

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/intake/inbox"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/web"
)

// HeldResult is a result that is not on the chart, in its sender's own words.
type HeldResult struct {
	ID          uuid.UUID  `json:"id"`
	MessageID   uuid.UUID  `json:"message_id" doc:"The inbound message that has it."`
	Code        string     `json:"code,omitempty" doc:"As system|code."`
	Label       string     `json:"label"`
	Value       string     `json:"value"`
	Unit        string     `json:"unit,omitempty"`
	Flag        string     `json:"flag,omitempty"`
	Time        string     `json:"time,omitempty" doc:"As the sender wrote it."`
	EffectiveAt *time.Time `json:"effective_at,omitempty" doc:"Absent if the time cannot be used."`
	Critical    bool       `json:"critical"`
	Cause       string     `json:"cause" enum:"unmapped,unreadable,ignored,not_admitted"`
	Reason      string     `json:"reason"`
	HeldAt      time.Time  `json:"held_at"`
}

func heldResultOf(row models.HeldResult) HeldResult {
	return HeldResult{
		ID: row.ID, MessageID: row.MessageID, Code: row.Code, Label: row.Label, Value: row.Value, Unit: row.Unit, Flag: row.Flag,
		Time: row.StatedTime, EffectiveAt: row.EffectiveAt, Critical: row.Critical, Cause: row.Cause, Reason: row.Reason, HeldAt: row.HeldAt,
	}
}

type heldQuery struct {
	ByID
	web.ListParams
}

func registerHeldResults(router *web.Router) {
	web.Route(router, web.Operation{
		Route: "GET /encounters/{id}/held-results", Summary: "List the results that could not be read, newest first",
		Roles: web.Clinical,
	},
		func(ctx context.Context, by auth.Principal, in *heldQuery) (*web.Reply[web.List[HeldResult]], error) {
			before, err := web.After(in.ListParams, uuid.Max)
			if err != nil {
				return nil, err
			}
			return web.ReplyWith(web.Transact(ctx, router.DB, func(tx *postgres.Tx) (list web.List[HeldResult], err error) {
				if _, err := ReadEncounter(ctx, tx, by, in.ID, "held_result.read"); err != nil {
					return list, err
				}
				rows, err := intakedb.New(tx).ListHeldResults(ctx, intakedb.ListHeldResultsParams{EncounterID: in.ID, Before: before, RowLimit: in.Fetch()})
				if err != nil {
					return list, err
				}
				return web.Paginate(in.ListParams, rows, heldResultOf, func(row models.HeldResult) uuid.UUID { return row.ID })
			}))
		})
}

// FileRows are results of a live file that may need a page which no score will raise.
type FileRows struct {
	Rows []inbox.FileRow `json:"rows" minItems:"1" maxItems:"1000"`
}

// FileRowsReceipt answers FileRows.
type FileRowsReceipt struct {
	Received int `json:"received"`
}

func registerFileRows(router *web.Router, messages inbox.Inbox) {
	operation := web.Operation{
		Route: "POST /encounters/{id}/held-results", Summary: "Hold, and page about, a live file's critical results that cannot be read", Roles: web.Recorders,
	}
	web.Route(router, operation, func(ctx context.Context, by auth.Principal, in *WithBody[FileRows]) (*web.Reply[FileRowsReceipt], error) {
		err := messages.DB.InTx(ctx, func(tx *postgres.Tx) error {
			stay, err := ReadEncounter(ctx, tx, by, in.ID, "held_result.record")
			if err != nil {
				return err
			}
			if stay.Encounter.Status != clinical.Active || stay.Encounter.Backfill {
				return problem.Conflict("", "the encounter is not a stay under way, so its results cannot be live")
			}
			patient := intake.Person{MRN: stay.Patient.MRN, Authority: stay.Patient.Authority}
			return messages.ReceiveFileRows(ctx, tx, by, patient, in.Body.Rows)
		})
		return web.ReplyWith(FileRowsReceipt{Received: len(in.Body.Rows)}, err)
	})
}
