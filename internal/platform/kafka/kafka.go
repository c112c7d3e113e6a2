// Package kafka reaches Kafka: its clients, the names of topics and groups, and topic creation.
package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/vigil-health/vigil/internal/events"
)

// Config says where Kafka is and what things are called there.
type Config struct {
	Seeds    []string
	Security []kgo.Opt
	// Prefix starts the name of every topic and group, so that installations can share a cluster.
	Prefix string
	// Names replace standard topic names.
	Names       map[events.Topic]string
	Partitions  int32
	Replication int16
	// Metrics, if set, takes the metrics of each client that asks for Telemetry.
	Metrics prometheus.Registerer
	// Tracing is whether spans are exported.
	Tracing bool
}

// TopicName is a topic's name on the broker.
func (c Config) TopicName(topic events.Topic) string {
	origin, suffix := topic.Origin()
	if name, renamed := c.Names[origin]; renamed {
		return c.Prefix + name + suffix
	}
	return c.Prefix + string(topic)
}

// GroupName is a consumer group's name on the broker.
func (c Config) GroupName(group string) string { return c.Prefix + group }

// Client connects when first used.
func (c Config) Client(options ...kgo.Opt) (*kgo.Client, error) {
	// The defaults wait seconds between attempts, which a page would feel after a broker returns.
	client, err := kgo.NewClient(slices.Concat([]kgo.Opt{
		kgo.SeedBrokers(c.Seeds...), kgo.ClientID("vigil"), kgo.MetadataMinAge(250 * time.Millisecond),
		kgo.RetryBackoffFn(func(failures int) time.Duration {
			return min(time.Duration(failures)*100*time.Millisecond, time.Second)
		}),
	}, c.Security, options)...)
	if err != nil {
		return nil, fmt.Errorf("set up a Kafka client: %w", err)
	}
	return client, nil
}

// CreateTopics makes each topic with its -Retry and -Error companions, leaving alone those that exist.
// A step of a workflow has the companions alone.
func (c Config) CreateTopics(ctx context.Context, client *kgo.Client, topics []events.Topic, steps ...events.Topic) error {
	var main, companions []string
	for _, topic := range topics {
		main = append(main, c.TopicName(topic))
	}
	for _, topic := range slices.Concat(topics, steps) {
		companions = append(companions, c.TopicName(topic.Retry()), c.TopicName(topic.Error()))
	}
	if err := c.create(ctx, client, c.Partitions, main); err != nil {
		return err
	}
	return c.create(ctx, client, 1, companions)
}

func (c Config) create(ctx context.Context, client *kgo.Client, partitions int32, names []string) error {
	// acks=all means one copy unless the topic asks for more.
	settings := map[string]*string{"min.insync.replicas": new(fmt.Sprint(c.Replication/2 + 1))}
	results, err := kadm.NewClient(client).CreateTopics(ctx, partitions, c.Replication, settings, names...)
	if err != nil {
		return fmt.Errorf("create topics: %w", err)
	}
	for _, result := range results.Sorted() {
		if result.Err != nil && !errors.Is(result.Err, kerr.TopicAlreadyExists) {
			return fmt.Errorf("create topic %s with replication %d: %w %s", result.Topic, c.Replication, result.Err, result.ErrMessage)
		}
	}
	return nil
}

// CountBrokers asks the cluster itself, never a cache, how many brokers it has.
func CountBrokers(ctx context.Context, client *kgo.Client) (int, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{}
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return 0, err
	}
	return len(response.Brokers), nil
}
