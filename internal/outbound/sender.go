package outbound

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/outbound/outbounddb"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/ticker"
	"github.com/vigil-health/vigil/internal/platform/wards"
)

const (
	// leaseMargin is how far a lease outlasts what it is taken for.
	leaseMargin = 3 * time.Second
	// linger is how long a sender keeps its lease and its connection with nothing to send.
	linger           = 5 * time.Second
	patientsPerRound = 200
	// routineAuditGap is the time for which one audit entry stands for a stay's routine scores.
	routineAuditGap = time.Hour
)

// errNotOurs means that another process has the receiver, or that it has ended.
var errNotOurs = errors.New("the receiver could not be leased")

// transport carries one message at a time. The text of its errors is stored and logged, so it holds nothing of a patient or a secret.
type transport interface {
	send(ctx context.Context, to outbounddb.Receiver, m message) error
	// close gives up any connection. The next send makes another.
	close()
}

// sender works through one receiver's queue, for as long as it has the lease.
type sender struct {
	*Service
	receiver uuid.UUID
	kind     kind
	holder   uuid.UUID
	// transport is nil if this process cannot reach the receiver.
	transport transport
	isRunning atomic.Bool

	// failed are the messages that have failed since one was last taken.
	failed map[int64]bool
	// audited are the stays whose routine scores have had an entry since auditedSince.
	audited      map[uuid.UUID]bool
	auditedSince time.Time
}

func (s *Service) newSender(receiver uuid.UUID, by kind) *sender {
	one := &sender{Service: s, receiver: receiver, kind: by, holder: uuid.New(), failed: map[int64]bool{}}
	switch {
	case by == byFHIR:
		one.transport = newRestHook(s.HookTLS, s.Key)
	case s.RecordSystem != nil:
		one.transport = &mllpClient{RecordSystem: s.RecordSystem, applicationWait: patientWait}
	}
	return one
}

// run returns when there has been nothing to send for a while.
func (s *sender) run(ctx context.Context) {
	defer s.isRunning.Store(false)
	defer s.release(ctx)
	for lastBusy := time.Now(); time.Since(lastBusy) < linger; {
		wasBusy, pause, err := s.round(ctx)
		if err != nil {
			if !errors.Is(err, errNotOurs) && ctx.Err() == nil {
				slog.Warn("will try again", "task", "send results", "receiver", receiverName(s.receiver), "error", err)
			}
			ticker.Sleep(ctx, idleInterval)
			return
		}
		if !ticker.Sleep(ctx, pause) {
			return
		}
		if wasBusy {
			lastBusy = time.Now()
		}
	}
}

// round sends the oldest message of each patient, and says how long to wait before the next round.
func (s *sender) round(ctx context.Context) (wasBusy bool, pause time.Duration, err error) {
	if _, err := s.lease(ctx, pollInterval); err != nil {
		return false, 0, err
	}
	queries := outbounddb.New(s.DB)
	if err := queries.DeleteDiscardedMessages(ctx, s.receiver); err != nil {
		return false, 0, fmt.Errorf("drop the messages that were discarded: %w", err)
	}
	next := outbounddb.NextOutboundMessagesParams{ReceiverID: s.receiver, Now: postgres.Now(), RowLimit: patientsPerRound}
	due, err := queries.NextOutboundMessages(ctx, next)
	if err != nil {
		return false, 0, fmt.Errorf("read the next messages: %w", err)
	}
	if len(due) == 0 {
		return false, pollInterval, nil
	}
	for _, row := range due {
		pause, err := s.attempt(ctx, row)
		if err != nil {
			return true, 0, err
		}
		if pause > 0 {
			_, err := s.lease(ctx, pause)
			return true, pause, err
		}
	}
	return true, 0, nil
}

