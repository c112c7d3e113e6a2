package pager

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/paging"
	"github.com/vigil-health/vigil/internal/paging/pagingdb"
	"github.com/vigil-health/vigil/internal/paging/response"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
)

// CallbackPath starts the path at which a channel's service calls back, which goes on with the channel's name.
const CallbackPath = "/channels/"

// CallbackRoutes are the patterns that Callbacks serves.
var CallbackRoutes = []string{"POST " + CallbackPath + "{name}", "POST " + CallbackPath + "{name}/{rest...}"}

const maxCallbackBytes = 1 << 20

// Callbacks hands each request to the channel that it names.
func Callbacks(database *postgres.DB, service paging.Service, outlets []Outlet) http.Handler {
	handlers := map[string]http.Handler{}
	for _, outlet := range outlets {
		if channel, callsBack := outlet.Channel.(CallsBack); callsBack {
			handlers[string(outlet.Name)] = channel.Callbacks(Desk{db: database, paging: service, channel: outlet.Name})
		}
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handler := handlers[r.PathValue("name")]
		if handler == nil {
			http.Error(w, "no channel of that name takes callbacks", http.StatusNotFound)
			return
		}
		r.Body = http.MaxBytesReader(w, r.Body, maxCallbackBytes)
		handler.ServeHTTP(w, r)
	})
}

// Desk takes one channel's receipts and answers. It knows only what was sent on that channel.
type Desk struct {
	db      *postgres.DB
	paging  paging.Service
	channel escalation.Channel
}

// Receipt records that a message was delivered or, given a failure, that it will not be. A delivery is final, and a repeat changes nothing.
func (d Desk) Receipt(ctx context.Context, messageID uuid.UUID, failure error) error {
	parts, err := d.parts(ctx, messageID)
	if err != nil {
		return err
	}
	var faults []error
	for _, part := range parts {
		faults = append(faults, d.db.InTx(ctx, func(tx *postgres.Tx) error {
			if part.PageID == nil {
				_, err := pagingdb.New(tx).SettlePageMessage(ctx, settlement(messageID, nil, failure))
				return err
			}
			return settle(ctx, tx, messageID, *part.PageID, d.channel, failure)
		}))
	}
	return errors.Join(faults...)
}

// Pages are those that a message held. A test has none.
func (d Desk) Pages(ctx context.Context, messageID uuid.UUID) (ids []uuid.UUID, err error) {
	parts, err := d.parts(ctx, messageID)
	for _, part := range parts {
		if part.PageID != nil {
			ids = append(ids, *part.PageID)
		}
	}
	return ids, err
}

func (d Desk) parts(ctx context.Context, messageID uuid.UUID) ([]models.PageMessage, error) {
	parts, err := pagingdb.New(d.db).MessageParts(ctx, pagingdb.MessagePartsParams{ID: messageID, Channel: d.channel})
	if err != nil {
		return nil, fmt.Errorf("read message %s: %w", messageID, err)
	}
	return parts, nil
}

// PagesTo are the alarms that were sent to a number within the lifetime of a link, newest first.
func (d Desk) PagesTo(ctx context.Context, phone string) ([]uuid.UUID, error) {
	since := postgres.Now().Add(-d.paging.Policy.Current().Paging.LinkLifetime)
	return pagingdb.New(d.db).AlarmsSentTo(ctx, pagingdb.AlarmsSentToParams{Phone: phone, Channel: d.channel, Since: since})
}

// Answer is what someone said to a page, through a channel's service.
type Answer struct {
	PageID  uuid.UUID
	Decline bool
	// IsComing makes an acknowledgement the first step of a response.
	IsComing bool
	// By is empty for the person who was paged.
	By string
	// Note is whatever else they said.
	Note string
	// EventID is the service's own for this callback. A second use of it answers nothing.
	EventID string
}

// Answer acknowledges or declines a page, and gives words for whoever did so. They say why, if it was refused. An error is worth a retry.
func (d Desk) Answer(ctx context.Context, answer Answer) (words string, err error) {
	err = d.db.InTx(ctx, func(tx *postgres.Tx) error {
		words, err = d.answer(ctx, tx, answer)
		return err
	})
	if problem.Is(err, problem.KindConflict) || problem.Is(err, problem.KindNotFound) {
		return "Nothing was changed: " + err.Error() + ".", nil
	}
	return words, err
}

func (d Desk) answer(ctx context.Context, tx *postgres.Tx, answer Answer) (string, error) {
	id := answer.PageID
	messages, err := pagingdb.New(tx).MessagesOfPage(ctx, &id)
	if err != nil {
		return "", fmt.Errorf("read the messages of page %s: %w", id, err)
	}
	latest := slices.IndexFunc(messages, func(message models.PageMessage) bool { return message.Channel == d.channel })
	if latest < 0 {
		return "", problem.NotFound("no such page was sent this way")
	}
	page, episode, err := paging.ReadPage(ctx, tx, id)
	if err != nil {
		return "", err
	}
	if tx.Now.Sub(page.CreatedAt) > d.paging.Policy.Current().Paging.LinkLifetime {
		return "", problem.Conflict("", "the page is too old; use the latest one, or ring the ward")
	}
	fresh, err := pagingdb.New(tx).NoteCallback(ctx, pagingdb.NoteCallbackParams{Channel: d.channel, EventID: answer.EventID, PageID: id})
	if err != nil {
		return "", fmt.Errorf("note the callback: %w", err)
	}
	if fresh == 0 {
		return "", problem.Conflict("", "this answer has already been taken")
	}
	by := auth.Principal{Name: cmp.Or(Clip(oneLine(answer.By), longestName), page.Person), Role: auth.Recipient}
	switch {
	case answer.Decline:
		err = d.paging.Decline(ctx, tx, by, id, answer.Note)
	case answer.IsComing && page.EncounterID != nil && !paging.Superseded(page, episode):
		_, err = response.Service{Policy: d.paging.Policy}.ToPage(ctx, tx, by, id, response.Report{Step: response.OnMyWay, Note: answer.Note})
	default:
		err = d.paging.Acknowledge(ctx, tx, by, id, answer.Note)
	}
	if err != nil {
		return "", err
	}
	if err := settle(ctx, tx, messages[latest].ID, id, d.channel, nil); err != nil {
		return "", err
	}
	page, episode, err = paging.ReadPage(ctx, tx, id)
	return answerWords(page, episode), err
}

const longestName = 200

func answerWords(page models.Page, episode models.Episode) string {
	switch {
	case episode.ClosedAt != nil:
		return "This has ended, and needs no answer."
	case paging.Superseded(page, episode), paging.AwaitsAnswer(page, episode) && page.AcknowledgedAt != nil:
		return "Acknowledged. There is more that this page did not show, and paging goes on for that."
	case paging.AwaitsAnswer(page, episode):
		return "Declined. Paging goes on."
	default:
		return "Acknowledged by " + episode.AnsweredBy + "."
	}
}
