// Package kafka reaches Kafka: its clients, the names of topics and groups, their creation and their offsets.
package kafka

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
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
	// Troubles, if set, gathers what the broker refuses, for /readyz.
	Troubles *Troubles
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

// PartitionOf is where a client puts the records of a key, in a topic with so many partitions.
func PartitionOf(key string, partitions int) int32 {
	record := &kgo.Record{Key: []byte(key)}
	return int32(kgo.StickyKeyPartitioner(nil).ForTopic("").Partition(record, partitions)) //nolint:gosec // Kafka counts partitions in 32 bits.
}

// Client connects when first used.
func (c Config) Client(options ...kgo.Opt) (*kgo.Client, error) {
	// The defaults wait seconds between attempts, which a page would feel after a broker returns.
	client, err := kgo.NewClient(slices.Concat([]kgo.Opt{
		kgo.SeedBrokers(c.Seeds...), kgo.ClientID("vigil"), kgo.MetadataMinAge(250 * time.Millisecond),
		// A connection that has gone silent is given up this long after its answer was due.
		kgo.RequestTimeoutOverhead(4 * time.Second), kgo.ProduceRequestTimeout(3 * time.Second),
		kgo.RetryBackoffFn(func(failures int) time.Duration {
			return min(time.Duration(failures)*100*time.Millisecond, time.Second)
		}),
	}, c.Security, options)...)
	if err != nil {
		return nil, fmt.Errorf("set up a Kafka client: %w", err)
	}
	return client, nil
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
