package consume_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/vigil-health/vigil/internal/consume"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/ops/losses"
	"github.com/vigil-health/vigil/internal/platform/kafka"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/recovery"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const topic, groupName = events.ObservationRecorded, "test-group"

// rig is a group whose effect is a row in Postgres, which it reaches through a link.
type rig struct {
	*testing.T
	kafka         kafka.Config
	admin         *kadm.Client
	link          *testenv.Link
	direct, taken *postgres.DB
	sent          map[string][]string
}

func setUp(t *testing.T, kafka kafka.Config) *rig {
	url := testenv.DatabaseURL(t)
	client := testenv.KafkaClient(t, kafka)
	r := &rig{T: t, kafka: kafka, admin: kadm.NewClient(client), link: testenv.NewLink(t, url), direct: testenv.Open(t, url), sent: map[string][]string{}}
	r.taken = testenv.Open(t, r.link.Address)
	require.NoError(t, kafka.CreateTopics(t.Context(), client, []events.Topic{topic}))
	_, err := r.direct.Exec(t.Context(), "CREATE TABLE effects (n serial, key text, value text)")
	require.NoError(t, err)
	return r
}

func (r *rig) apply(ctx context.Context, message events.Message) error {
	_, err := r.taken.Exec(ctx, "INSERT INTO effects (key, value) VALUES ($1, $2)", string(message.Key), string(message.Value))
	return err
}

func (r *rig) join(handler consume.Handler) (leave func()) {
	group := consume.Group{Name: groupName, Topics: []events.Topic{topic}, Handler: handler, Healthy: r.taken.Ping}
	group.Buffer, _ = handler.(consume.Buffer)
	parking := recovery.Cases{DB: r.direct, Schedule: recovery.Schedule{testenv.Timeout}}
	return testenv.Background(r, func(ctx context.Context) {
		assert.NoError(r, consume.Run(ctx, r.kafka, group, parking.Park, losses.Ledger{DB: r.direct}))
	})
}

// send publishes so many more values for each of 12 encounters.
func (r *rig) send(each int) {
	var messages []events.Message
	for i := range 12 * each {
		key := strconv.Itoa(i % 12)
		value := strconv.Itoa(len(r.sent[key]))
		r.sent[key] = append(r.sent[key], value)
		messages = append(messages, events.Message{Topic: topic, Key: []byte(key), Value: []byte(value)})
	}
	testenv.Produce(r, r.kafka, messages...)
}

// effects includes any repeats.
func (r *rig) effects() map[string][]string {
	rows, _ := r.direct.Query(r.Context(), "SELECT key, value FROM effects ORDER BY n")
	byKey := map[string][]string{}
	var key, value string
	_, err := pgx.ForEachRow(rows, []any{&key, &value}, func() error {
		byKey[key] = append(byKey[key], value)
		return nil
	})
	require.NoError(r, err)
	return byKey
}

func (r *rig) firstEffects() map[string][]string {
	firsts := map[string][]string{}
	for key, values := range r.effects() {
		for _, value := range values {
			if !slices.Contains(firsts[key], value) {
				firsts[key] = append(firsts[key], value)
			}
		}
	}
	return firsts
}

func (r *rig) committed() (total int) {
	offsets, _ := r.admin.FetchOffsets(r.Context(), r.kafka.GroupName(groupName)) // with no answer, nothing counts
	offsets.Each(func(offset kadm.OffsetResponse) { total += int(max(offset.At, 0)) })
	return total
}

func (r *rig) awaitCommitted(want int) {
	r.Helper()
	testenv.Eventually(r, func() error {
		got := r.committed()
		return testenv.Unless(got == want, "%d records are committed, not %d", got, want)
	})
}

// awaitMembers waits until so many members each have a partition.
func (r *rig) awaitMembers(want int) {
	r.Helper()
	testenv.Eventually(r, func() error {
		described, err := r.admin.DescribeGroups(r.Context(), r.kafka.GroupName(groupName))
		members := slices.DeleteFunc(described[r.kafka.GroupName(groupName)].Members, func(member kadm.DescribedGroupMember) bool {
			assigned, isConsumer := member.Assigned.AsConsumer()
			return !isConsumer || len(assigned.Topics) == 0
		})
		return errors.Join(err, testenv.Unless(len(members) == want, "%d members have partitions, not %d", len(members), want))
	})
}

func (r *rig) parked() []recovery.Case {
	parked, err := recovery.Cases{DB: r.direct}.List(r.Context(), recovery.Filter{}, 0, 100)
	require.NoError(r, err)
	return parked
}

func TestRebalancesLoseNothingAndRepeatNothing(t *testing.T) {
	t.Parallel()
	r := setUp(t, testenv.Kafka(t))
	r.send(20)
	first := r.join(consume.Each(r.apply))
	r.awaitMembers(1)
	second := r.join(consume.Each(r.apply))
	r.send(20)
	r.awaitMembers(2)
	r.send(20)
	first()
	r.join(consume.Each(r.apply))
	r.send(20)
	r.awaitMembers(2)
	second()
	r.send(20)
	r.awaitCommitted(1200)
	assert.Equal(t, r.sent, r.effects())
}

