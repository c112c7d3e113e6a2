package canary

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/ops/canary/canarydb"
	"github.com/vigil-health/vigil/internal/platform/kafka"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/ticker"
)

const (
	// markerHeader is on a record that only gives its partition something to read. It is not passed on.
	markerHeader = "X-Vigil-Canary-Marker"
	// stageKafka is owed an answer from when Kafka first fails to give one, so its alarm does not wait for the next canary.
	stageKafka   = "kafka"
	kafkaTimeout = 5 * time.Second
)

// markedTopics are those whose readers are told to expect the canary's records.
var markedTopics = []events.Topic{events.ObservationRecorded, events.AlertGenerated}

// KafkaWatch notices that Kafka is away, and puts a marker in every partition once an interval,
// so that PartitionWatch finds one that is stuck even while no patient's records go there.
type KafkaWatch struct {
	*Canary
	Kafka  kafka.Config
	Client *kgo.Client

	markedAt time.Time
}

// Run watches until ctx ends.
func (w *KafkaWatch) Run(ctx context.Context) {
	ticker.Every(ctx, "watch Kafka", w.checkInterval(), func(ctx context.Context) error {
		asked := postgres.Now()
		failure := w.ask(ctx)
		ctx, cancel := context.WithTimeout(ctx, checkTimeout)
		defer cancel()
		if failure == nil {
			return canarydb.New(w.DB).ClearStage(ctx, stageKafka)
		}
		err := canarydb.New(w.DB).AwaitCanary(ctx, canarydb.AwaitCanaryParams{Stages: []string{stageKafka}, Now: asked})
		return errors.Join(failure, err)
	})
}

func (w *KafkaWatch) ask(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, kafkaTimeout)
	defer cancel()
	if time.Since(w.markedAt) < w.Interval {
		_, err := kafka.CountBrokers(ctx, w.Client)
		return err
	}
	if err := w.mark(ctx); err != nil {
		return fmt.Errorf("mark each partition: %w", err)
	}
	w.markedAt = time.Now()
	return nil
}

// mark goes round the outbox, where a partition that takes no records would hold up patients' events.
// It has a new client each time, which knows the topics as they now are.
func (w *KafkaWatch) mark(ctx context.Context) error {
	producer, err := w.Kafka.Client(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.DisableIdempotentWrite())
	if err != nil {
		return err
	}
	defer producer.Close()
	var markers []*kgo.Record
	for _, topic := range markedTopics {
		name := w.Kafka.TopicName(topic)
		found, err := kadm.NewClient(producer).ListTopics(ctx, name)
		if err != nil {
			return err
		}
		if len(found[name].Partitions) == 0 {
			return fmt.Errorf("topic %s is not there", name)
		}
		for partition := range found[name].Partitions {
			markers = append(markers, marker(ctx, topic, name, partition))
		}
	}
	return producer.ProduceSync(ctx, markers...).FirstErr()
}

func marker(ctx context.Context, topic events.Topic, name string, partition int32) *kgo.Record {
	message := messageFor(ctx, topic, postgres.Now())
	message.Headers[markerHeader] = "1"
	record := &kgo.Record{Topic: name, Partition: partition, Key: message.Key, Value: message.Value}
	for key, value := range message.Headers {
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: key, Value: []byte(value)})
	}
	return record
}
