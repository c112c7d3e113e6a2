package pager

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/paging/pagingdb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/retry"
	"github.com/vigil-health/vigil/internal/platform/ticker"
)

const refreshTimeout = 2 * time.Second

// leg is a page's journey on one outlet.
type leg struct {
	*delivery
	outlet Outlet
	// giveWay lets the next stage begin, as far as this leg is concerned. The leg itself goes on.
	giveWay func()
}

// carryInStages begins each stage once all the legs of the last have failed or are overdue, and returns the failures when every leg has ended.
func (d *delivery) carryInStages(ctx, working context.Context) error {
	if len(d.first.stages) == 0 {
		return errNoChannel
	}
	var (
		legs     sync.WaitGroup
		begun    []escalation.Channel
		failures = make([]error, len(d.pager.Outlets))
		fault    error
	)
	for next := d.first; next != nil; {
		out := next
		stage, isLast := nextStage(out.stages, begun)
		gaveWay := make(chan struct{}, len(stage))
		for _, outlet := range stage {
			l := leg{delivery: d, outlet: outlet, giveWay: sync.OnceFunc(func() { gaveWay <- struct{}{} })}
			failure := &failures[len(begun)]
			begun = append(begun, outlet.Name)
			legs.Go(func() { *failure = l.carry(ctx, working, out) })
		}
		if isLast {
			break
		}
		awaitStage(gaveWay, len(stage), out.giveUpAt)
		if d.carried.Load() {
			break
		}
		next, fault = d.refresh(ctx, out)
	}
	legs.Wait()
	return errors.Join(fault, errors.Join(failures...))
}

// refresh is claim for a page that must not wait for Postgres, or for its patient's locked rows. It then goes as it was written.
func (d *delivery) refresh(ctx context.Context, written *outgoing) (*outgoing, error) {
	claiming, cancel := context.WithTimeout(ctx, refreshTimeout)
	defer cancel()
	out, err := d.claim(claiming)
	if err == nil || errors.Is(err, errLeased) || ctx.Err() != nil {
		return out, err
	}
	slog.Warn("could not read a page again, so it goes as it was written", "page_id", d.id, "error", err)
	return written, nil
}

// nextStage gives the first outlets that have not been begun.
func nextStage(stages [][]Outlet, begun []escalation.Channel) (next []Outlet, isLast bool) {
	for i, stage := range stages {
		next = slices.DeleteFunc(slices.Clone(stage), func(outlet Outlet) bool { return slices.Contains(begun, outlet.Name) })
		if len(next) > 0 {
			return next, i == len(stages)-1
		}
	}
	return nil, true
}

// awaitStage waits no later than giveUpAt, so that every channel has had its chance before the page is called undelivered.
func awaitStage(gaveWay <-chan struct{}, legs int, giveUpAt time.Time) {
	timeUp := time.After(time.Until(giveUpAt))
	for range legs {
		select {
		case <-gaveWay:
		case <-timeUp:
			return
		}
	}
}

// carry tries the outlet at its own pace. It starts no attempt once ctx has ended, and finishes one while working lasts.
func (l leg) carry(ctx, working context.Context, out *outgoing) error {
	defer l.giveWay()
	if message, sentBefore := out.awaited[l.outlet.Name]; sentBefore {
		l.startClock(message.SentAt)
		return l.awaitReceipt(ctx, message.ID, out)
	}
	delays := retry.NewBackoff()
	for out != nil && out.has(l.outlet.Name) {
		failure := l.attempt(ctx, working, out)
		if failure == nil {
			return nil
		}
		l.giveWay()
		wait := WaitAsked(failure)
		if IsRefused(failure) || !time.Now().Add(wait).Before(out.giveUpAt) {
			return failure
		}
		slog.Warn("will try again", "task", "page "+l.id.String(), "channel", l.outlet.Name, "error", failure)
		if !ticker.Sleep(ctx, max(wait, delays.NextBackOff())) {
			return failure
		}
		var err error
		out, err = l.claim(ctx)
		if err != nil {
			return err
		}
	}
	return nil
}

// startClock makes the leg overdue in due course.
func (l leg) startClock(sentAt time.Time) {
	overdueAt := sentAt.Add(l.pager.Paging.Policy.Current().Paging.NextChannelAfter)
	time.AfterFunc(time.Until(overdueAt), l.giveWay)
}

// attempt sends the page once, and waits for any receipt.
func (l leg) attempt(ctx, working context.Context, out *outgoing) error {
	sent, needed := l.send(ctx, working, out)
	if !needed {
		return sent.failure
	}
	result := "sent"
	switch {
	case sent.failure != nil:
		result = "failed"
	case l.outlet.Reach == ReachesRoom && !out.roomsDeliver:
		sent.failure = Refused(errOnlyPosted)
	}
	attempts.WithLabelValues(string(l.outlet.Name), result).Inc()
	recording := func(tx *postgres.Tx) error { return l.recordSending(working, tx, out, sent) }
	if sent.failure != nil {
		l.giveWay() // Postgres may be slow to take the failure
		if err := l.inTx(working, recording); err != nil {
			slog.Warn("could not record a failed attempt at a page", "page_id", l.id, "error", err)
		}
		return sent.failure
	}
	if !sent.AwaitsReceipt {
		l.carried.Store(true)
	}
	// The service has the page. Whatever stops the recording, to send it again would only flood the recipient.
	recorded := retry.Forever(working, "record page "+l.id.String(), func(ctx context.Context) error { return l.tryTx(ctx, recording) })
	if !recorded {
		return fmt.Errorf("record the delivery of page %s: %w", l.id, working.Err())
	}
	if sent.AwaitsReceipt {
		return l.awaitReceipt(ctx, sent.messageID, out)
	}
	return nil
}

func (l leg) recordSending(ctx context.Context, tx *postgres.Tx, out *outgoing, sent sending) error {
	if sent.failure != nil || !l.outlet.keepsMessages() {
		return record(ctx, tx, out.Page, l.outlet.Name, sent.failure)
	}
	// It may not have been stored before it went.
	if err := keep(ctx, tx.Later, l.outlet, Message{ID: sent.messageID, To: out.to, Pages: []Page{out.Page}}); err != nil {
		return err
	}
	if sent.AwaitsReceipt {
		return pagingdb.New(tx.Later).AcceptPageMessage(ctx, pagingdb.AcceptPageMessageParams{ID: sent.messageID, PageID: &l.id})
	}
	return settle(ctx, tx, sent.messageID, l.id, l.outlet.Name, nil)
}
