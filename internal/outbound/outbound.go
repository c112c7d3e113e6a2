// Package outbound sends early warning scores and alerts to the receivers outside Vigil: the record system, by HL7 v2, and FHIR
// Subscriptions. It needs Postgres alone. Changes become messages, which wait in a queue for each receiver until it takes them.
package outbound

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/outbound/outbounddb"
	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/ticker"
	"github.com/vigil-health/vigil/internal/recovery"
)

const (
	// pollInterval is how often changes and messages are looked for. With no receiver it is idleInterval.
	pollInterval = 200 * time.Millisecond
	idleInterval = time.Second
)

// Service is one process's share of the sending. Any number may run.
type Service struct {
	DB     *postgres.DB
	Policy *policies.Live
	Cases  recovery.Cases
	// RecordSystem is nil in a process that does not know where that is.
	RecordSystem *RecordSystem
	// HookTLS and Key are for Subscriptions' endpoints, and their headers.
	HookTLS *tls.Config
	Key     string
	// Timeout is how long a receiver may take over one message.
	Timeout time.Duration
	// CaseAfter is how long a receiver must have been failing to become a case.
	CaseAfter time.Duration
}

// Run sends until ctx ends. Each receiver has a goroutine of its own while it has messages.
func (s *Service) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	senders := map[uuid.UUID]*sender{}
	for {
		receivers, err := s.survey(ctx)
		if err != nil && ctx.Err() == nil {
			slog.Warn("will try again", "task", "compose outbound messages", "error", err)
		}
		known := map[uuid.UUID]*sender{}
		for _, receiver := range receivers {
			one := senders[receiver.ID]
			if one == nil {
				one = s.newSender(receiver.ID, kind(receiver.Kind))
			}
			known[receiver.ID] = one
			hasWork := receiver.IsLive && !receiver.WaitingSince.IsZero() && one.transport != nil
			if hasWork && one.isRunning.CompareAndSwap(false, true) {
				running.Go(func() { one.run(ctx) })
			}
		}
		if err == nil || len(receivers) > 0 {
			senders = known
		}
		pause := pollInterval
		if len(receivers) == 0 || err != nil {
			pause = idleInterval
		}
		if !ticker.Sleep(ctx, pause) {
			return
		}
	}
}

// survey composes what is new, and clears up after the receivers that have ended. One that cannot be done stops no sending.
func (s *Service) survey(ctx context.Context) ([]outbounddb.SurveyReceiversRow, error) {
	failures := []error{s.Compose(ctx)}
	receivers, err := outbounddb.New(s.DB).SurveyReceivers(ctx)
	if err != nil {
		return nil, fmt.Errorf("list the receivers: %w", err)
	}
	measure(receivers)
	for _, receiver := range receivers {
		isCleared := status(receiver.Status) == off && receiver.WaitingSince.IsZero() && !receiver.HasBeenTold && !receiver.IsFailing
		if !receiver.IsLive && !isCleared {
			failures = append(failures, s.DB.InTx(ctx, func(tx *postgres.Tx) error { return clearSome(ctx, tx, receiver.ID) }))
		}
	}
	return receivers, errors.Join(failures...)
}