// attempt gives a pause if the receiver seems to be failing.
func (s *sender) attempt(ctx context.Context, row outbounddb.OutboundMessage) (pause time.Duration, err error) {
	// The time runs from before the lease is renewed, so a process that has stalled cannot send after another has taken over.
	sending, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	receiver, err := s.lease(ctx, s.Timeout)
	if err != nil {
		return 0, err
	}
	m, err := s.read(ctx, row)
	if err != nil {
		return 0, err
	}
	failure := s.transport.send(sending, receiver, m)
	if failure != nil && ctx.Err() != nil {
		return 0, ctx.Err()
	}
	attempts.WithLabelValues(string(s.kind), string(outcomeOf(failure))).Inc()
	if failure != nil {
		return s.recordFailure(ctx, receiver, row, failure)
	}
	// A process that is stopping should not leave it to be sent again.
	recording, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaseMargin)
	defer cancel()
	return 0, s.recordDelivery(recording, receiver, row, m)
}

// lease takes or keeps the receiver for some time, and gives it as it now stands.
func (s *sender) lease(ctx context.Context, span time.Duration) (outbounddb.Receiver, error) {
	query := outbounddb.LeaseReceiverParams{ID: s.receiver, Holder: s.holder, Seconds: (span + leaseMargin).Seconds()}
	receiver, err := outbounddb.New(s.DB).LeaseReceiver(ctx, query)
	if postgres.IsNoRows(err) {
		return receiver, errNotOurs
	}
	return receiver, err
}

func (s *sender) release(ctx context.Context) {
	s.transport.close()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = outbounddb.New(s.DB).ReleaseReceiver(ctx, outbounddb.ReleaseReceiverParams{ID: s.receiver, Holder: s.holder}) // or it runs out
}

func (s *sender) read(ctx context.Context, row outbounddb.OutboundMessage) (message, error) {
	m := message{controlID: row.ControlID, created: row.CreatedAt}
	if err := json.Unmarshal(row.Result, &m.result); err != nil {
		return m, fmt.Errorf("read message %d: %w", row.ID, err)
	}
	about, err := chartdb.New(s.DB).GetEncounter(ctx, row.EncounterID)
	if postgres.IsNoRows(err) {
		// The stay expired while the message was being composed.
		err = errors.Join(err, outbounddb.New(s.DB).DeleteOutboundMessage(ctx, row.ID))
	}
	if err != nil {
		return m, fmt.Errorf("read encounter %s: %w", row.EncounterID, err)
	}
	m.stay = about.Encounter
	m.patient = about.Patient
	known, err := wards.Read(ctx, s.DB, s.Policy.Current(), m.stay.Ward)
	if err != nil {
		return m, err
	}
	m.ward, m.site = known.Split(m.stay.Ward)
	return m, nil
}

func (s *sender) recordDelivery(ctx context.Context, receiver outbounddb.Receiver, row outbounddb.OutboundMessage, m message) error {
	clear(s.failed)
	if time.Since(s.auditedSince) > routineAuditGap {
		s.audited = map[uuid.UUID]bool{}
		s.auditedSince = time.Now()
	}
	err := s.DB.InTx(ctx, func(tx *postgres.Tx) error {
		if receiver.FailingSince != nil {
			if err := outbounddb.New(tx).SaveReceiverHealth(ctx, outbounddb.SaveReceiverHealthParams{ID: s.receiver}); err != nil {
				return err
			}
		}
		if err := outbounddb.New(tx.Later).DeleteOutboundMessage(ctx, row.ID); err != nil {
			return err
		}
		if !m.Routine || !s.audited[row.EncounterID] {
			tx.Audit(ctx, s.auditEntry(m))
		}
		return resolve(ctx, tx, row.CaseID, receiver.CaseID)
	})
	if err != nil {
		return fmt.Errorf("record that message %d was taken: %w", row.ID, err)
	}
	if m.Routine {
		s.audited[row.EncounterID] = true
	}
	return nil
}

func (s *sender) auditEntry(m message) postgres.Entry {
	entry := postgres.Entry{
		By: auth.Vigil, Action: "score.send", EncounterID: &m.stay.ID,
		Detail: fhir.Refer(m.resource()).Reference + " to " + receiverName(s.receiver),
	}
	if m.Alert != nil {
		entry.Action = "alert.send"
	}
	if m.Routine {
		entry.Detail += ", and a monitor's further scores for up to an hour"
	}
	return entry
}
