package app

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/vigil-health/vigil/internal/consume"
	"github.com/vigil-health/vigil/internal/ops/health"
	"github.com/vigil-health/vigil/internal/platform/kafka"
	"github.com/vigil-health/vigil/internal/platform/retry"
	"github.com/vigil-health/vigil/relay"
)

func (a *App) wireRelay() {
	a.need(len(a.Kafka) > 0, "kafka", Relay, Consumers)
	if a.RelayBatch < 1 || a.RelayPoll <= 0 || a.Partitions < 1 || a.Replication < 1 {
		a.mistakes = append(a.mistakes, fmt.Errorf("--relay-batch, --relay-poll, --kafka-partitions and --kafka-replication must all be more than 0"))
	}
	for topic := range a.TopicNames {
		if !slices.Contains(a.topics, topic) {
			a.mistakes = append(a.mistakes, fmt.Errorf("--topic-names: there is no topic %q; the topics are %v", topic, a.topics))
		}
	}
	if len(a.Kafka) == 0 {
		return
	}
	admin, err := a.Broker().Client()
	if err != nil {
		a.mistakes = append(a.mistakes, err)
		return
	}
	a.closers = append(a.closers, admin.Close)
	a.check(true, "kafka", func(ctx context.Context, finding *health.Finding) (err error) {
		finding.Brokers, err = kafka.CountBrokers(ctx, admin)
		return err
	})
	var once sync.Once
	a.AwaitTopics = func(ctx context.Context) {
		once.Do(func() {
			retry.Forever(ctx, "create topics", func(ctx context.Context) error { return a.Broker().CreateTopics(ctx, admin, a.topics, a.steps...) })
		})
	}
	a.task(Relay, func(ctx context.Context) {
		a.AwaitTopics(ctx)
		relay.Run(ctx, relay.Config{Cases: a.cases(), Kafka: a.Broker(), BatchSize: a.RelayBatch, Poll: a.RelayPoll, Attempts: a.RelayAttempts})
	})
	a.watchBacklog(admin)
}

func (a *App) wireConsumers() {
	var names []string
	parking := a.cases()
	for _, group := range a.groups {
		if len(group.Topics) == 0 {
			continue
		}
		names = append(names, group.Name)
		if len(a.Groups) > 0 && !slices.Contains(a.Groups, group.Name) {
			continue
		}
		a.task(Consumers, func(ctx context.Context) {
			a.AwaitTopics(ctx)
			retry.Forever(ctx, group.Name, func(ctx context.Context) error { return consume.Run(ctx, a.Broker(), group, parking.Park) })
		})
	}
	for _, name := range a.Groups {
		if !slices.Contains(names, name) {
			a.mistakes = append(a.mistakes, fmt.Errorf("--groups: there is no group %q here; the groups are %v", name, names))
		}
	}
}
