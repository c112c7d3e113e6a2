package app

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/consume"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/ops/losses"
	"github.com/vigil-health/vigil/relay"
)

// kafkaRoles are those that use Kafka. Either does the watching alone when the other is dead.
var kafkaRoles = []Role{Relay, Consumers}

// newTopicKeeper also returns a function that waits until the topics have been made, as far as they can be.
func newTopicKeeper(e *env, topics, stepTopics []events.Topic) (part, func(context.Context)) {
	keeper := e.kafka.Keeper(e.kafkaAdmin, topics, stepTopics)
	return part{tasks: []task{{roles: kafkaRoles, run: keeper.Run}}}, keeper.Await
}

func (e *env) ledger() losses.Ledger {
	return losses.Ledger{DB: e.pools.get(placesPool)}
}

// newLossWatch notes where the groups stand, and tells the operator of the losses that they find.
func newLossWatch(e *env, groups []consume.Group, awaitTopics func(context.Context)) part {
	ledger := e.ledger()
	follow := func(ctx context.Context) {
		awaitTopics(ctx)
		ledger.Follow(ctx, e.kafka, e.kafkaAdmin, groups)
	}
	tell := func(ctx context.Context) error { return ledger.Tell(ctx, e.policy) }
	return part{tasks: []task{{roles: kafkaRoles, run: follow}, every(Consumers, "tell of lost events", 2*time.Second, tell)}}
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
	ledger := e.ledger()
	var p part
	var names []string
	for _, group := range groups {
		names = append(names, group.Name)
		if len(e.Groups) > 0 && !slices.Contains(e.Groups, group.Name) {
			continue
		}
		p.tasks = append(p.tasks, untilDone(Consumers, group.Name, func(ctx context.Context) error {
			losses.Expect(group)
			awaitTopics(ctx)
			return consume.Run(ctx, e.kafka, group, park, ledger)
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
