package testenv

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/vigil-health/vigil/internal/dev/stack"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/platform/kafka"
)

// OwnBroker is one that a test can stop and start. A Link cannot cut Kafka, whose clients dial the address that it advertises.
type OwnBroker struct {
	kafka.Config
	Stop, Start func()
	// Wipe, between Stop and Start, has it come back empty.
	Wipe func()
}

// OwnKafka is Kafka for a test of an outage.
func OwnKafka(t testing.TB) OwnBroker {
	t.Helper()
	servers, own := OwnStack(t), OwnBroker{Config: kafka.Config{Partitions: 3, Replication: 1}}
	if os.Getenv("VIGIL_TEST_KAFKA") == "apache" {
		server, err := servers.ApacheKafka(t.Context())
		require.NoError(t, err)
		own.Seeds = []string{server.Address}
		own.Stop = server.Kill
		own.Start = func() { require.NoError(t, server.Start(t.Context())) }
		own.Wipe = func() { require.NoError(t, server.Wipe()) }
		return own
	}
	port, err := servers.Port("Kafka", stack.AnyPort)
	require.NoError(t, err)
	var cluster *kfake.Cluster
	own.Seeds = []string{port.Address()}
	own.Stop = func() { cluster.Close() }
	data := filepath.Join(servers.Dir, "kafka")
	own.Wipe = func() { require.NoError(t, os.RemoveAll(data)) }
	own.Start = func() {
		cluster, err = kfake.NewCluster(kfake.Ports(int(port)), kfake.GroupMinSessionTimeout(time.Second), kfake.DataDir(data))
		require.NoError(t, err)
	}
	own.Start()
	t.Cleanup(own.Stop)
	return own
}

// KafkaClient lasts until the test ends.
func KafkaClient(t testing.TB, kafka kafka.Config, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kafka.Client(options...)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

// Produce publishes messages as an outside producer would.
func Produce(t testing.TB, kafka kafka.Config, messages ...events.Message) {
	t.Helper()
	client, err := kafka.Client(kgo.ProducerBatchMaxBytes(2<<20), kgo.UnknownTopicRetries(-1))
	require.NoError(t, err)
	defer client.Close()
	records := make([]*kgo.Record, len(messages))
	for i, message := range messages {
		records[i] = &kgo.Record{Topic: kafka.TopicName(message.Topic), Key: message.Key, Value: message.Value}
		for name, value := range message.Headers {
			records[i].Headers = append(records[i].Headers, kgo.RecordHeader{Key: name, Value: []byte(value)})
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), Timeout)
	defer cancel()
	require.NoError(t, client.ProduceSync(ctx, records...).FirstErr())
}

// Published reads all that a topic holds now. Each partition's messages are in order.
func Published(t testing.TB, kafka kafka.Config, topic events.Topic) (messages []events.Message) {
	t.Helper()
	client, err := kafka.Client(kgo.ConsumeTopics(kafka.TopicName(topic)), kgo.FetchMaxWait(100*time.Millisecond))
	require.NoError(t, err)
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), Timeout)
	defer cancel()
	var ends kadm.ListedOffsets
	Eventually(t, func() error {
		if ends, err = kadm.NewClient(client).ListEndOffsets(ctx, kafka.TopicName(topic)); err != nil {
			return err
		}
		return ends.Error()
	})
	unread := map[int32]int64{}
	ends.Each(func(end kadm.ListedOffset) {
		if end.Offset > 0 {
			unread[end.Partition] = end.Offset
		}
	})
	for len(unread) > 0 {
		require.NoError(t, ctx.Err(), "read %s", topic)
		for record := range client.PollFetches(ctx).RecordsAll() {
			message := events.Message{Topic: topic, Key: record.Key, Value: record.Value, Headers: events.Headers{}}
			for _, header := range record.Headers {
				message.Headers[header.Key] = string(header.Value)
			}
			messages = append(messages, message)
			if record.Offset+1 >= unread[record.Partition] {
				delete(unread, record.Partition)
			}
		}
	}
	return messages
}

// Background runs work until the test ends, or until stop is called, which waits for it.
func Background(t testing.TB, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(t.Context()))
	done := make(chan struct{})
	go func() {
		defer close(done)
		work(ctx)
	}()
	stop = func() {
		cancel()
		select {
		case <-done:
		case <-time.After(Timeout):
			t.Errorf("background work was still running %s after it was told to stop", Timeout)
		}
	}
	t.Cleanup(stop)
	return stop
}
