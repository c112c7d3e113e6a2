package relay

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.opentelemetry.io/otel/propagation"

	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/platform/tracing"
)

// sendTimeout ends the term of a relay that cannot reach the broker, as a standby may be able to.
const sendTimeout = 15 * time.Second

// publish deletes each row that the broker has taken. A crash in between sends
// rows again, in the same order; consumers know events by their ids.
func (s *session) publish(ctx context.Context, rows []models.Outbox) error {
	if len(rows) == 0 {
		return nil
	}
	outcomes, err := s.send(ctx, rows)
	if err != nil {
		return err
	}
	var sent []int64
	var outage error
	for i, row := range rows {
		outcome := outcomes[i]
		if outcome != nil && outage != nil {
			continue
		}
		// The broker refuses a whole batch for one record, so each is sent alone before it is blamed.
		if blamesRecord(outcome) && len(rows) > 1 {
			if s.holds(row) {
				continue
			}
			outcome = s.sendAlone(ctx, row)
		}
		switch {
		case outcome == nil:
			sent = append(sent, row.ID)
			delete(s.refusals, row.ID)
			published.WithLabelValues(string(row.Topic)).Inc()
		case blamesRecord(outcome):
			outage = s.refuse(ctx, row, outcome)
		case blamesTopic(outcome):
			s.closeTopic(row.Topic, outcome)
		default:
			outage = fmt.Errorf("publish outbox row %d to %s: %w", row.ID, row.Topic, outcome)
		}
	}
	// At shutdown too, or the next relay would send these again.
	clearing, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	err = s.conn.Use(func(db postgres.Querier) error { return postgres.DeleteFromOutbox(clearing, db, sent) })
	if err != nil {
		return err
	}
	return outage
}

func (s *session) sendAlone(ctx context.Context, row models.Outbox) error {
	outcomes, err := s.send(ctx, []models.Outbox{row})
	if err != nil {
		return err
	}
	return outcomes[0]
}

// send gives the broker's answer for each row. Nothing leaves until all are
// buffered, so that a refusal fails those behind it and they cannot overtake.
func (s *session) send(ctx context.Context, rows []models.Outbox) ([]error, error) {
	if err := s.openProducer(); err != nil {
		return nil, err
	}
	uncancelled := context.WithoutCancel(ctx)
	outcomes := make([]error, len(rows))
	var answers sync.WaitGroup
	for i, row := range rows {
		answers.Add(1)
		s.producer.Produce(uncancelled, s.recordOf(uncancelled, row), func(_ *kgo.Record, err error) {
			outcomes[i] = err
			answers.Done()
		})
	}
	s.flush(ctx)
	answers.Wait()

	for i, outcome := range outcomes {
		if errors.Is(outcome, kgo.ErrClientClosed) {
			outcomes[i] = errors.New("the broker did not answer")
		} else if blamesTopic(outcome) {
			s.closeProducer() // a client never takes to a topic that was deleted and made again
		}
	}
	return outcomes, nil
}

func (s *session) recordOf(ctx context.Context, row models.Outbox) *kgo.Record {
	record := &kgo.Record{Topic: s.Kafka.TopicName(row.Topic), Key: row.Key, Value: row.Value, Timestamp: row.CreatedAt}
	for name, value := range row.Headers {
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: name, Value: []byte(value)})
	}
	if s.Kafka.Tracing {
		// The producer's span belongs to the trace of the request that wrote the row.
		record.Context = tracing.Continue(ctx, propagation.MapCarrier(row.Headers))
	}
	return record
}

// flush returns once every buffered record has an answer, or has been given up.
func (s *session) flush(ctx context.Context) {
	sending, cancel := context.WithTimeout(context.WithoutCancel(ctx), sendTimeout)
	defer cancel()
	// At shutdown, a broker that is up has a moment to answer.
	stopWatching := context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, cancel) })
	defer stopWatching()
	if err := s.producer.Flush(sending); err != nil {
		s.closeProducer() // nothing else ends a send that is waiting for a broker
	}
}

func (s *session) openProducer() (err error) {
	if s.producer != nil {
		return nil
	}
	// The client is idempotent with acks=all by default.
	s.producer, err = s.Kafka.Client(
		s.Kafka.Telemetry(Group, s.Kafka.Tracer("")),
		kgo.ManualFlushing(),
		kgo.MaxBufferedRecords(int(s.BatchSize)),
		kgo.UnknownTopicRetries(1),
	)
	return err
}

func (s *session) closeProducer() {
	if s.producer != nil {
		s.producer.Close()
		s.producer = nil
	}
}
