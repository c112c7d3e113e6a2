package relay

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/platform/kafka"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/platform/postgres/postgresdb"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/recovery"
)

// Group is the name under which refused events are parked.
const Group = "relay"

const causeRefused problem.CauseCode = "broker_refused"

// closedFor is the wait before a topic that took nothing is tried again. Each try holds up the others for a moment.
const closedFor = 2 * time.Second

// stream is the events that must stay in order.
type stream struct {
	topic events.Topic
	key   string
}

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}

// An error that blames neither the record nor its topic is an outage, and is waited out.
func blamesRecord(err error) bool {
	return isAny(err, kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.InvalidRecord, kerr.CorruptMessage, kerr.InvalidTimestamp, kerr.PolicyViolation)
}

// A topic that is missing or forbidden is waited for, while the others go on.
func blamesTopic(err error) bool {
	return isAny(err, kerr.UnknownTopicOrPartition, kerr.UnknownTopicID, kerr.InvalidTopicException) || kafka.IsDenied(err)
}

func (s *session) holds(row models.Outbox) bool {
	_, held := s.held[stream{row.Topic, string(row.Key)}]
	return held
}

// nextQuery ends the holds whose time is up, and asks for the rows that may be sent now.
func (s *session) nextQuery() postgresdb.OldestOutboxParams {
	query := postgresdb.OldestOutboxParams{RowLimit: s.BatchSize, WithAnnouncements: time.Now().After(s.announceAt)}
	for held, until := range s.held {
		if time.Now().After(until) {
			delete(s.held, held)
			continue
		}
		query.HeldTopics = append(query.HeldTopics, string(held.topic))
		query.HeldKeys = append(query.HeldKeys, []byte(held.key))
	}
	for topic, until := range s.closed {
		if time.Now().After(until) {
			delete(s.closed, topic)
			continue
		}
		query.ClosedTopics = append(query.ClosedTopics, string(topic))
	}
	return query
}

// closeTopic holds back all of a topic's events until the next attempt.
func (s *session) closeTopic(topic events.Topic, refusal error) {
	_, known := s.closed[topic]
	if !known {
		s.Kafka.Troubles.Note(s.Kafka.TopicName(topic), kafka.Refused("write", refusal))
		s.closed[topic] = time.Now().Add(closedFor)
	}
}

// refuse holds back the row's own stream until its next attempt, or parks the row after its last.
func (s *session) refuse(ctx context.Context, row models.Outbox, refusal error) error {
	s.refusals[row.ID]++
	if s.refusals[row.ID] < s.Attempts {
		slog.Warn("the broker refused an event, which stays in the outbox",
			"topic", row.Topic, "outbox_id", row.ID, "attempt", s.refusals[row.ID], "error", refusal)
		s.held[stream{row.Topic, string(row.Key)}] = time.Now().Add(s.Poll)
		return nil
	}
	delete(s.refusals, row.ID)
	slog.Warn("parking an event that the broker refuses", "topic", row.Topic, "outbox_id", row.ID, "error", refusal)
	return s.Cases.DB.InTx(ctx, func(tx *postgres.Tx) error {
		if err := postgres.DeleteFromOutbox(ctx, tx, []int64{row.ID}); err != nil {
			return fmt.Errorf("park outbox row %d: %w", row.ID, err)
		}
		return s.Cases.Open(ctx, tx, recovery.DeadLetter{
			Group: Group, Name: strconv.FormatInt(row.ID, 10), Attempts: s.Attempts,
			Message: events.Message{Topic: row.Topic, Key: row.Key, Value: row.Value, Headers: row.Headers},
			Err:     problem.Permanent(causeRefused, fmt.Errorf("the broker refused this event of %d bytes: %w", len(row.Value), refusal)),
		})
	})
}

// Requeue retries a case by putting its event back in the outbox. If the broker still refuses it, that is a new case.
func Requeue(database *postgres.DB) func(context.Context, events.Message) error {
	return func(ctx context.Context, message events.Message) error {
		return database.InTx(ctx, func(tx *postgres.Tx) error {
			tx.Send(message)
			return nil
		})
	}
}
