package api

import (
	"context"
	"encoding/json"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/intake/inbox"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/web"
)

// InboundMessage is an HL7 message, a FHIR Bundle or Observation, or rows of a live file, without its content.
type InboundMessage struct {
	ID         uuid.UUID `json:"id"`
	Format     string    `json:"format" enum:"hl7,fhir,file"`
	Sender     string    `json:"sender"`
	ControlID  string    `json:"control_id,omitempty"`
	Event      string    `json:"event"`
	ReceivedAt time.Time `json:"received_at"`
	Repeats    int       `json:"repeats" doc:"How many times it came again."`
	Status     string    `json:"status" enum:"applied,held,refused"`
}

// InboundContent is a message with what it says. Reading it is audited.
type InboundContent struct {
	InboundMessage
	Notes []string `json:"notes" doc:"Why it was refused or is held, and what was left out."`
	Text  string   `json:"text"`
	Raw   []byte   `json:"raw" doc:"The bytes as they came."`
}

type messageQuery struct {
	web.ListParams
	Status string `query:"status" enum:"applied,held,refused"`
	Sender string `query:"sender"`
}

// RegisterInbox adds the routes by which operators look after the feeds, and clinicians see what they left unread.
func RegisterInbox(router *web.Router, messages inbox.Inbox) {
	registerSenders(router, messages)
	registerCodes(router, messages)
	registerHeldMessages(router, messages)
	registerHeldResults(router)
	registerFileRows(router, messages)
	read := func(ctx context.Context, by auth.Principal, in *ByID) (*web.Reply[InboundContent], error) {
		return web.ReplyWith(ReadMessage(ctx, router.DB, by, in.ID))
	}
	web.Route(router, web.Operation{Route: "GET /inbound-messages/{id}", Summary: "Read a message as it came", Roles: web.Staff}, read)
	web.Route(router, web.Operation{Route: "POST /inbound-messages/{id}/run", Summary: "Run a held or refused message again", Roles: web.Operators},
		func(ctx context.Context, by auth.Principal, in *ByID) (*web.Reply[InboundContent], error) {
			if err := messages.RunAgain(ctx, by, in.ID); err != nil {
				return nil, err
			}
			return read(ctx, by, in)
		})
	web.Route(router, web.Operation{Route: "GET /inbound-messages", Summary: "List messages, newest first", Roles: web.Operators},
		func(ctx context.Context, _ auth.Principal, in *messageQuery) (*web.Reply[web.List[InboundMessage]], error) {
			show := func(row intakedb.ListMessagesRow) InboundMessage { return InboundMessage(row) }
			cursor := func(row intakedb.ListMessagesRow) uuid.UUID { return row.ID }
			return web.Page(in.ListParams, uuid.Max, show, cursor,
				func(before uuid.UUID) ([]intakedb.ListMessagesRow, error) {
					return intakedb.New(postgres.ByValue(router.DB)).ListMessages(ctx, intakedb.ListMessagesParams{
						Before: before, Status: in.Status, Sender: in.Sender, RowLimit: in.Fetch(),
					})
				})
		})
}

func registerSenders(router *web.Router, messages inbox.Inbox) {
	web.Route(router, web.Operation{Route: "PUT /senders", Summary: "Replace an HL7 sender's settings", Roles: web.Operators},
		func(ctx context.Context, by auth.Principal, in *struct{ Body inbox.Sender }) (*web.Reply[inbox.Sender], error) {
			return web.ReplyWith(in.Body, router.DB.InTx(ctx, func(tx *postgres.Tx) error { return messages.SaveSender(ctx, tx, by, in.Body) }))
		})
	web.Route(router, web.Operation{Route: "GET /senders", Summary: "List the senders that have settings", Roles: web.Operators},
		func(ctx context.Context, _ auth.Principal, in *web.ListParams) (*web.Reply[web.List[inbox.Sender]], error) {
			return web.Page(*in, "", func(row models.Sender) (sender inbox.Sender) {
				_ = json.Unmarshal(row.Settings, &sender) // SaveSender wrote it
				return sender
			}, func(row models.Sender) string { return row.Name },
				func(after string) ([]models.Sender, error) {
					return intakedb.New(router.DB).ListSenders(ctx, intakedb.ListSendersParams{After: after, RowLimit: in.Fetch()})
				})
		})
}
