package scenarios_test

import (
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/vigil-health/vigil/internal/dev/stack"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/kafka"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
	"github.com/vigil-health/vigil/internal/web/api"
)

const ruleEventsLost = "events_lost"

func onBroker(broker kafka.Config) wardtest.Option {
	return func(w *wardtest.Ward) {
		w.Kafka = broker
		w.Settings["KAFKA"] = broker.Seeds[0]
		w.Settings["KAFKA_PREFIX"] = broker.Prefix
	}
}

// awaitRead waits until a group has committed so many readings' events. Scores prove nothing, as scorers also catch up from Postgres.
func awaitRead(ward *wardtest.Ward, group string, want int64) {
	ward.T.Helper()
	admin := kadm.NewClient(testenv.KafkaClient(ward.T, ward.Kafka))
	testenv.Eventually(ward.T, func() error {
		offsets, err := admin.FetchOffsets(ward.T.Context(), ward.Kafka.GroupName(group))
		var got int64
		for _, offset := range offsets[ward.Kafka.TopicName(events.ObservationRecorded)] {
			got += max(offset.At, 0)
		}
		return errors.Join(err, testenv.Unless(got == want, "%s has read %d, not %d", group, got, want))
	})
}

func recordSets(bed *wardtest.Bed, count int) {
	for range count {
		bed.Record(wardtest.Pulse(72))
	}
}

func awaitKafkaFinding(ward *wardtest.Ward, pattern string) {
	ward.T.Helper()
	finding := regexp.MustCompile(`"kafka":\{[^}]*` + pattern)
	testenv.Eventually(ward.T, func() error {
		body := wardtest.Fetch(ward.T, "GET", ward.URL+"/readyz", "").Body
		return testenv.Unless(finding.MatchString(body), "/readyz says %s", body)
	})
}

func awaitLossAlert(ward *wardtest.Ward, words string) {
	ward.T.Helper()
	query := fmt.Sprintf("SELECT count(*) FROM alerts WHERE rule = '%s' AND explanation::text LIKE '%%%s%%'", ruleEventsLost, words)
	testenv.Eventually(ward.T, func() error { return testenv.Unless(ward.Count(query) == 1, "no alert says %q", words) })
}

func TestKafkaComesBackEmpty(t *testing.T) {
	t.Parallel()
	broker := testenv.OwnKafka(t)
	ward := wardtest.Start(t, onBroker(broker.Config), wardtest.With(wardtest.Settings{"GROUPS": "news2-scoring,notification-publisher"}))
	ward.IgnorePages(func(page pager.Page) bool { return page.EncounterID == nil })
	bed := ward.Admit("4B-12")
	recordSets(bed, 2)
	awaitRead(ward, "news2-scoring", 2)

	broker.Stop()
	broker.Wipe()
	recordSets(bed, 3)
	broker.Start()
	awaitRead(ward, "news2-scoring", 3)
	assert.Len(t, testenv.Published(t, ward.Kafka, events.ObservationRecorded), 3)
	awaitLossAlert(ward, "made again")

	admin := kadm.NewClient(testenv.KafkaClient(t, ward.Kafka))
	_, err := admin.DeleteTopic(t.Context(), ward.Kafka.TopicName(events.ObservationRecorded))
	require.NoError(t, err)
	recordSets(bed, 1)
	awaitRead(ward, "news2-scoring", 1)

	ward.Vigil.Stop()
	relayOnly := ward.Serve(wardtest.Settings{"ROLES": "api,relay"})
	recordSets(bed, 4)
	testenv.Eventually(t, func() error {
		return testenv.Unless(ward.Count("SELECT count(*) FROM outbox") == 0, "events are waiting")
	})
	relayOnly.Stop()
	broker.Stop()
	broker.Wipe()
	broker.Start()
	ward.Vigil = ward.Serve(nil)
	recordSets(bed, 2)
	awaitRead(ward, "news2-scoring", 2)
	awaitMetricLine(ward, `vigil_events_lost_total{group="news2-scoring",topic="observation.recorded"} 4`)
	awaitKafkaFinding(ward, `"up"`)
	assert.Zero(t, ward.Count("SELECT count(*) FROM cases"))
}

