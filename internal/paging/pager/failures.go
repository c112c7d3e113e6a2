package pager

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/google/uuid"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/paging"
	"github.com/vigil-health/vigil/internal/paging/pagingdb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/recovery"
)

// CaseGroup is the group of the cases that the pager opens.
const CaseGroup = "pager"

const causeUndelivered problem.CauseCode = "page_undelivered"

var (
	errNoPage = problem.Permanent(problem.CauseMalformed, errors.New("a message on the page queue names no page"))

	failedPages = promauto.NewCounter(prometheus.CounterOpts{Name: "vigil_pages_failed_total", Help: "Pages that no channel could deliver in time."})
)

// stuckPage is the value of a page's case.
type stuckPage struct {
	PageID uuid.UUID `json:"page_id"`
}

func undelivered(id uuid.UUID, cause error) error {
	return problem.Retryable(causeUndelivered, fmt.Errorf("page %s was not delivered: %w", id, cause))
}

// giveUp escalates past a page that is still pending, and makes a case of it.
func (p *Pager) giveUp(ctx context.Context, id uuid.UUID, cause error) error {
	subject, err := pagingdb.New(p.DB).PageSubject(ctx, id)
	if postgres.IsNoRows(err) {
		return problem.NotFound("there is no page %s", id)
	}
	if err != nil {
		return fmt.Errorf("read page %s: %w", id, err)
	}
	return p.turns.inTx(ctx, p.DB, subject, func(tx *postgres.Tx) error {
		gaveUp, err := p.Paging.GiveUp(ctx, tx, id)
		if err != nil {
			return err
		}
		if !gaveUp {
			return nil
		}
		page, _, err := paging.ReadPage(ctx, tx, id)
		if err != nil {
			return err
		}
		tried, err := pagingdb.New(tx).DeliveriesOf(ctx, []uuid.UUID{id})
		if err != nil {
			return err
		}
		failedPages.Inc()
		slog.Error("a page could not be delivered", "page_id", id, "episode_id", page.EpisodeID, "error", cause)
		return p.Cases.Open(ctx, tx, recovery.DeadLetter{
			Group: CaseGroup, Name: id.String(), Message: messageFor(page), Err: undelivered(id, cause), Attempts: len(tried),
		})
	})
}

func messageFor(page models.Page) events.Message {
	message := events.Message{Topic: events.AlertGenerated, Key: []byte("episode " + page.EpisodeID.String())}
	if page.EncounterID != nil {
		message.Key = []byte(page.EncounterID.String())
	}
	message.Value, _ = json.Marshal(stuckPage{page.ID}) // an id always encodes
	return message
}

// parkDeadLetter makes a case of a dead letter.
func (p *Pager) parkDeadLetter(ctx context.Context, body []byte) error {
	if _, isCanary := readCanary(body); isCanary {
		return nil // it has failed to arrive, which raises its own alarm
	}
	if id, err := uuid.ParseBytes(body); err == nil {
		err := p.giveUp(ctx, id, errors.New("it reached the dead-letter queue"))
		if err == nil || (postgres.IsOutage(err) && !isHeldUp(err)) {
			return err
		}
		if !problem.Is(err, problem.KindNotFound) {
			slog.Warn("could not give up on a page, which is left to the backstop", "page_id", id, "error", err)
			return nil
		}
	}
	digest := sha256.Sum256(body)
	return p.DB.InTx(ctx, func(tx *postgres.Tx) error {
		return p.Cases.Open(ctx, tx, recovery.DeadLetter{
			Group: CaseGroup, Name: hex.EncodeToString(digest[:]),
			Message: events.Message{Topic: events.AlertGenerated, Value: body}, Err: errNoPage, Attempts: 1,
		})
	})
}

// Retry tries once more to send the page of a case. One that has been overtaken is withdrawn, which also settles the case.
func (p *Pager) Retry(ctx context.Context, message events.Message) error {
	var stuck stuckPage
	if json.Unmarshal(message.Value, &stuck) != nil {
		return errNoPage
	}
	taken, err := p.take(ctx, stuck.PageID, escalation.Failed)
	switch {
	case postgres.IsNoRows(err):
		return errNoPage
	case errors.Is(err, errLeased), postgres.IsOutage(err), isHeldUp(err), errors.Is(err, context.DeadlineExceeded):
		return problem.Outage(err)
	case taken == nil:
		return err
	}
	// A slow channel may outlast the retry. The attempt then goes on, and the case's next retry finds what came of it.
	finished := make(chan error, 1)
	go func() { finished <- taken.finish(context.WithoutCancel(ctx)) }()
	failure := errNoAnswer
	select {
	case failure = <-finished:
	case <-time.After(retryPatience(ctx)):
	}
	if failure != nil {
		return undelivered(stuck.PageID, failure)
	}
	return nil
}

// retryPatience leaves the caller time to record the retry.
func retryPatience(ctx context.Context) time.Duration {
	const toRecord = 4 * time.Second
	deadline, limited := ctx.Deadline()
	if !limited {
		return sendTimeout
	}
	return time.Until(deadline) - toRecord
}
