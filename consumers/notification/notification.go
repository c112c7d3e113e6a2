// Package notification is the consumer groups that start and wake the workflows of pages, bundles and summaries.
package notification

import (
	"context"
	"slices"

	"go.temporal.io/sdk/client"
	"golang.org/x/time/rate"

	"github.com/vigil-health/vigil/internal/consume"
	"github.com/vigil-health/vigil/internal/consume/wake"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// The other groups leave most of what Temporal can do to paging.
const pagingWakesAtOnce, otherWakesAtOnce = 8, 2

// Notifier is one kind of workflow's share of a group: it sees the records of its topics.
type Notifier struct {
	Topics []events.Topic
	Plan   func(context.Context, []*consume.Record) ([]wake.Call, error)
}

// Pages returns notification-publisher, which wakes the workflows that page and no others.
func Pages(database *postgres.DB, workflows client.Client) consume.Group {
	return group("notification-publisher", database, workflows, pagingWakesAtOnce, paging{database}.notifiers())
}

// Others returns workflow-waker. It is a group of its own, so that no page queues behind a bundle or a summary.
func Others(database *postgres.DB, workflows client.Client, all ...Notifier) consume.Group {
	return group("workflow-waker", database, workflows, otherWakesAtOnce, all)
}

func group(name string, database *postgres.DB, workflows client.Client, atOnce int, all notifiers) consume.Group {
	var topics []events.Topic
	for _, notifier := range all {
		topics = append(topics, notifier.Topics...)
	}
	slices.Sort(topics)
	handler := wake.Handler{DB: database, Temporal: workflows, Plan: all.plan, AtOnce: atOnce, Limiter: rate.NewLimiter(rate.Inf, 0)}
	return consume.Group{Name: name, Topics: slices.Compact(topics), Handler: handler, Healthy: handler.Healthy}
}

type notifiers []Notifier

func (all notifiers) plan(ctx context.Context, batch []*consume.Record) ([]wake.Call, error) {
	var calls []wake.Call
	for _, notifier := range all {
		share := slices.DeleteFunc(slices.Clone(batch), func(record *consume.Record) bool { return !slices.Contains(notifier.Topics, record.Topic) })
		if len(share) == 0 {
			continue
		}
		planned, err := notifier.Plan(ctx, share)
		if err != nil {
			return nil, err
		}
		calls = append(calls, planned...)
	}
	return calls, nil
}

// notifierOf plans from events, and refuses the records that are no such event.
func notifierOf[E consume.Headed](plan func(context.Context, []consume.Decoded[E]) ([]wake.Call, error), topics ...events.Topic) Notifier {
	decodeAndPlan := func(ctx context.Context, batch []*consume.Record) ([]wake.Call, error) {
		var calls []wake.Call
		_, err := consume.Events[E](func(ctx context.Context, decoded []consume.Decoded[E]) (err error) {
			calls, err = plan(ctx, decoded)
			return err
		}).Handle(ctx, batch)
		return calls, err
	}
	return Notifier{Topics: topics, Plan: decodeAndPlan}
}
