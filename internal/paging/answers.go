package paging

import (
	"context"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/monitor/alerts/alertsdb"
	"github.com/vigil-health/vigil/internal/paging/pagingdb"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
)

// ReadPage reads a page, with the episode as it now stands.
func ReadPage(ctx context.Context, db postgres.Querier, id uuid.UUID) (models.Page, models.Episode, error) {
	page, err := pagingdb.New(db).GetPage(ctx, id)
	if postgres.IsNoRows(err) {
		return page, models.Episode{}, problem.NotFound("there is no page %s", id)
	}
	if err != nil {
		return page, models.Episode{}, fmt.Errorf("read page %s: %w", id, err)
	}
	episode, err := alertsdb.New(db).GetEpisode(ctx, page.EpisodeID)
	return page, episode, err
}

// AwaitsAnswer reports whether a page still asks for someone.
func AwaitsAnswer(page models.Page, episode models.Episode) bool {
	return page.Kind == escalation.Alarm && episode.ClosedAt == nil && page.PageRequest > episode.Answered
}

// Superseded reports whether a page was answered, and people have since been called again.
func Superseded(page models.Page, episode models.Episode) bool {
	return !AwaitsAnswer(page, episode) && episode.ClosedAt == nil && episode.Answered < episode.LastPageRequest
}

// Acknowledge answers what a page showed; anything else goes on escalating. Repeating it changes nothing.
// The note is kept even if the page needs no answer any more.
func (s Service) Acknowledge(ctx context.Context, tx *postgres.Tx, by auth.Principal, pageID uuid.UUID, note string) error {
	return s.answer(ctx, tx, postgres.Entry{By: by, Action: "page.acknowledge"}, pageID, note, func(subject *alerts.Subject, page models.Page) error {
		first, err := pagingdb.New(tx).AcknowledgePage(ctx, pagingdb.AcknowledgePageParams{ID: pageID, At: tx.Now, AcknowledgedBy: by.Name})
		if err != nil {
			return err
		}
		if first == 0 {
			return nil // it was answered before
		}
		if err := subject.LoadPages(ctx, tx); err != nil {
			return err
		}
		subject.AnswerPage(alerts.PageOf(page), by.Name)
		return nil
	})
}

// Decline calls the next step now, unless another holder of the role still has the page, or the escalation has left its step.
func (s Service) Decline(ctx context.Context, tx *postgres.Tx, by auth.Principal, pageID uuid.UUID, reason string) error {
	return s.answer(ctx, tx, postgres.Entry{By: by, Action: "page.decline"}, pageID, reason, func(subject *alerts.Subject, _ models.Page) error {
		declined, err := pagingdb.New(tx).DeclinePage(ctx, pagingdb.DeclinePageParams{ID: pageID, At: tx.Now, DeclinedBy: by.Name})
		if err != nil {
			return err
		}
		if declined > 0 {
			subject.Announce(triage.WasDeclined, by.Name, reason)
		}
		return nil
	})
}

func (s Service) answer(
	ctx context.Context, tx *postgres.Tx, entry postgres.Entry, pageID uuid.UUID, note string, act func(*alerts.Subject, models.Page) error,
) error {
	about, err := alertsdb.New(tx).AlertOfPage(ctx, pageID)
	if err != nil && !postgres.IsNoRows(err) { // withPage says that there is no such page
		return fmt.Errorf("read the alert behind page %s: %w", pageID, err)
	}
	return s.withPage(ctx, tx, pageID, func(subject *alerts.Subject, page models.Page, episode models.Episode) error {
		if err := alerts.CheckRole(entry.By, episode.Audience); err != nil {
			return err
		}
		switch {
		case page.Kind == escalation.Correction:
			return problem.Conflict("", "a correction needs no answer")
		case Superseded(page, episode):
			// Whoever holds an old page has not seen why there is a new one.
			return problem.Conflict("", "this page was answered, and there is a newer one: answer that")
		}
		entry.EncounterID = page.EncounterID
		entry.Detail = "page " + pageID.String()
		tx.Audit(ctx, entry)
		if AwaitsAnswer(page, episode) {
			if err := act(subject, page); err != nil {
				return err
			}
		}
		return subject.KeepNote(ctx, tx, subject.Alert(about), entry.By.Name, note, page.CreatedAt)
	}, about)
}

// GiveUp marks a pending page as failed, which calls the next step early. It reports whether the page was pending.
func (s Service) GiveUp(ctx context.Context, tx *postgres.Tx, pageID uuid.UUID) (gaveUp bool, err error) {
	err = s.withPage(ctx, tx, pageID, func(subject *alerts.Subject, page models.Page, episode models.Episode) error {
		failed, err := pagingdb.New(tx).MarkPageFailed(ctx, pagingdb.MarkPageFailedParams{ID: pageID, At: tx.Now})
		if err != nil {
			return err
		}
		gaveUp = failed > 0
		if gaveUp && AwaitsAnswer(page, episode) {
			subject.Announce(triage.WentUndelivered, "", "")
		}
		return nil
	})
	return gaveUp, err
}

// withPage also loads the alerts named, which may have ended.
func (s Service) withPage(
	ctx context.Context, tx *postgres.Tx, pageID uuid.UUID, work func(*alerts.Subject, models.Page, models.Episode) error, also ...uuid.UUID,
) error {
	page, unlocked, err := ReadPage(ctx, tx, pageID)
	if err != nil {
		return err
	}
	return alerts.Update(ctx, tx, s.Policy, unlocked.SubjectID, func(subject *alerts.Subject) error {
		episode, err := alertsdb.New(tx).GetEpisode(ctx, page.EpisodeID)
		if err != nil {
			return err
		}
		return work(subject, page, episode)
	}, also...)
}

// LeftBy are the alerts that would go on escalating after an answer to a page, worst first.
func (s Service) LeftBy(ctx context.Context, tx *postgres.Tx, page models.Page, episode models.Episode) ([]*triage.Alert, error) {
	locked, err := alerts.Lock(ctx, tx, s.Policy, []uuid.UUID{episode.SubjectID})
	if err != nil {
		return nil, err
	}
	return locked.Subject(episode.SubjectID).LeftBy(alerts.PageOf(page)), nil
}

// SeverityOf is the severity with which a page was headed or, if it has not been sent, that of its call.
func SeverityOf(ctx context.Context, db postgres.Querier, page models.Page) (clinical.Severity, error) {
	if len(page.Shown) > 0 {
		worst := slices.MaxFunc(page.Shown, func(a, b triage.Sighting) int { return a.Severity.Rank() - b.Severity.Rank() })
		return worst.Severity, nil
	}
	call, err := pagingdb.New(db).PageReasons(ctx, pagingdb.PageReasonsParams{EpisodeID: page.EpisodeID, Number: page.Call})
	if err != nil {
		return clinical.Normal, fmt.Errorf("read the call of page %s: %w", page.ID, err)
	}
	return call.Severity, nil
}