func TestOperatorHearsOfEventsLostToRetention(t *testing.T) {
	t.Parallel()
	ward := wardtest.Start(t, wardtest.With(wardtest.Settings{"GROUPS": "news2-scoring,notification-publisher"}))
	bed := ward.Admit("4B-12")
	recordSets(bed, 1)
	awaitRead(ward, "news2-scoring", 1)
	ward.Vigil.Stop()

	relayOnly := ward.Serve(wardtest.Settings{"ROLES": "api,relay"})
	recordSets(bed, 3)
	// These fall in partitions where the group may never have committed.
	for _, name := range []string{"4B-13", "4B-14", "4B-15", "4B-16"} {
		recordSets(ward.Admit(name), 1)
	}
	testenv.Eventually(t, func() error {
		return testenv.Unless(ward.Count("SELECT count(*) FROM outbox") == 0, "events are waiting")
	})
	relayOnly.Stop()
	admin := kadm.NewClient(testenv.KafkaClient(t, ward.Kafka))
	ends, err := admin.ListEndOffsets(t.Context(), ward.Kafka.TopicName(events.ObservationRecorded))
	require.NoError(t, err)
	_, err = admin.DeleteRecords(t.Context(), ends.Offsets())
	require.NoError(t, err)

	ward.Vigil = ward.Serve(wardtest.Settings{"GROUPS": "news2-scoring,gcs-scoring,notification-publisher"})
	expectOperatorPage(ward, ruleEventsLost)
	awaitLossAlert(ward, "news2-scoring lost 7 of observation.recorded")
	awaitMetricLine(ward, `vigil_events_lost_total{group="news2-scoring",topic="observation.recorded"} 7`)
	assert.Regexp(t, `Kafka lost events.*"group":"news2-scoring"`, ward.Vigil.Stderr.String())
	recordSets(bed, 1)
	awaitRead(ward, "news2-scoring", 9)
	assert.NotRegexp(t, `Kafka lost events.*"group":"gcs-scoring"`, ward.Vigil.Stderr.String(), "a new group has lost nothing")

	alert := awaitOperatorAlert(ward, ruleEventsLost, "open")
	wardtest.Call[events.Alert](ward, auth.Admin, "POST /alerts/"+alert.ID.String()+"/resolve", api.Reason{Reason: "nothing to run"})
	awaitOperatorAlert(ward, ruleEventsLost, "resolved")
}

// behindLink has a broker advertise a link's address in place of its own.
type behindLink struct {
	net.Listener
	link net.Addr
}

func (b behindLink) Addr() net.Addr { return b.link }

// silenceableKafka stops Apache Kafka's process, and drops the embedded broker's packets.
func silenceableKafka(t *testing.T) (broker kafka.Config, silence, restore func()) {
	if os.Getenv("VIGIL_TEST_KAFKA") == "apache" {
		server, err := testenv.OwnStack(t).ApacheKafka(t.Context())
		require.NoError(t, err)
		silence = func() { require.NoError(t, syscall.Kill(server.PID(), syscall.SIGSTOP)) }
		restore = func() { require.NoError(t, syscall.Kill(server.PID(), syscall.SIGCONT)) }
		t.Cleanup(restore)
		return kafka.Config{Seeds: []string{server.Address}}, silence, restore
	}
	listener, err := net.Listen("tcp", stack.AnyPort.Address())
	require.NoError(t, err)
	link := testenv.NewLink(t, listener.Addr().String())
	advertised, err := net.ResolveTCPAddr("tcp", link.Address)
	require.NoError(t, err)
	listen := func(string, string) (net.Listener, error) { return behindLink{listener, advertised}, nil }
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.ListenFn(listen))
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	return kafka.Config{Seeds: []string{link.Address}}, link.Drop, link.Restore
}

func TestSilentKafkaHangsNothing(t *testing.T) {
	t.Parallel()
	broker, silence, restore := silenceableKafka(t)
	ward := wardtest.Start(t, onBroker(broker), wardtest.With(wardtest.Settings{"GROUPS": "news2-scoring"}))
	bed := ward.Admit("4B-12")
	recordSets(bed, 1)
	awaitRead(ward, "news2-scoring", 1)
	// A member that is waiting to join its group is the hardest to stop.
	joining := ward.Serve(wardtest.Settings{"ROLES": "consumers"})
	admin := kadm.NewClient(testenv.KafkaClient(t, broker))
	for members := 0; members < 2; {
		groups, err := admin.DescribeGroups(t.Context(), "news2-scoring")
		require.NoError(t, err)
		members = len(groups["news2-scoring"].Members)
	}

	silence()
	recordSets(bed, 2)
	awaitKafkaFinding(ward, `"down"`)
	stopping := time.Now()
	assert.Zero(t, joining.Stop())
	assert.Less(t, time.Since(stopping), 30*time.Second, "Kubernetes would have killed it")

	restore()
	restored := time.Now()
	awaitKafkaFinding(ward, `"up"`)
	testenv.Eventually(t, func() error {
		return testenv.Unless(ward.Count("SELECT count(*) FROM outbox") == 0, "events are waiting")
	})
	t.Logf("stopped in %s; the relay was back in %s", restored.Sub(stopping), time.Since(restored))
	// A send that got no answer may have been made twice.
	awaitRead(ward, "news2-scoring", int64(len(testenv.Published(t, broker, events.ObservationRecorded))))
	t.Logf("the group was back in %s", time.Since(restored))
	assert.NotContains(t, ward.Vigil.Stderr.String(), "Kafka lost events")
}
