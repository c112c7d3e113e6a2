package api

import (
	"context"
	"strings"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/intake/inbox"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/web"
)

// ReadMessage gives an inbound message as it came, and audits the read.
func ReadMessage(ctx context.Context, database *postgres.DB, by auth.Principal, id uuid.UUID) (InboundContent, error) {
	return web.Transact(ctx, database, func(tx *postgres.Tx) (InboundContent, error) {
		row, err := inbox.LockMessage(ctx, tx, id)
		if err != nil {
			return InboundContent{}, err
		}
		tx.Audit(ctx, postgres.Entry{By: by, Action: "message.read", Detail: "message " + id.String()})
		heading := InboundMessage{
			ID: row.ID, Format: row.Format, Sender: row.Sender, ControlID: row.ControlID, Event: row.Event,
			ReceivedAt: row.ReceivedAt, Repeats: row.Repeats, Status: row.Status,
		}
		text := strings.ReplaceAll(strings.ToValidUTF8(string(row.Raw), "\ufffd"), "\r", "\n")
		return InboundContent{InboundMessage: heading, Notes: row.Notes, Text: text, Raw: row.Raw}, nil
	})
}
