package relay_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/platform/kafka"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/postgresdb"
	"github.com/vigil-health/vigil/internal/recovery"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/relay"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const topic = events.ObservationRecorded

type rig struct {
	*testing.T
	relay.Config
	db *postgres.DB
}

func setUp(t *testing.T, kafka kafka.Config) *rig {
	require.NoError(t, kafka.CreateTopics(t.Context(), testenv.KafkaClient(t, kafka), []events.Topic{topic}))
	database := testenv.Database(t)
	return &rig{T: t, db: database, Config: relay.Config{Cases: recovery.Cases{DB: database}, Kafka: kafka, BatchSize: 50, Poll: 50 * time.Millisecond, Attempts: 1000}}
}

func (r *rig) start() (stop func()) {
	config := r.Config
	return testenv.Background(r, func(ctx context.Context) { relay.Run(ctx, config) })
}

func (r *rig) commit(topic events.Topic, key string, values ...string) {
	assert.NoError(r, r.db.InTx(r.Context(), func(tx *postgres.Tx) error {
		for _, value := range values {
			tx.Send(events.Message{Topic: topic, Key: []byte(key), Value: []byte(value), Headers: events.Headers{"X-Correlation-Id": key}})
		}
		return nil
	}))
}

func (r *rig) count(query string) (count int) {
	require.NoError(r, r.db.QueryRow(r.Context(), query).Scan(&count))
	return count
}

func (r *rig) await(query string, want int) {
	r.Helper()
	testenv.Eventually(r, func() error {
		got := r.count(query)
		return testenv.Unless(got == want, "%s gives %d, not %d", query, got, want)
	})
}

const (
	depth   = "SELECT count(*) FROM outbox"
	leaders = "FROM pg_locks WHERE locktype = 'advisory' AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
)

// firsts gives each key's values in the order of their first publication.
func (r *rig) firsts(topic events.Topic) map[string][]string {
	byKey := map[string][]string{}
	for _, message := range testenv.Published(r, r.Kafka, topic) {
		if key, value := string(message.Key), string(message.Value); !slices.Contains(byKey[key], value) {
			byKey[key] = append(byKey[key], value)
		}
	}
	return byKey
}

func TestEachEncounterStaysInOrderAsRelaysComeAndGo(t *testing.T) {
	t.Parallel()
	r := setUp(t, testenv.Kafka(t))
	relays := []func(){r.start(), r.start(), r.start()}
	written := make([][]string, 6)
	stopWriting := testenv.Background(t, func(ctx context.Context) {
		var writers sync.WaitGroup
		for encounter := range written {
			writers.Go(func() {
				for n := 0; ctx.Err() == nil; n++ {
					r.commit(topic, strconv.Itoa(encounter), strconv.Itoa(n))
					written[encounter] = append(written[encounter], strconv.Itoa(n))
					time.Sleep(5 * time.Millisecond)
				}
			})
		}
		writers.Wait()
	})
	for round := range 6 {
		last := r.count("SELECT coalesce(pg_sequence_last_value('outbox_id_seq'), 0)")
		r.await(fmt.Sprintf("SELECT count(*) FROM outbox_id_seq WHERE last_value > %d AND NOT EXISTS (SELECT FROM outbox WHERE id <= %[1]d)", last+20), 1)
		if round%2 == 0 {
			r.await("SELECT count(pg_terminate_backend(pid)) "+leaders, 1)
		} else {
			relays[round%3]()
			relays[round%3] = r.start()
		}
	}
	stopWriting()
	r.await(depth, 0)

	firsts := r.firsts(topic)
	for encounter, values := range written {
		assert.Equal(t, values, firsts[strconv.Itoa(encounter)])
	}
}

func TestSlowTransactionIsNotPassedOver(t *testing.T) {
	t.Parallel()
	r := setUp(t, testenv.Kafka(t))
	r.start()
	require.NoError(t, r.db.InTx(t.Context(), func(tx *postgres.Tx) error {
		_, err := postgresdb.New(tx).InsertOutbox(t.Context(), []postgresdb.InsertOutboxParams{{Topic: topic, Key: []byte("slow"), Value: []byte("1"), Headers: events.Headers{}, CreatedAt: tx.Now}})
		r.commit(topic, "quick", "1")
		r.await(depth, 0)
		return err
	}))
	r.await(depth, 0)
	assert.Equal(t, map[string][]string{"slow": {"1"}, "quick": {"1"}}, r.firsts(topic))
}

