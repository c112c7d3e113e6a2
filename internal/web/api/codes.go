package api

import (
	"context"
	"net/http"
	"time"

	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/intake/inbox"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/web"
)

// SenderCode is a code of a sender's that Vigil does not know, or that an operator has mapped.
type SenderCode struct {
	Sender   string            `json:"sender"`
	System   string            `json:"system"`
	Code     string            `json:"code"`
	Label    string            `json:"label" doc:"The sender's words for it."`
	Measure  *string           `json:"measure" doc:"Null until it is mapped; empty if it is ignored."`
	Unit     string            `json:"unit,omitempty"`
	Units    map[string]string `json:"units,omitempty"`
	Answers  map[string]string `json:"answers,omitempty"`
	Reason   string            `json:"reason,omitempty" doc:"Why its results are held, while it is not mapped."`
	Seen     int64             `json:"seen" doc:"Messages that had it while it was not mapped."`
	LastSeen *time.Time        `json:"last_seen,omitempty"`
}

// SenderCodeOf is a stored code as the API shows it.
func SenderCodeOf(row models.SenderCode) SenderCode {
	code := SenderCode{
		Sender: row.Sender, System: row.System, Code: row.Code, Label: row.Label, Measure: row.Measure, Seen: row.Seen, LastSeen: row.LastSeen,
	}
	mapping := inbox.MappingOf(row)
	if mapping == nil {
		code.Reason = inbox.WhyUnmapped(terminology.NewCode(row.System, row.Code))
		return code
	}
	code.Unit = mapping.Unit
	code.Units = mapping.Units
	code.Answers = mapping.Answers
	return code
}

// CodeQuery filters the list of codes.
type CodeQuery struct {
	web.ListParams
	Sender   string `query:"sender"`
	Unmapped bool   `query:"unmapped"`
	Mapped   bool   `query:"mapped" doc:"Only those that are mapped or ignored."`
}

// ListCodes gives a page of senders' codes.
func ListCodes(ctx context.Context, db postgres.Querier, in CodeQuery) (web.List[SenderCode], error) {
	cursor := func(row models.SenderCode) [3]string { return [3]string{row.Sender, row.System, row.Code} }
	return web.ListPage(in.ListParams, [3]string{}, SenderCodeOf, cursor, func(after [3]string) ([]models.SenderCode, error) {
		return intakedb.New(db).ListSenderCodes(ctx, intakedb.ListSenderCodesParams{
			AfterSender: after[0], AfterSystem: after[1], AfterCode: after[2],
			Sender: in.Sender, OnlyUnmapped: in.Unmapped, OnlyMapped: in.Mapped, RowLimit: in.Fetch(),
		})
	})
}

// CodeChange is the latest change to a code's mapping, and how far its results have been read again.
type CodeChange struct {
	Sender    string    `json:"sender"`
	System    string    `json:"system"`
	Code      string    `json:"code"`
	ChangedBy string    `json:"changed_by"`
	ChangedAt time.Time `json:"changed_at"`
	Done      bool      `json:"done"`
	inbox.Progress
}

// CodeChangeQuery filters the list of changes.
type CodeChangeQuery struct {
	web.ListParams
	Sender string `query:"sender"`
}

// ListCodeChanges gives a page of changes, newest first.
func ListCodeChanges(ctx context.Context, db postgres.Querier, in CodeChangeQuery) (web.List[CodeChange], error) {
	type position struct {
		At time.Time
		ID int64
	}
	show := func(change *inbox.Change) CodeChange {
		return CodeChange{
			Sender: change.Sender, System: string(change.Code.System), Code: change.Code.Code,
			ChangedBy: change.By, ChangedAt: change.At, Done: change.IsDone(), Progress: change.Progress,
		}
	}
	cursor := func(change *inbox.Change) position { return position{At: change.At, ID: change.ID} }
	start := position{At: time.Now().AddDate(1, 0, 0)}
	return web.ListPage(in.ListParams, start, show, cursor, func(before position) ([]*inbox.Change, error) {
		return inbox.ListChanges(ctx, db, intakedb.ListCodeChangesParams{Before: before.At, BeforeID: before.ID, Sender: in.Sender, RowLimit: in.Fetch()})
	})
}

// NamedCode names a sender's code, in a query or a body.
type NamedCode struct {
	Sender string `json:"sender" query:"sender" required:"true" minLength:"1" maxLength:"500"`
	System string `json:"system" query:"system" maxLength:"500"`
	Code   string `json:"code" query:"code" required:"true" minLength:"1" maxLength:"500"`
}

func (n NamedCode) code() inbox.SenderCode {
	return inbox.SenderCode{Sender: n.Sender, Code: terminology.NewCode(n.System, n.Code)}
}

func registerCodes(router *web.Router, messages inbox.Inbox) {
	web.Route(router, web.Operation{Route: "PUT /codes", Summary: "Map or ignore a sender's code, and read its results again", Roles: web.Operators},
		func(ctx context.Context, by auth.Principal, in *struct{ Body inbox.Mapping }) (*web.Reply[SenderCode], error) {
			row, err := web.Transact(ctx, router.DB, func(tx *postgres.Tx) (models.SenderCode, error) { return messages.Map(ctx, tx, by, in.Body) })
			return web.ReplyWith(SenderCodeOf(row), err)
		})
	web.Route(router, web.Operation{
		Route: "DELETE /codes", Summary: "Remove a mapping, and read its results again", Roles: web.Operators, Status: http.StatusNoContent,
	},
		func(ctx context.Context, by auth.Principal, in *NamedCode) (*struct{}, error) {
			return nil, router.DB.InTx(ctx, func(tx *postgres.Tx) error { return messages.Unmap(ctx, tx, by, in.code()) })
		})
	web.Route(router, web.Operation{
		Route: "POST /codes/preview", Summary: "See what a mapping would do to the code's newest results", Roles: web.Operators,
	},
		func(ctx context.Context, by auth.Principal, in *struct{ Body inbox.Mapping }) (*web.Reply[inbox.Preview], error) {
			return web.ReplyWith(web.Transact(ctx, router.DB, func(tx *postgres.Tx) (inbox.Preview, error) {
				return messages.PreviewMap(ctx, tx, by, in.Body)
			}))
		})
	web.Route(router, web.Operation{Route: "POST /codes/preview-removal", Summary: "See what removing a mapping would do", Roles: web.Operators},
		func(ctx context.Context, by auth.Principal, in *struct{ Body NamedCode }) (*web.Reply[inbox.Preview], error) {
			return web.ReplyWith(web.Transact(ctx, router.DB, func(tx *postgres.Tx) (inbox.Preview, error) {
				return messages.PreviewUnmap(ctx, tx, by, in.Body.code())
			}))
		})
	web.Route(router, web.Operation{Route: "GET /codes", Summary: "List senders' own codes, and their mappings", Roles: web.Operators},
		func(ctx context.Context, _ auth.Principal, in *CodeQuery) (*web.Reply[web.List[SenderCode]], error) {
			return web.ReplyWith(ListCodes(ctx, router.DB, *in))
		})
	web.Route(router, web.Operation{
		Route: "GET /codes/changes", Summary: "List changes of mapping and their progress, newest first", Roles: web.Operators,
	},
		func(ctx context.Context, _ auth.Principal, in *CodeChangeQuery) (*web.Reply[web.List[CodeChange]], error) {
			return web.ReplyWith(ListCodeChanges(ctx, router.DB, *in))
		})
}
