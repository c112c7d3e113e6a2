package api

import (
	"cmp"
	"context"
	"fmt"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/intake/inbox"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/web"
)

const (
	mostRowsOfMessage = 20
	// Counting stops at these, so that a monitor's stream of one unknown code cannot slow the page.
	mostMessagesCounted = 100_000
	mostMessagesSorted  = 5_000
	mostKinds           = 200
)

// HeldMessage is a held message, with the rows that hold it.
type HeldMessage struct {
	InboundMessage
	Notes   []string     `json:"notes"`
	Results []HeldResult `json:"results" doc:"Up to 20, the critical ones first. A message from before an upgrade may have only notes."`
	More    bool         `json:"more" doc:"It has more held rows."`
}

// HeldMessageQuery filters the list of held messages.
type HeldMessageQuery struct {
	web.ListParams
	Sender string `query:"sender"`
	Cause  string `query:"cause" enum:"unmapped,unreadable,not_admitted"`
	Code   string `query:"code" doc:"As system|code."`
}

// ListHeldMessages gives a page, newest first, and audits each message on it.
func ListHeldMessages(ctx context.Context, database *postgres.DB, by auth.Principal, in HeldMessageQuery) (web.List[HeldMessage], error) {
	show := func(row intakedb.ListHeldMessagesRow) HeldMessage {
		heading := InboundMessage{
			ID: row.ID, Format: row.Format, Sender: row.Sender, ControlID: row.ControlID, Event: row.Event,
			ReceivedAt: row.ReceivedAt, Repeats: row.Repeats, Status: row.Status,
		}
		return HeldMessage{InboundMessage: heading, Notes: row.Notes, Results: []HeldResult{}}
	}
	cursor := func(row intakedb.ListHeldMessagesRow) uuid.UUID { return row.ID }
	return web.Transact(ctx, database, func(tx *postgres.Tx) (web.List[HeldMessage], error) {
		list, err := web.ListPage(in.ListParams, uuid.Max, show, cursor, func(before uuid.UUID) ([]intakedb.ListHeldMessagesRow, error) {
			return intakedb.New(postgres.ByValue(tx)).ListHeldMessages(ctx, intakedb.ListHeldMessagesParams{
				Before: before, Sender: in.Sender, Cause: in.Cause, Code: in.Code, RowLimit: in.Fetch(),
			})
		})
		if err != nil {
			return list, err
		}
		return list, addHeldRows(ctx, tx, by, list.Items)
	})
}

func addHeldRows(ctx context.Context, tx *postgres.Tx, by auth.Principal, messages []HeldMessage) error {
	query := intakedb.RowsOfHeldMessagesParams{RowLimit: mostRowsOfMessage + 1}
	byID := map[uuid.UUID]*HeldMessage{}
	for n := range messages {
		query.Ids = append(query.Ids, messages[n].ID)
		byID[messages[n].ID] = &messages[n]
	}
	rows, err := intakedb.New(tx).RowsOfHeldMessages(ctx, query)
	if err != nil {
		return fmt.Errorf("read the rows of held messages: %w", err)
	}
	stays := map[uuid.UUID]*uuid.UUID{}
	for _, row := range rows {
		message := byID[row.MessageID]
		stays[row.MessageID] = cmp.Or(stays[row.MessageID], row.EncounterID)
		if len(message.Results) == mostRowsOfMessage {
			message.More = true
			continue
		}
		message.Results = append(message.Results, heldResultOf(row))
	}
	for _, message := range messages {
		tx.Audit(ctx, postgres.Entry{By: by, Action: "held_result.read", EncounterID: stays[message.ID], Detail: "message " + message.ID.String()})
	}
	return nil
}

// HeldSummary counts what is held.
type HeldSummary struct {
	Messages int64      `json:"messages" doc:"Counted up to 100,000."`
	Kinds    []HeldKind `json:"kinds" doc:"Those with critical results first."`
	Partial  bool       `json:"partial" doc:"The kinds are those of the newest 5,000 messages, and there are more."`
}

// HeldKind is the results that are held for one reason.
type HeldKind struct {
	Sender   string `json:"sender"`
	Cause    string `json:"cause" enum:"unmapped,unreadable,not_admitted"`
	Code     string `json:"code,omitempty" doc:"As system|code."`
	Label    string `json:"label,omitempty"`
	Messages int64  `json:"messages"`
	Results  int64  `json:"results"`
	Critical int64  `json:"critical"`
}

// SummariseHeld shows no patient's value.
func SummariseHeld(ctx context.Context, db postgres.Querier) (HeldSummary, error) {
	queries := intakedb.New(postgres.ByValue(db))
	rows, err := queries.CountHolds(ctx, intakedb.CountHoldsParams{MostMessages: mostMessagesSorted, RowLimit: mostKinds})
	if err != nil {
		return HeldSummary{}, fmt.Errorf("count the held results: %w", err)
	}
	count, err := intakedb.New(db).CountHeldMessages(ctx, mostMessagesCounted)
	if err != nil {
		return HeldSummary{}, fmt.Errorf("count the held messages: %w", err)
	}
	summary := HeldSummary{Messages: count, Kinds: make([]HeldKind, len(rows)), Partial: count > mostMessagesSorted}
	for n, row := range rows {
		summary.Kinds[n] = HeldKind(row)
		if row.Cause == "not_admitted" {
			summary.Kinds[n].Label = "" // they are of any code
		}
	}
	return summary, nil
}

func registerHeldMessages(router *web.Router, messages inbox.Inbox) {
	web.Route(router, web.Operation{
		Route: "GET /held-messages", Summary: "List held messages with their rows and reasons, newest first", Roles: web.Operators,
	},
		func(ctx context.Context, by auth.Principal, in *HeldMessageQuery) (*web.Reply[web.List[HeldMessage]], error) {
			return web.ReplyWith(ListHeldMessages(ctx, router.DB, by, *in))
		})
	web.Route(router, web.Operation{Route: "GET /held-messages/summary", Summary: "Count what is held, by sender and reason", Roles: web.Operators},
		func(ctx context.Context, _ auth.Principal, _ *struct{}) (*web.Reply[HeldSummary], error) {
			return web.ReplyWith(SummariseHeld(ctx, router.DB))
		})
	web.Route(router, web.Operation{
		Route: "POST /held-messages/dismiss", Summary: "Dismiss a held result, a message, or all of a kind", Roles: web.Operators,
	},
		func(ctx context.Context, by auth.Principal, in *struct{ Body inbox.Dismissal }) (*web.Reply[inbox.Dismissed], error) {
			return web.ReplyWith(messages.Dismiss(ctx, by, in.Body))
		})
}
