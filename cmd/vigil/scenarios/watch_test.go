package scenarios_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/ops/canary"
	"github.com/vigil-health/vigil/internal/ops/health"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/rabbitmq"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
)

// hoarding gives one partition to the member that follows only its topic, and the rest to the other.
type hoarding struct {
	kgo.GroupBalancer
	topic     string
	partition int32
}

func (h hoarding) MemberBalancer(members []kmsg.JoinGroupResponseMember) (kgo.GroupMemberBalancer, map[string]struct{}, error) {
	balancer, err := kgo.NewConsumerBalancer(h, members)
	return balancer, balancer.MemberTopics(), err
}

func (h hoarding) Balance(balancer *kgo.ConsumerBalancer, topics map[string]int32) kgo.IntoSyncAssignment {
	plan := balancer.NewPlan()
	balancer.EachMember(func(member *kmsg.JoinGroupResponseMember, follows *kmsg.ConsumerMemberMetadata) {
		isHoarder := len(follows.Topics) == 1
		for topic, count := range topics {
			for partition := range count {
				isHoarded := topic == h.topic && partition == h.partition
				if isHoarded == isHoarder {
					plan.AddPartition(member, topic, partition)
				}
			}
		}
	})
	return plan
}

// hoard joins an empty group, and so leads it, as a member that holds a partition and handles nothing.
func hoard(ward *wardtest.Ward, group string, topic events.Topic, partition int32) (leave func()) {
	var assigned atomic.Bool
	name := ward.Kafka.TopicName(topic)
	member, err := ward.Kafka.Client(
		kgo.ConsumerGroup(ward.Kafka.GroupName(group)), kgo.ConsumeTopics(name), kgo.DisableAutoCommit(), kgo.HeartbeatInterval(time.Second),
		kgo.Balancers(hoarding{kgo.CooperativeStickyBalancer(), name, partition}),
		kgo.OnPartitionsAssigned(func(context.Context, *kgo.Client, map[string][]int32) { assigned.Store(true) }),
	)
	require.NoError(ward.T, err)
	leave = sync.OnceFunc(member.Close)
	ward.T.Cleanup(leave)
	testenv.Eventually(ward.T, func() error { return testenv.Unless(assigned.Load(), "the hoarder has not joined %s", group) })
	return leave
}

func TestCanaryNoticesOneStuckPartition(t *testing.T) {
	t.Parallel()
	ward := wardtest.Start(t, wardtest.With(wardtest.Settings{"ROLES": "api,relay"}), wardtest.Policy("paging: {backstop_after: 2s}"))
	// The canary's key leads to one partition of the three. These are the other two.
	keyed := kgo.StickyKeyPartitioner(nil).ForTopic("").Partition(&kgo.Record{Key: []byte(events.CanaryEncounter.String())}, 3)
	ofReadings := int32(keyed+1) % 3
	ofAlerts := int32(keyed+2) % 3
	leaveScorer := hoard(ward, "sofa-scoring", events.ObservationRecorded, ofReadings)
	leavePublisher := hoard(ward, "notification-publisher", events.AlertGenerated, ofAlerts)

	// The topics have more partitions than this process would have given them.
	watcher := ward.Serve(wardtest.Settings{"ROLES": "relay,consumers,worker,pager", "CANARY_INTERVAL": "2s", "CANARY_PATIENCE": "4s", "KAFKA_PARTITIONS": "1"})
	awaitFinding(t, watcher, "canary", health.Down, fmt.Sprintf(
		"late at notification-publisher (partition %d of alert.generated), sofa-scoring (partition %d of observation.recorded)", ofAlerts, ofReadings))
	expectOperatorPage(ward, canary.RuleLate)
	ward.IgnorePages(func(page pager.Page) bool { return page.EncounterID == nil })

	leaveScorer()
	leavePublisher()
	awaitFinding(t, watcher, "canary", health.Up, "")
	assert.Zero(t, ward.Count("SELECT count(*) FROM cases"))
}

func TestCanaryTakesThePagesQueueAndVigilSaysWhatIsUnwatched(t *testing.T) {
	t.Parallel()
	ward := wardtest.Start(t, wardtest.With(wardtest.Settings{"ROLES": "api,relay,consumers,worker"}))
	ward.IgnorePages(func(page pager.Page) bool { return page.EncounterID == nil })
	var ready wardtest.Response
	testenv.Eventually(t, func() error {
		ready = wardtest.Fetch(t, "GET", ward.URL+"/readyz", "")
		return testenv.Unless(ready.Status == http.StatusOK, "%+v", ready)
	})
	for _, text := range []string{ward.Vigil.Stderr.String(), ready.Body, ward.Send(auth.Operator, "GET /operations", "").Body} {
		assert.Contains(t, text, "--heartbeat-url")
		assert.Contains(t, text, "--canary-interval")
	}

	var mended atomic.Bool
	monitor := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !mended.Load() {
			w.WriteHeader(http.StatusNotFound)
		}
	}))
	t.Cleanup(monitor.Close)
	sender := ward.Serve(wardtest.Settings{"ROLES": "worker", "CANARY_INTERVAL": "1s", "HEARTBEAT_URL": monitor.URL + "/a-secret"})
	messages := &rabbitmq.Client{URL: ward.Settings["AMQP"], Prefix: ward.Settings["QUEUE_PREFIX"]}
	defer messages.Close()
	reading, stopReading := context.WithTimeout(t.Context(), testenv.Timeout)
	defer stopReading()
	_ = messages.Consume(reading, pager.Queue, 1, func(context.Context, []byte) error {
		stopReading()
		return nil
	})
	require.ErrorIs(t, reading.Err(), context.Canceled, "no canary came on the pages' queue")

	ward.Serve(wardtest.Settings{"ROLES": "pager"})
	awaitWarning := func(wanted bool) {
		testenv.Eventually(t, func() error {
			body := wardtest.Fetch(t, "GET", strings.TrimSuffix(sender.Metrics, "metrics")+"readyz", "").Body
			require.NotContains(t, body, "a-secret")
			return testenv.Unless(strings.Contains(body, "heartbeat") == wanted, "%s", body)
		})
	}
	awaitWarning(true)
	mended.Store(true)
	awaitWarning(false)
	assert.Zero(t, ward.Count("SELECT count(*) FROM cases"))
}
