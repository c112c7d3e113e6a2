package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/platform/ticker"
)

const (
	describeTimeout = 3 * time.Second
	createTimeout   = 20 * time.Second
	keepInterval    = time.Second
)

// TopicIDs holds topics by their names on the broker. A topic that is made again has a new id.
type TopicIDs map[string]uuid.UUID

// Describe asks the cluster itself, never a cache, which of some topics it has. It says why each other one is absent.
func Describe(ctx context.Context, client *kgo.Client, names []string) (found TopicIDs, absent map[string]error, err error) {
	ctx, cancel := context.WithTimeout(ctx, describeTimeout)
	defer cancel()
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = make([]kmsg.MetadataRequestTopic, len(names))
	for i, name := range names {
		request.Topics[i].Topic = &name
	}
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return nil, nil, fmt.Errorf("describe topics: %w", err)
	}
	found = TopicIDs{}
	absent = map[string]error{}
	for _, topic := range response.Topics {
		refusal := kerr.ErrorForCode(topic.ErrorCode)
		if refusal == nil || errors.Is(refusal, kerr.LeaderNotAvailable) {
			found[*topic.Topic] = topic.TopicID
		} else {
			absent[*topic.Topic] = refusal
		}
	}
	return found, absent, nil
}

// CreateTopics makes those that are missing of some topics and their -Retry and -Error companions.
// A step of a workflow has the companions alone.
func (c Config) CreateTopics(ctx context.Context, client *kgo.Client, topics []events.Topic, steps ...events.Topic) error {
	unusable, err := c.createMissing(ctx, client, topics, steps)
	if err == nil && len(unusable) > 0 {
		return fmt.Errorf("create topics: %v", unusable)
	}
	return err
}

// createMissing says what is wrong with each topic that is still not there.
func (c Config) createMissing(ctx context.Context, client *kgo.Client, topics, steps []events.Topic) (map[string]Trouble, error) {
	partitions := map[string]int32{}
	for _, topic := range slices.Concat(topics, steps) {
		partitions[c.TopicName(topic.Retry())] = 1
		partitions[c.TopicName(topic.Error())] = 1
	}
	for _, topic := range topics {
		partitions[c.TopicName(topic)] = c.Partitions
	}
	_, absent, err := Describe(ctx, client, slices.Collect(maps.Keys(partitions)))
	if err != nil {
		return nil, err
	}
	unusable := map[string]Trouble{}
	missing := map[int32][]string{}
	for name, why := range absent {
		if errors.Is(why, kerr.UnknownTopicOrPartition) {
			missing[partitions[name]] = append(missing[partitions[name]], name)
		} else {
			unusable[name] = Refused("describe", why)
		}
	}

	ctx, cancel := context.WithTimeout(ctx, createTimeout)
	defer cancel()
	admin := kadm.NewClient(client)
	admin.SetTimeoutMillis(5000)
	// acks=all means one copy unless the topic asks for more.
	settings := map[string]*string{"min.insync.replicas": new(fmt.Sprint(c.Replication/2 + 1))}
	for count, names := range missing {
		results, err := admin.CreateTopics(ctx, count, c.Replication, settings, names...)
		if err != nil {
			return nil, fmt.Errorf("create topics: %w", err)
		}
		for name, result := range results {
			if result.Err != nil && !errors.Is(result.Err, kerr.TopicAlreadyExists) {
				unusable[name] = "missing, and " + Refused("create it", result.Err)
			}
		}
	}
	return unusable, nil
}

// Keeper makes topics whenever they are missing: at the first start, and after Kafka has lost them.
type Keeper struct {
	config        Config
	client        *kgo.Client
	topics, steps []events.Topic
	tried         chan struct{}
}

// Keeper takes what CreateTopics does.
func (c Config) Keeper(client *kgo.Client, topics, steps []events.Topic) *Keeper {
	return &Keeper{config: c, client: client, topics: topics, steps: steps, tried: make(chan struct{})}
}

// Run lasts until ctx ends.
func (k *Keeper) Run(ctx context.Context) {
	haveTried := sync.OnceFunc(func() { close(k.tried) })
	ticker.Every(ctx, "create topics", keepInterval, func(ctx context.Context) error {
		unusable, err := k.config.createMissing(ctx, k.client, k.topics, k.steps)
		if err != nil {
			return err
		}
		for name, trouble := range unusable {
			k.config.Troubles.Note(name, trouble)
		}
		haveTried()
		return nil
	})
}

// Await returns once the topics that can be made have been, or ctx ends.
func (k *Keeper) Await(ctx context.Context) {
	select {
	case <-k.tried:
	case <-ctx.Done():
	}
}
