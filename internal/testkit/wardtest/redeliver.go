package wardtest

import (
	"errors"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

// Redeliver publishes every clinical event so far a second time, and waits until the groups have handled the copies.
func (w *Ward) Redeliver(groups ...string) {
	w.T.Helper()
	w.RedeliverTopics(events.ClinicalTopics, groups...)
}

// RedeliverTopics is Redeliver for any topics.
func (w *Ward) RedeliverTopics(replayed []events.Topic, groups ...string) {
	w.T.Helper()
	ctx := w.T.Context()
	testenv.Eventually(w.T, func() error {
		return testenv.Unless(w.Count("SELECT count(*) FROM outbox") == 0, "the outbox is not empty")
	})
	var topics []string
	for _, topic := range replayed {
		topics = append(topics, w.Kafka.TopicName(topic))
	}
	kafka, err := w.Kafka.Client(kgo.ConsumeTopics(topics...))
	require.NoError(w.T, err)
	defer kafka.Close()
	admin := kadm.NewClient(kafka)
	ends, err := admin.ListEndOffsets(ctx, topics...)
	require.NoError(w.T, errors.Join(err, ends.Error()))
	total := 0
	ends.Each(func(end kadm.ListedOffset) { total += int(end.Offset) })
	require.Positive(w.T, total, "there is nothing to redeliver")

	var copies []*kgo.Record
	for len(copies) < total {
		fetches := kafka.PollFetches(ctx)
		require.NoError(w.T, fetches.Err())
		for record := range fetches.RecordsAll() {
			if end, _ := ends.Lookup(record.Topic, record.Partition); record.Offset < end.Offset {
				copies = append(copies, &kgo.Record{Topic: record.Topic, Key: record.Key, Value: record.Value, Headers: record.Headers})
			}
		}
	}
	require.NoError(w.T, kafka.ProduceSync(ctx, copies...).FirstErr())
	for _, group := range groups {
		testenv.Eventually(w.T, func() error {
			lags, err := admin.Lag(ctx, w.Kafka.GroupName(group))
			if err = errors.Join(err, lags.Error()); err != nil {
				return err
			}
			lag := lags[w.Kafka.GroupName(group)].Lag
			return testenv.Unless(len(lag) > 0 && lag.Total() == 0, "%s is %d events behind", group, lag.Total())
		})
	}
}
