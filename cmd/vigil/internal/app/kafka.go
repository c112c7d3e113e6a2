package app

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/vigil-health/vigil/internal/consume"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/platform/retry"
	"github.com/vigil-health/vigil/relay"
)

// newTopicCreator returns a function that creates the topics once, and that every caller waits in until they exist.
func newTopicCreator(e *env, topics, stepTopics []events.Topic) func(context.Context) {
	create := func(ctx context.Context) error { return e.kafka.CreateTopics(ctx, e.kafkaAdmin, topics, stepTopics...) }
	var once sync.Once
	return func(ctx context.Context) {
		once.Do(func() { retry.Forever(ctx, "create topics", create) })
	}
}

func newRelay(e *env, topics []events.Topic, awaitTopics func(context.Context)) (part, error) {
	var mistakes []error
	if e.RelayBatch < 1 || e.RelayPoll <= 0 || e.Partitions < 1 || e.Replication < 1 {
		mistakes = append(mistakes, errors.New("--relay-batch, --relay-poll, --kafka-partitions and --kafka-replication must all be more than 0"))
	}
	for topic := range e.TopicNames {
		if !slices.Contains(topics, topic) {
			mistakes = append(mistakes, fmt.Errorf("--topic-names: there is no topic %q; the topics are %v", topic, topics))
		}
	}
	config := relay.Config{Cases: e.cases(parkingPool), Kafka: e.kafka, BatchSize: e.RelayBatch, Poll: e.RelayPoll, Attempts: e.RelayAttempts}
	run := background(Relay, func(ctx context.Context) {
		awaitTopics(ctx)
		relay.Run(ctx, config)
	})
	return part{tasks: []task{run}}, errors.Join(mistakes...)
}

// newConsumers runs the groups that --groups selects.
func newConsumers(e *env, groups []consume.Group, awaitTopics func(context.Context)) (part, error) {
	park := e.cases(parkingPool).Park
	var p part
	var names []string
	for _, group := range groups {
		names = append(names, group.Name)
		if len(e.Groups) > 0 && !slices.Contains(e.Groups, group.Name) {
			continue
		}
		p.tasks = append(p.tasks, untilDone(Consumers, group.Name, func(ctx context.Context) error {
			awaitTopics(ctx)
			return consume.Run(ctx, e.kafka, group, park)
		}))
	}
	var mistakes []error
	for _, name := range e.Groups {
		if !slices.Contains(names, name) {
			mistakes = append(mistakes, fmt.Errorf("--groups: there is no group %q here; the groups are %v", name, names))
		}
	}
	return p, errors.Join(mistakes...)
}
