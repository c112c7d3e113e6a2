package canary_test

import (
	"context"
	"fmt"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/ops/canary"
	"github.com/vigil-health/vigil/internal/ops/health"
	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// newWatch has a canary that is due only once in the test.
func newWatch(t *testing.T, timeout time.Duration) canary.Watch {
	token := &canary.Canary{DB: testenv.Database(t), Scorers: []string{rules.PrimaryScorer}, Interval: time.Hour}
	return canary.Watch{Canary: token, Policy: policies.NewLive(policy.Default()), Timeout: timeout, Heartbeat: &canary.Heartbeat{}}
}

func runUntilTheEnd(t *testing.T, run func(context.Context)) {
	var running sync.WaitGroup
	running.Go(func() { run(t.Context()) })
	t.Cleanup(running.Wait)
}

func awaitRows(t *testing.T, database *postgres.DB, from string, least int) {
	t.Helper()
	testenv.Eventually(t, func() error {
		var count int
		require.NoError(t, database.QueryRow(t.Context(), "SELECT count(*) FROM "+from).Scan(&count))
		return testenv.Unless(count >= least, "%d rows in %s", count, from)
	})
}

func detailOf(t *testing.T, watch canary.Watch) string {
	var finding health.Finding
	err := watch.Probe(t.Context(), &finding)
	require.Equal(t, finding.Detail != "", err != nil, "%v", err)
	return finding.Detail
}

func TestALostCanaryIsSentAgainBeforeItIsLate(t *testing.T) {
	t.Parallel()
	watch := newWatch(t, 15*time.Second)
	runUntilTheEnd(t, watch.Run)
	awaitRows(t, watch.DB, "outbox WHERE topic = 'observation.recorded'", 2)
}

func TestKafkasAbsenceIsNoticedBetweenCanaries(t *testing.T) {
	t.Parallel()
	watch := newWatch(t, time.Second)
	config := testenv.Kafka(t)
	link := testenv.NewLink(t, config.Seeds[0])
	config.Security = []kgo.Opt{kgo.Dialer(func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, link.Address)
	})}
	client, err := config.Client()
	require.NoError(t, err)
	t.Cleanup(client.Close)
	admin := kadm.NewClient(client)
	topics := []string{config.TopicName(events.ObservationRecorded), config.TopicName(events.AlertGenerated)}
	_, err = admin.CreateTopics(t.Context(), 5, 1, nil, topics...)
	require.NoError(t, err)
	runUntilTheEnd(t, (&canary.KafkaWatch{Canary: watch.Canary, Kafka: config, Client: client}).Run)
	testenv.Eventually(t, func() error {
		ends, err := admin.ListEndOffsets(t.Context(), topics...)
		marked := 0
		ends.Each(func(end kadm.ListedOffset) {
			if end.Offset > 0 {
				marked++
			}
		})
		return testenv.Unless(marked == 10, "%d partitions have a marker: %v", marked, err)
	})
	awaitDetail := func(wanted string) {
		testenv.Eventually(t, func() error { return testenv.Unless(detailOf(t, watch) == wanted, "not %q", wanted) })
	}

	link.Freeze()
	awaitDetail("late at kafka")
	link.Restore()
	awaitDetail("")
}

func TestAPartitionIsStuckUntilItMoves(t *testing.T) {
	t.Parallel()
	watch := newWatch(t, time.Minute)
	note := func(group string, waits ...time.Duration) string {
		lag := health.GroupLag{Group: group}
		for partition, wait := range waits {
			lag.Unread = append(lag.Unread, health.Unread{Topic: events.EncounterStatusChanged, Partition: int32(partition), Wait: wait})
		}
		// As from a process that has just started.
		require.NoError(t, (&canary.PartitionWatch{Canary: watch.Canary, Timeout: watch.Timeout}).Note(t.Context(), []health.GroupLag{lag}))
		return detailOf(t, watch)
	}
	assert.Empty(t, note("es-indexer", time.Hour), "search is on no page's way")
	assert.Empty(t, note(rules.PrimaryScorer, 59*time.Second))
	stuck := fmt.Sprintf("late at news2-scoring (partition 1 of %s, and 1 more)", events.EncounterStatusChanged)
	assert.Equal(t, stuck, note(rules.PrimaryScorer, time.Second, time.Hour, time.Hour))
	assert.Equal(t, stuck, note(rules.PrimaryScorer, 0, 0, 0), "a restart ends no alarm")
	assert.Empty(t, note(rules.PrimaryScorer))
}
