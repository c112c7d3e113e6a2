// Package notification is the consumer group that starts and wakes workflows.
package notification

import (
	"context"
	"errors"
	"slices"

	"go.temporal.io/sdk/client"

	"github.com/vigil-health/vigil/internal/consume"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
)

// Notifier is one kind of workflow's share of the group: its handler sees the records of its topics.
type Notifier struct {
	Topics  []events.Topic
	Handler consume.Handler
}

// Group returns notification-publisher. Paging sees each batch first.
func Group(database *postgres.DB, workflows client.Client, others ...Notifier) consume.Group {
	all := notifiers(append(paging{database, workflows}.notifiers(), others...))
	var topics []events.Topic
	for _, notifier := range all {
		topics = append(topics, notifier.Topics...)
	}
	slices.Sort(topics)
	return consume.Group{
		Name: "notification-publisher", Topics: slices.Compact(topics), Handler: all, Healthy: healthy(database, workflows),
	}
}

func healthy(database *postgres.DB, workflows client.Client) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := workflows.CheckHealth(ctx, nil)
		return errors.Join(err, database.Ping(ctx))
	}
}

type notifiers []Notifier

func (all notifiers) Handle(ctx context.Context, batch []*consume.Record) ([]*consume.Record, error) {
	for _, notifier := range all {
		share := slices.DeleteFunc(slices.Clone(batch), func(record *consume.Record) bool { return !slices.Contains(notifier.Topics, record.Topic) })
		if len(share) == 0 {
			continue
		}
		if _, err := notifier.Handler.Handle(ctx, share); err != nil {
			return nil, err
		}
	}
	return batch, nil
}

// asOutage makes the group wait: Temporal's refusal is never the record's fault.
func asOutage(err error) error {
	if err == nil {
		return nil
	}
	return problem.Outage(err)
}
