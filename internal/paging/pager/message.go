package pager

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/paging/pagingdb"
	"github.com/vigil-health/vigil/internal/paging/rota"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// keepTimeout is the longest that a message waits to be stored before it is sent.
const keepTimeout = time.Second

// Message is what a channel sends in one attempt.
type Message struct {
	ID uuid.UUID
	To rota.Contact
	// Pages are one, or in a storm several, worst first. They hold only what the channel may say.
	Pages []Page
}

// MessageState is how far a message is known to have got.
type MessageState string

// The states of a message. One that is MessageAccepted awaits its receipt.
const (
	MessageAccepted  MessageState = "accepted"
	MessageDelivered MessageState = "delivered"
	MessageFailed    MessageState = "failed"
)

func newMessage(outlet Outlet, to rota.Contact, pages ...Page) Message {
	message := Message{ID: uuid.New(), To: to}
	for _, page := range pages {
		message.Pages = append(message.Pages, page.within(outlet.Detail))
	}
	return message
}

// Headline is that of the worst page.
func (m Message) Headline() string {
	if len(m.Pages) == 1 {
		return m.Pages[0].Headline()
	}
	return fmt.Sprintf("%d pages, the worst: %s", len(m.Pages), m.Pages[0].Headline())
}

// Text is the whole message, for a person to read.
func (m Message) Text() string {
	if len(m.Pages) == 1 {
		return m.Pages[0].Text
	}
	parts := []string{m.Headline()}
	for _, page := range m.Pages {
		parts = append(parts, page.Text)
	}
	return strings.Join(parts, "\n\n")
}

// sending is what came of one attempt.
type sending struct {
	Sent
	messageID uuid.UUID
	failure   error
}

// transmit stores the message first, since a callback may come before the service's reply. It goes even if that fails.
func (p *Pager) transmit(ctx context.Context, outlet Outlet, message Message) sending {
	if outlet.keepsMessages() {
		keeping, cancel := context.WithTimeout(ctx, keepTimeout)
		err := keep(keeping, p.DB, outlet, message)
		cancel()
		if err != nil {
			slog.Warn("could not store a message before sending it", "channel", outlet.Name, "error", err)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	sent, failure := outlet.Send(ctx, message)
	return sending{Sent: sent, messageID: message.ID, failure: failure}
}

func keep(ctx context.Context, db postgres.Querier, outlet Outlet, message Message) error {
	now := postgres.Now()
	first := message.Pages[0]
	if first.Kind == escalation.Test {
		return pagingdb.New(db).InsertTestMessage(ctx, pagingdb.InsertTestMessageParams{ID: message.ID, Channel: outlet.Name, SentAt: now})
	}
	row := pagingdb.InsertPageMessageParams{ID: message.ID, Channel: outlet.Name, Phone: message.To.Phone, SentAt: now}
	for _, page := range message.Pages {
		row.PageIds = append(row.PageIds, page.ID)
	}
	if _, follows := outlet.Channel.(Follower); follows && first.Kind == escalation.Alarm {
		// An answer that overtook the page on its way would be dropped. An attempt that seemed to fail may yet have arrived.
		settled := now.Add(sendTimeout)
		row.FollowAt = &settled
	}
	return pagingdb.New(db).InsertPageMessage(ctx, row)
}
