package response

import (
	"context"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/paging/response/responsedb"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// Withdraw records that a step was a mistake. The step stays in the record. Repeating it changes nothing.
func (s Service) Withdraw(ctx context.Context, tx *postgres.Tx, by auth.Principal, stay, id uuid.UUID, reason string) (Receipt, error) {
	reason, err := TidyNote(reason)
	if err != nil {
		return Receipt{}, err
	}
	if _, err := s.lock(ctx, tx, by, stay); err != nil {
		return Receipt{}, err
	}
	slip, err := Get(ctx, tx, stay, id)
	if err != nil {
		return Receipt{}, err
	}
	audit(ctx, tx, by, "episode.withdraw_response", slip)
	if slip.Withdrawn == nil {
		slip.Withdrawn = &Withdrawal{At: tx.Now, By: by.Name, Reason: reason}
		if err := s.withdraw(ctx, tx, slip); err != nil {
			return Receipt{}, fmt.Errorf("withdraw response %s: %w", id, err)
		}
	}
	if reason != "" && reason != slip.Withdrawn.Reason {
		// Somebody was quicker, and these words must not be lost for that.
		if _, err := s.ToStay(ctx, tx, by, stay, nil, Report{Step: Note, Note: reason}); err != nil {
			return Receipt{}, err
		}
	}
	after, err := s.lock(ctx, tx, by, stay)
	if err != nil {
		return Receipt{}, err
	}
	after.TellSummary(ctx, tx, by.Name)
	return receiptFor(slip, after), nil
}

func (s Service) withdraw(ctx context.Context, tx *postgres.Tx, slip Response) error {
	err := responsedb.New(tx).InsertResponse(ctx, responsedb.InsertResponseParams{
		ID: uuid.Must(uuid.NewV7()), EncounterID: slip.EncounterID, Step: string(slip.Step), Choice: string(slip.Choice),
		Note: slip.Withdrawn.Reason, Actor: slip.Withdrawn.By, At: tx.Now, RecordedAt: tx.Now, Withdraws: &slip.ID,
	})
	if err != nil {
		return err
	}
	return alerts.Update(ctx, tx, s.Policy, slip.EncounterID, func(subject *alerts.Subject) error {
		episode := subject.OpenEpisode()
		if episode == nil {
			return nil
		}
		lastCall := episode.PageRequests[len(episode.PageRequests)-1]
		sinceCall, err := responsedb.New(tx).ResponsesSince(ctx, responsedb.ResponsesSinceParams{EncounterID: slip.EncounterID, Since: lastCall.CreatedAt})
		if err != nil {
			return err
		}
		if leavesNobodyComing(sinceCall) {
			subject.ReopenAnswered(triage.BecauseResponseWithdrawn, slip.Withdrawn.By)
		}
		return nil
	})
}

// leavesNobodyComing reports whether a step stopped the paging, and every step that took charge has been withdrawn.
func leavesNobodyComing(steps []responsedb.ResponseStep) bool {
	stoppedPaging := slices.ContainsFunc(steps, func(step responsedb.ResponseStep) bool { return step.Answered })
	isInHand := slices.ContainsFunc(steps, func(step responsedb.ResponseStep) bool {
		return !step.Withdrawn && takesCharge(Step(step.Step), Choice(step.Choice))
	})
	return stoppedPaging && !isInHand
}
