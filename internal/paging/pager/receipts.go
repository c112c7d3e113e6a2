package pager

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/paging/pagingdb"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/ticker"
)

// receiptPoll is how often a pager looks for a receipt, which may have come to any process with the api role.
const receiptPoll = 250 * time.Millisecond

var errNoReceipt = errors.New("no receipt came in time")

// awaitReceipt returns nil once the message is delivered, or the page no longer rests on it.
// A receipt that comes after it has given up still counts, since the Desk records it.
func (l leg) awaitReceipt(ctx context.Context, messageID uuid.UUID, out *outgoing) error {
	until := time.Now().Add(max(0, time.Until(out.giveUpAt)) + answerGrace)
	for time.Now().Before(until) {
		if !ticker.Sleep(ctx, receiptPoll) {
			return ctx.Err()
		}
		var now pagingdb.AwaitedMessageRow
		err := l.inTx(ctx, func(tx *postgres.Tx) (err error) {
			now, err = pagingdb.New(tx).AwaitedMessage(ctx, pagingdb.AwaitedMessageParams{ID: messageID, PageID: &l.id})
			return err
		})
		switch {
		case err != nil:
			return Refused(fmt.Errorf("look for the receipt of page %s: %w", l.id, err))
		case now.Status == escalation.Delivered:
			l.carried.Store(true)
			return nil
		case MessageState(now.State) == MessageFailed:
			return Refused(errors.New(now.Error))
		case now.Answered:
			// An answer by the page's link is as good as a receipt.
			l.carried.Store(true)
			return l.inTx(ctx, func(tx *postgres.Tx) error { return settle(ctx, tx, messageID, l.id, l.outlet.Name, nil) })
		case now.Overtaken, now.Status == escalation.Withdrawn:
			return l.inTx(ctx, func(tx *postgres.Tx) error { return pagingdb.New(tx).WithdrawPage(ctx, l.id) })
		}
	}
	if err := l.inTx(ctx, func(tx *postgres.Tx) error { return record(ctx, tx, out.Page, l.outlet.Name, errNoReceipt) }); err != nil {
		slog.Warn("could not record a failed attempt at a page", "page_id", l.id, "error", err)
	}
	return Refused(errNoReceipt)
}

// settle records what became of one page of a stored message, unless that is already known.
func settle(ctx context.Context, tx *postgres.Tx, messageID, pageID uuid.UUID, channel escalation.Channel, failure error) error {
	row, err := pagingdb.New(tx).LockPage(ctx, pageID)
	if err != nil {
		return fmt.Errorf("read page %s: %w", pageID, err)
	}
	changed, err := pagingdb.New(tx).SettlePageMessage(ctx, settlement(messageID, &pageID, failure))
	if err != nil || changed == 0 {
		return err
	}
	return record(ctx, tx, pageOf(row), channel, failure)
}

func settlement(messageID uuid.UUID, pageID *uuid.UUID, failure error) pagingdb.SettlePageMessageParams {
	state := MessageDelivered
	if failure != nil {
		state = MessageFailed
	}
	return pagingdb.SettlePageMessageParams{ID: messageID, PageID: pageID, State: string(state), Error: errorText(failure)}
}

func errorText(failure error) string {
	if failure == nil {
		return ""
	}
	return fmt.Sprintf("%.500s", failure)
}

func record(ctx context.Context, tx *postgres.Tx, page Page, channel escalation.Channel, failure error) error {
	delivery := pagingdb.InsertDeliveryParams{PageID: page.ID, Channel: channel, At: tx.Now, Error: errorText(failure)}
	if err := pagingdb.New(tx.Later).InsertDelivery(ctx, delivery); err != nil {
		return err
	}
	if delivery.Error != "" {
		return nil
	}
	first, err := pagingdb.New(tx).MarkPageDelivered(ctx, pagingdb.MarkPageDeliveredParams{ID: page.ID, At: tx.Now})
	if err != nil || first == 0 {
		return err
	}
	deliverySeconds.Observe(tx.Now.Sub(page.CreatedAt).Seconds())
	slog.Info("page delivered", "page_id", page.ID, "episode_id", page.EpisodeID, "step", page.Step)
	tx.Audit(ctx, postgres.Entry{
		By: auth.Vigil, Action: "page.send", EncounterID: page.EncounterID, Detail: fmt.Sprintf("page %s to %s", page.ID, page.Person.Name),
	})
	return nil
}
