package alerts

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/monitor/alerts/alertsdb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// KeepNote puts a person's words in the history, even if their answer came too late to change anything.
// Words that they have already sent since a time are a retry.
func (s *Subject) KeepNote(ctx context.Context, tx *postgres.Tx, alert *triage.Alert, by, note string, since time.Time) error {
	if strings.TrimSpace(note) == "" {
		return nil
	}
	isRetry, err := alertsdb.New(tx).HasNote(ctx, alertsdb.HasNoteParams{SubjectID: s.ID, Actor: by, Note: note, Since: since})
	if err != nil {
		return fmt.Errorf("read the notes on subject %s: %w", s.ID, err)
	}
	if !isRetry {
		s.Note(alert, by, note)
	}
	return nil
}

// withoutRepeatedNote drops the note of a request that was sent again.
func withoutRepeatedNote(ctx context.Context, tx *postgres.Tx, alert *triage.Alert, reply triage.Reply) (triage.Reply, error) {
	last, err := alertsdb.New(tx).LastAlertChange(ctx, alert.ID)
	if err != nil && !postgres.IsNoRows(err) {
		return reply, fmt.Errorf("read the history of alert %s: %w", alert.ID, err)
	}
	if alert.Status != triage.Open && last.Actor == reply.By && last.Note == reply.Note {
		reply.Note = ""
	}
	return reply, nil
}

// keepingReason puts in the note the reason for a snooze or an end that comes too late to take effect.
func keepingReason(reply triage.Reply, alert *triage.Alert, reason string) triage.Reply {
	hasAskedAgain := reply.Version != 0 && alert.AskedSince(reply.Version)
	hasEndedOtherwise := alert.Ended() && (alert.EndedBy != reply.By || alert.EndReason != reason)
	if hasAskedAgain || hasEndedOtherwise {
		reply.Note = strings.TrimSuffix(reason+"; "+reply.Note, "; ")
	}
	return reply
}

// TellSummary announces a response or a note, if the stay has ended and so may have a summary that lacks it.
func (s *Subject) TellSummary(ctx context.Context, tx *postgres.Tx, by string) {
	if s.DischargedAt != nil {
		tx.Publish(ctx, events.SummaryEdit{Header: events.NewHeader(events.SummaryUpdated, s.ID, 0, tx.Now), EditedBy: by})
	}
}

// notesAnAnswer is true of the changes that the view answer_notes has.
func notesAnAnswer(change triage.Change) bool {
	isAnswer := change.Kind == triage.WasAcknowledged || change.Kind == triage.AnsweredEarlier || change.Kind == triage.WasNoted
	return isAnswer && change.Note != ""
}