func TestBrokerOutageOnlyDelays(t *testing.T) {
	t.Parallel()
	kafka := testenv.OwnKafka(t)
	r := setUp(t, kafka.Config)
	stop := r.start()
	r.commit(topic, "a", "1")
	r.await(depth, 0)

	kafka.Stop()
	r.commit(topic, "a", "2", "3")
	stop()
	r.await("SELECT count(*) "+leaders, 0)
	assert.Equal(t, 2, r.count(depth), "a relay that stops during an outage leaves its rows")

	r.Attempts = 10
	r.start()
	r.await("SELECT count(*) "+leaders, 1)
	r.commit(topic, "a", "4")
	kafka.Start()
	r.await(depth, 0)
	assert.Equal(t, map[string][]string{"a": {"1", "2", "3", "4"}}, r.firsts(topic))
	assert.Zero(t, r.count("SELECT count(*) FROM cases"))
}

func TestCleanShutdownRepeatsNothing(t *testing.T) {
	t.Parallel()
	r := setUp(t, testenv.Kafka(t))
	r.commit(topic, "a", "first")
	stop := r.start()
	r.await(depth, 0)
	r.commit(topic, "a", slices.Repeat([]string{"more"}, 2000)...)
	r.await("SELECT (count(*) < 2000)::integer FROM outbox", 1)
	stop()
	r.start()
	r.await(depth, 0)
	published := testenv.Published(t, r.Kafka, topic)
	assert.Len(t, published, 2001)
	assert.Equal(t, "a", published[0].Headers["X-Correlation-Id"])
}

func incompressible(size int) string {
	noise := make([]byte, size)
	rand.Read(noise)
	return string(noise)
}

func (r *rig) limitRecords(bytes string) {
	limit := []kadm.AlterConfig{{Name: "max.message.bytes", Value: &bytes}}
	admin := kadm.NewClient(testenv.KafkaClient(r, r.Kafka))
	_, err := admin.AlterTopicConfigs(r.Context(), limit, r.Kafka.TopicName(topic))
	require.NoError(r, err)
	testenv.Eventually(r, func() error {
		described, err := admin.DescribeTopicConfigs(r.Context(), r.Kafka.TopicName(topic))
		return testenv.Unless(err == nil && slices.ContainsFunc(described[0].Configs, func(c kadm.Config) bool { return c.Key == limit[0].Name && c.MaybeValue() == bytes }), "the limit is not set")
	})
}

func TestRefusedEventIsParkedAndItsNeighboursGoOn(t *testing.T) {
	t.Parallel()
	r := setUp(t, testenv.Kafka(t))
	r.Attempts = 10
	r.limitRecords("10000")
	overTopicLimit := incompressible(20_000)
	r.commit(topic, "a", "1", overTopicLimit, "2")
	r.commit(topic, "b", "1", incompressible(2<<20), "2")
	r.start()
	r.await("SELECT count(*) FROM cases", 2)
	r.await(depth, 0)

	assert.Equal(t, map[string][]string{"a": {"1", "2"}, "b": {"1", "2"}}, r.firsts(topic))
	parked, err := r.Cases.List(t.Context(), recovery.Filter{Group: relay.Group, Status: recovery.Waiting}, 0, 10)
	require.NoError(t, err)
	require.Len(t, parked, 2)
	assert.Contains(t, parked[0].Cause, "MESSAGE_TOO_LARGE")
	assert.Equal(t, 10, parked[0].Attempts)
	assert.Len(t, testenv.Published(t, r.Kafka, topic.Error()), 2)

	r.limitRecords("100000")
	require.NoError(t, relay.Requeue(r.db)(t.Context(), events.Message{Topic: topic, Key: []byte("a"), Value: []byte(overTopicLimit), Headers: events.Headers{}}))
	r.await(depth, 0)
	assert.Len(t, r.firsts(topic)["a"], 3)
}

func TestMissingTopicHoldsUpOnlyItsOwnEvents(t *testing.T) {
	t.Parallel()
	r := setUp(t, testenv.Kafka(t))
	r.BatchSize = 2
	r.commit(events.GCSScored, "a", "1", "2", "3")
	r.commit(topic, "a", "1")
	r.Attempts = 1
	r.start()
	r.await(depth, 3)
	assert.Equal(t, map[string][]string{"a": {"1"}}, r.firsts(topic))

	require.NoError(t, r.Kafka.CreateTopics(t.Context(), testenv.KafkaClient(t, r.Kafka), []events.Topic{events.GCSScored}))
	r.await(depth, 0)
	assert.Equal(t, map[string][]string{"a": {"1", "2", "3"}}, r.firsts(events.GCSScored))
	assert.Zero(t, r.count("SELECT count(*) FROM cases"))
}

func TestAnnouncementsGiveWayToEvents(t *testing.T) {
	t.Parallel()
	r := &rig{T: t, db: testenv.Database(t)}
	r.commit(topic.Error(), "group", "case")
	r.commit(events.AlertGenerated, "a", "alert")
	next, err := postgresdb.New(r.db).OldestOutbox(t.Context(), postgresdb.OldestOutboxParams{RowLimit: 1, WithAnnouncements: true})
	require.NoError(t, err)
	assert.Equal(t, events.AlertGenerated, next[0].Topic)
}
