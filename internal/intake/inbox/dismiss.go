package inbox

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
)

// Dismissal chooses held results to give up on: one row, one message's, or all of a kind.
type Dismissal struct {
	ResultID  uuid.UUID `json:"result_id,omitzero" required:"false"`
	MessageID uuid.UUID `json:"message_id,omitzero" required:"false"`
	Sender    string    `json:"sender,omitempty" maxLength:"500" doc:"With cause, all of that kind."`
	Cause     string    `json:"cause,omitempty" enum:"unmapped,unreadable,not_admitted"`
	Code      string    `json:"code,omitempty" maxLength:"500" doc:"As system|code. It narrows a kind."`
	Reason    string    `json:"reason" minLength:"1" maxLength:"1000"`
}

// Dismissed is what came of a Dismissal. A message that has no rows counts as one result.
type Dismissed struct {
	Dismissed int  `json:"dismissed"`
	Paging    int  `json:"paging" doc:"Left held, because an alert about them has not been resolved."`
	More      bool `json:"more" doc:"Time ran out. Ask again for the rest."`
}

func (d Dismissal) takes(hold intakedb.HoldsOfMessagesRow) bool {
	if d.ResultID != uuid.Nil {
		return hold.ResultID != nil && *hold.ResultID == d.ResultID
	}
	return (d.Cause == "" || hold.Cause == d.Cause) && (d.Code == "" || hold.Code == d.Code)
}

// Dismiss takes results off the lists of what is held. It never ends a page.
func (i Inbox) Dismiss(ctx context.Context, by auth.Principal, dismissal Dismissal) (Dismissed, error) {
	if err := problem.Require("reason", dismissal.Reason); err != nil {
		return Dismissed{}, err
	}
	if dismissal.ResultID != uuid.Nil || dismissal.MessageID != uuid.Nil {
		return i.dismissOne(ctx, by, dismissal)
	}
	if dismissal.Sender == "" || dismissal.Cause == "" {
		return Dismissed{}, problem.Invalid("", "give result_id, or message_id, or both sender and cause")
	}
	const patience, perStep = 10 * time.Second, 200
	var outcome Dismissed
	query := intakedb.ListHeldMessagesParams{Before: uuid.Max, Sender: dismissal.Sender, Cause: dismissal.Cause, Code: dismissal.Code, RowLimit: perStep}
	for start := time.Now(); time.Since(start) < patience; {
		messages, err := intakedb.New(postgres.ByValue(i.DB)).ListHeldMessages(ctx, query)
		if err != nil || len(messages) == 0 {
			return outcome, err
		}
		ids := make([]uuid.UUID, len(messages))
		for n, message := range messages {
			ids[n] = message.ID
		}
		step, err := i.dismissIn(ctx, by, dismissal, ids)
		if err != nil {
			return outcome, err
		}
		outcome.Dismissed += step.Dismissed
		outcome.Paging += step.Paging
		query.Before = ids[len(ids)-1]
	}
	outcome.More = true
	return outcome, nil
}

func (i Inbox) dismissOne(ctx context.Context, by auth.Principal, dismissal Dismissal) (Dismissed, error) {
	message := dismissal.MessageID
	if dismissal.ResultID != uuid.Nil {
		var err error
		message, err = intakedb.New(i.DB).MessageOfHeldResult(ctx, dismissal.ResultID)
		if err != nil && !postgres.IsNoRows(err) {
			return Dismissed{}, fmt.Errorf("read held result %s: %w", dismissal.ResultID, err)
		}
	}
	outcome, err := i.dismissIn(ctx, by, dismissal, []uuid.UUID{message})
	switch {
	case err != nil, outcome.Dismissed > 0:
		return outcome, err
	case outcome.Paging > 0:
		return outcome, problem.Conflict("", "an alert about this result has not been resolved; it can be dismissed once a clinician has done that")
	default:
		return outcome, problem.NotFound("no such result is held")
	}
}

func (i Inbox) dismissIn(ctx context.Context, by auth.Principal, dismissal Dismissal, messages []uuid.UUID) (outcome Dismissed, err error) {
	err = i.DB.InTx(ctx, func(tx *postgres.Tx) error {
		outcome = Dismissed{}
		queries := intakedb.New(tx)
		locked, err := queries.LockHeldMessages(ctx, messages)
		if err != nil {
			return fmt.Errorf("lock held messages: %w", err)
		}
		holds, err := queries.HoldsOfMessages(ctx, locked)
		if err != nil {
			return fmt.Errorf("read why messages are held: %w", err)
		}
		var results []uuid.UUID
		stillHeld := map[uuid.UUID]bool{}
		audited := map[uuid.UUID]bool{}
		for _, hold := range holds {
			if !dismissal.takes(hold) {
				stillHeld[hold.MessageID] = true
				continue
			}
			if hold.Paging {
				stillHeld[hold.MessageID] = true
				outcome.Paging++
				continue
			}
			outcome.Dismissed++
			if hold.ResultID != nil {
				results = append(results, *hold.ResultID)
			}
			if !audited[hold.MessageID] {
				audited[hold.MessageID] = true
				detail := fmt.Sprintf("message %s %s", hold.MessageID, dismissal.Reason)
				tx.Audit(ctx, postgres.Entry{By: by, Action: "held_result.dismiss", EncounterID: hold.EncounterID, Detail: detail})
			}
		}
		if err := queries.DismissHeldResults(ctx, results); err != nil {
			return fmt.Errorf("dismiss held results: %w", err)
		}
		emptied := slices.DeleteFunc(locked, func(id uuid.UUID) bool { return stillHeld[id] })
		note := fmt.Sprintf("dismissed by %s: %s", by.Name, dismissal.Reason)
		return queries.SettleDismissedMessages(ctx, intakedb.SettleDismissedMessagesParams{Ids: emptied, Note: note})
	})
	return outcome, err
}
