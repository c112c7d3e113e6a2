package outbound

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/outbound/outbounddb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/recovery"
)

// CaseGroup is the group of the cases of receivers and their messages.
const CaseGroup = "outbound"

const (
	causeReceiverFailing problem.CauseCode = "receiver_failing"
	causeMessageRefused  problem.CauseCode = "message_refused"

	attemptsBeforeCase = 3
	// mostFailedInARow is how many patients' messages can fail, with none taken, before the receiver is blamed instead.
	mostFailedInARow = 5

	longestReceiverPause = 5 * time.Second
	longestMessagePause  = 5 * time.Minute
)

// A transport marks its errors with these. Any other may be the fault of the receiver or of the message.
var (
	errUnreachable = errors.New("it cannot be reached")
	errRejected    = errors.New("it rejected the message")
)

// outcome is how an attempt ended.
type outcome string

const (
	delivered   outcome = "delivered"
	unreachable outcome = "unreachable"
	rejected    outcome = "rejected"
	failed      outcome = "failed"
)

func outcomeOf(failure error) outcome {
	switch {
	case failure == nil:
		return delivered
	case errors.Is(failure, errUnreachable):
		return unreachable
	case errors.Is(failure, errRejected):
		return rejected
	default:
		return failed
	}
}

// blamesMessage tells a message that the receiver will not take from a receiver that takes none.
func (s *sender) blamesMessage(receiver outbounddb.Receiver, row outbounddb.OutboundMessage, how outcome) bool {
	switch {
	case how == unreachable:
		return false
	case row.CaseID != nil:
		return true
	case len(s.failed) > mostFailedInARow:
		return false
	case how == rejected:
		return true
	default: // it has failed before, and another has been taken since
		return row.Attempts > 0 && receiver.FailingSince == nil
	}
}

// recordFailure gives a pause if the receiver is blamed.
func (s *sender) recordFailure(ctx context.Context, receiver outbounddb.Receiver, row outbounddb.OutboundMessage, failure error) (pause time.Duration, err error) {
	how := outcomeOf(failure)
	if how != unreachable {
		s.failed[row.ID] = true
	}
	isMessage := s.blamesMessage(receiver, row, how)
	err = s.DB.InTx(ctx, func(tx *postgres.Tx) (err error) {
		if !isMessage {
			pause, err = s.failReceiver(ctx, tx, receiver, failure)
		}
		if err != nil || how == unreachable {
			return err
		}
		return s.failMessage(ctx, tx, row, failure, isMessage)
	})
	if err != nil {
		return 0, fmt.Errorf("record that message %d failed: %w", row.ID, err)
	}
	return pause, nil
}

// pauseAfter grows with the time for which something has been failing.
func pauseAfter(failingFor, longest time.Duration) time.Duration {
	return min(max(failingFor/4, pollInterval), longest)
}

func (s *sender) failReceiver(ctx context.Context, tx *postgres.Tx, receiver outbounddb.Receiver, failure error) (time.Duration, error) {
	health := outbounddb.SaveReceiverHealthParams{ID: s.receiver, FailingSince: receiver.FailingSince, CaseID: receiver.CaseID, Error: failure.Error()}
	if health.FailingSince == nil {
		health.FailingSince = &tx.Now
		slog.Warn("a receiver is failing", "receiver", receiverName(s.receiver), "error", failure)
	}
	failingFor := tx.Now.Sub(*health.FailingSince)
	if health.CaseID == nil && failingFor >= s.CaseAfter {
		var err error
		name := fmt.Sprint(s.receiver, " ", health.FailingSince.UnixMicro())
		health.CaseID, err = s.openCase(ctx, tx, name, receiverName(s.receiver), stuck{Receiver: s.receiver}, health.Error)
		if err != nil {
			return 0, err
		}
	}
	return pauseAfter(failingFor, longestReceiverPause), outbounddb.New(tx).SaveReceiverHealth(ctx, health)
}

// failMessage counts the attempt, which sends other patients' messages ahead. One that is blamed also waits, and becomes a case.
func (s *sender) failMessage(ctx context.Context, tx *postgres.Tx, row outbounddb.OutboundMessage, failure error, isBlamed bool) error {
	saved := outbounddb.SaveOutboundFailureParams{
		ID: row.ID, Attempts: row.Attempts + 1, FailingSince: row.FailingSince, Error: failure.Error(), CaseID: row.CaseID,
	}
	if isBlamed {
		if saved.FailingSince == nil {
			saved.FailingSince = &tx.Now
		}
		saved.RetryAt = new(tx.Now.Add(max(pauseAfter(tx.Now.Sub(*saved.FailingSince), longestMessagePause), time.Second)))
	}
	if isBlamed && saved.CaseID == nil && saved.Attempts >= attemptsBeforeCase {
		var err error
		what := stuck{Receiver: s.receiver, Message: row.ID, ControlID: row.ControlID}
		saved.CaseID, err = s.openCase(ctx, tx, row.ControlID, row.EncounterID.String(), what, saved.Error)
		if err != nil {
			return err
		}
	}
	changed, err := outbounddb.New(tx).SaveOutboundFailure(ctx, saved)
	if err == nil && changed == 0 {
		return errNotOurs // the receiver has ended meanwhile, and nothing would close its case
	}
	return err
}

// stuck is the value of a case: a receiver, or one of its messages.
type stuck struct {
	Receiver  uuid.UUID `json:"receiver_id"`
	Message   int64     `json:"message_id,omitempty"`
	ControlID string    `json:"control_id,omitempty"`
}

func (s stuck) fault(cause string) error {
	if s.Message == 0 {
		err := fmt.Errorf("%s is taking no scores or alerts, which are being kept: %s", receiverName(s.Receiver), cause)
		return problem.Retryable(causeReceiverFailing, err)
	}
	return problem.Retryable(causeMessageRefused, fmt.Errorf("%s does not take message %s: %s", receiverName(s.Receiver), s.ControlID, cause))
}

func (s *sender) openCase(ctx context.Context, tx *postgres.Tx, name, key string, what stuck, cause string) (*uuid.UUID, error) {
	record := events.Message{Topic: events.AlertGenerated, Key: []byte(key)}
	record.Value, _ = json.Marshal(what) // ids always encode
	letter := recovery.DeadLetter{Group: CaseGroup, Name: name, Message: record, Err: what.fault(cause), Attempts: attemptsBeforeCase}
	return new(recovery.CaseID(CaseGroup, name)), s.Cases.Open(ctx, tx, letter)
}

// Retry sends nothing itself, which could break the order. It makes a message due at once, and reports how things stand.
// The sender resolves the case as soon as it succeeds.
func (s *Service) Retry(ctx context.Context, record events.Message) error {
	var what stuck
	if json.Unmarshal(record.Value, &what) != nil {
		return problem.Permanent(problem.CauseMalformed, errors.New("the case names no receiver"))
	}
	cause, err := s.hurry(ctx, what)
	switch {
	case postgres.IsNoRows(err):
		return nil
	case err != nil:
		return problem.Outage(err)
	case cause == "":
		return nil
	default:
		return what.fault(cause)
	}
}

// hurry gives the last error. A receiver needs no hurrying, as it is tried every few seconds.
func (s *Service) hurry(ctx context.Context, what stuck) (string, error) {
	if what.Message != 0 {
		return outbounddb.New(s.DB).HurryOutboundMessage(ctx, what.Message)
	}
	receiver, err := outbounddb.New(s.DB).GetReceiver(ctx, what.Receiver)
	return receiver.Error, err
}