func TestOutageParksNothingAndHoldsUpNoRebalance(t *testing.T) {
	t.Parallel()
	r := setUp(t, testenv.Kafka(t))
	r.link.Cut()
	r.send(5)
	var failures atomic.Int32
	// The error does not say that it is an outage: the loop has to find that out.
	vague := consume.Each(func(ctx context.Context, message events.Message) error {
		if r.apply(ctx, message) != nil {
			failures.Add(1)
			return errors.New("it went wrong")
		}
		return nil
	})
	first := r.join(vague)
	r.awaitMembers(1)
	r.join(vague)
	r.awaitMembers(2)
	testenv.Eventually(t, func() error { return testenv.Unless(failures.Load() > 10, "too few failures yet") })
	first()
	assert.Zero(t, r.committed())

	r.link.Restore()
	r.awaitCommitted(60)
	assert.Equal(t, r.sent, r.effects())
	assert.Empty(t, r.parked())
}

func TestBrokerOutageOnlyDelays(t *testing.T) {
	t.Parallel()
	kafka := testenv.OwnKafka(t)
	r := setUp(t, kafka.Config)
	var once sync.Once
	handling := make(chan struct{})
	stopped := make(chan struct{})
	r.join(consume.Each(func(ctx context.Context, message events.Message) error {
		once.Do(func() {
			close(handling)
			<-stopped
		})
		return r.apply(ctx, message)
	}))
	r.send(5)
	<-handling
	kafka.Stop()
	close(stopped)
	testenv.Eventually(t, func() error { return testenv.Unless(len(r.effects()) > 0, "nothing is handled") })
	kafka.Start()
	r.send(5)
	r.awaitCommitted(120)
	assert.Equal(t, r.sent, r.firstEffects())
	assert.Empty(t, r.parked())
}

// whole applies all of a batch or none, and never says which record is at fault.
type whole struct {
	*rig
	stumbles atomic.Int32
}

func (w *whole) Handle(ctx context.Context, batch []*consume.Record) ([]*consume.Record, error) {
	for _, record := range batch {
		switch string(record.Value) {
		case "panics":
			panic("a patient's name")
		case "permanent":
			return nil, fmt.Errorf("while scoring: %w", problem.Permanent("no_such_unit", errors.New("unknown unit")))
		case "fails":
			return nil, errors.New("it went wrong \x00\xff")
		case "stumbles":
			if len(batch) > 1 || w.stumbles.Add(1) < 5 {
				return nil, errors.New("not yet")
			}
		}
	}
	return consume.Each(w.apply).Handle(ctx, batch)
}

func TestOnlyTheBadRecordsOfABatchAreParked(t *testing.T) {
	t.Parallel()
	r := setUp(t, testenv.Kafka(t))
	for _, value := range []string{"panics", "permanent", "fails", "stumbles"} {
		r.send(2)
		testenv.Produce(t, r.kafka, events.Message{Topic: topic, Key: []byte("0"), Value: []byte(value)})
	}
	r.sent["0"] = append(r.sent["0"], "stumbles")
	r.join(&whole{rig: r})
	r.awaitCommitted(100)

	assert.Equal(t, r.sent, r.effects())
	var outcomes []string
	for _, parked := range r.parked() {
		outcomes = append(outcomes, fmt.Sprint(parked.CauseCode, " ", parked.Status, " ", parked.Attempts))
		assert.NotContains(t, parked.Cause, "name")
	}
	assert.Equal(t, []string{"handler_panicked waiting 1", "no_such_unit waiting 1", "handler_failed retrying 5"}, outcomes)
}

// hoard makes nothing durable until it is flushed.
type hoard struct {
	mu   sync.Mutex
	held []*consume.Record
}

func (h *hoard) Handle(_ context.Context, batch []*consume.Record) ([]*consume.Record, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.held = append(h.held, batch...)
	return nil, nil
}

func (h *hoard) Flush(context.Context) (durable []*consume.Record, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	durable = h.held
	h.held = nil
	return durable, nil
}

func (h *hoard) await(t *testing.T, want int) {
	testenv.Eventually(t, func() error {
		h.mu.Lock()
		defer h.mu.Unlock()
		return testenv.Unless(len(h.held) == want, "%d records are held, not %d", len(h.held), want)
	})
}

func TestBufferedRecordsAreCommittedOnlyOnceFlushed(t *testing.T) {
	t.Parallel()
	r, buffer := setUp(t, testenv.Kafka(t)), &hoard{}
	leave := r.join(buffer)
	r.send(2)
	buffer.await(t, 24)
	r.send(2)
	buffer.await(t, 48)
	assert.Zero(t, r.committed())

	leave()
	assert.Equal(t, 48, r.committed(), "shutdown flushes and commits")
}

func TestRetryTellsFailuresFromAnOutage(t *testing.T) {
	t.Parallel()
	r := setUp(t, testenv.Kafka(t))
	group := consume.Group{Handler: &whole{rig: r}, Healthy: r.taken.Ping}
	var batch []*consume.Record
	for _, value := range []string{"1", "fails", "2", "panics"} {
		batch = append(batch, &consume.Record{Message: events.Message{Key: []byte("a"), Value: []byte(value)}})
	}
	r.link.Cut()
	failed, outage := group.Retry(t.Context(), batch)
	assert.ErrorIs(t, outage, problem.ErrOutage)
	assert.Empty(t, failed)

	r.link.Restore()
	failed, outage = group.Retry(t.Context(), batch)
	require.NoError(t, outage)
	assert.Len(t, failed, 2)
	assert.Equal(t, problem.CausePanic, problem.FaultOf(failed[batch[3]]).Code)
	assert.Equal(t, map[string][]string{"a": {"1", "2"}}, r.effects())
}
