package paging

import (
	"context"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
)

// Order asks for more paging, and so may come from someone who could not answer a page.
type Order struct {
	EpisodeID uuid.UUID
	By        auth.Principal
	Reason    string
	// AfterCall is the last call that its sender knew of, which makes the order safe to repeat.
	AfterCall int
}

// Escalate calls an episode's next step now, on the word of someone who need not have been paged.
func (s Service) Escalate(ctx context.Context, tx *postgres.Tx, by auth.Principal, episodeID uuid.UUID, reason string) error {
	episode, err := readEpisode(ctx, tx, episodeID)
	if err != nil {
		return err
	}
	if err := alerts.CheckRole(by, episode.Audience); err != nil {
		return err
	}
	return s.whileEscalating(ctx, tx, episodeID, func(subject *alerts.Subject, standing *Standing) error {
		escalate(ctx, tx, subject, standing, Order{EpisodeID: episodeID, By: by, Reason: reason})
		unanswered := subject.Unanswered()
		if len(unanswered) == 0 {
			return nil
		}
		// If a colleague has just asked for the same step, the reason is all that is new.
		return subject.KeepNote(ctx, tx, unanswered[0], by.Name, reason, standing.Last.MadeAt)
	})
}

// EscalateAfter is Escalate, unless someone has asked for it since the order's call.
func (s Service) EscalateAfter(ctx context.Context, tx *postgres.Tx, order Order) error {
	return s.whileEscalating(ctx, tx, order.EpisodeID, func(subject *alerts.Subject, standing *Standing) error {
		if standing.EscalatedCall <= order.AfterCall {
			escalate(ctx, tx, subject, standing, order)
		}
		return nil
	})
}

func escalate(ctx context.Context, tx *postgres.Tx, subject *alerts.Subject, standing *Standing, order Order) {
	subject.Escalate(standing.Last.Number+1, order.By.Name, order.Reason)
	auditOrder(ctx, tx, "episode.escalate", standing, order)
}

// Redeliver pages everyone up to the present step again, on the running clock. The pages are new ones, since a gateway drops an id that it has seen.
// A call that has been made since the order's, or is due, serves instead.
func (s Service) Redeliver(ctx context.Context, tx *postgres.Tx, order Order) error {
	return s.whileEscalating(ctx, tx, order.EpisodeID, func(subject *alerts.Subject, standing *Standing) error {
		if standing.Last.Number > order.AfterCall || standing.Next().Action == escalation.MakeCall {
			return nil
		}
		subject.Announce(triage.WasRedelivered, order.By.Name, order.Reason)
		auditOrder(ctx, tx, "episode.redeliver", standing, order)
		again := escalation.Move{Action: escalation.MakeCall, Cause: escalation.Redelivered, Step: standing.Last.Step, Due: tx.Now}
		return s.call(ctx, tx, standing, again, Workflow)
	})
}

func auditOrder(ctx context.Context, tx *postgres.Tx, action postgres.Action, standing *Standing, order Order) {
	tx.Audit(ctx, postgres.Entry{By: order.By, Action: action, EncounterID: standing.Episode.EncounterID, Detail: "episode " + order.EpisodeID.String()})
}

func (s Service) whileEscalating(ctx context.Context, tx *postgres.Tx, episodeID uuid.UUID, work func(*alerts.Subject, *Standing) error) error {
	episode, err := readEpisode(ctx, tx, episodeID)
	if err != nil {
		return err
	}
	return alerts.Update(ctx, tx, s.Policy, episode.SubjectID, func(subject *alerts.Subject) error {
		standing, err := s.standing(ctx, tx, episodeID)
		if err != nil {
			return err
		}
		if standing.Phase() != escalation.Escalating {
			return problem.Conflict("", "this episode has been answered or has ended; raise a concern to page again")
		}
		return work(subject, standing)
	})
}
