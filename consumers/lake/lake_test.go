package lake_test

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go"
	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	writer "github.com/vigil-health/vigil/consumers/lake"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/consume"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/ops/losses"
	"github.com/vigil-health/vigil/internal/platform/s3"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/projection/lake"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var morning = time.Date(2026, 3, 14, 9, 30, 0, 123456000, time.UTC)

// site is a lake on a real S3 server, behind a proxy that can refuse or hold up requests.
type site struct {
	lake.Lake
	t       *testing.T
	refuses atomic.Pointer[func(*http.Request) bool]
}

func newSite(t *testing.T) *site {
	t.Parallel()
	server, err := url.Parse(testenv.S3(t))
	require.NoError(t, err)
	s, forward := &site{t: t}, httputil.NewSingleHostReverseProxy(&url.URL{Scheme: server.Scheme, Host: server.Host})
	s.mend()
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if (*s.refuses.Load())(r) {
			w.WriteHeader(http.StatusInsufficientStorage)
			return
		}
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(proxy.Close)
	server.Host = proxy.Listener.Addr().String()
	s.Bucket, err = s3.Open(server.String(), testenv.UniqueName())
	require.NoError(t, err)
	return s
}

func (s *site) refuse(which func(*http.Request) bool) { s.refuses.Store(&which) }
func (s *site) mend()                                 { s.refuse(func(*http.Request) bool { return false }) }

func (s *site) keys(prefix string) []string {
	keys, err := s.Bucket.List(s.t.Context(), prefix, "", 1000)
	require.NoError(s.t, err)
	return keys
}

func (s *site) readings(prefix string) (rows []lake.Observation) {
	for _, key := range s.keys(prefix) {
		content, err := s.Bucket.Get(s.t.Context(), key)
		require.NoError(s.t, err)
		some, err := parquet.Read[lake.Observation](bytes.NewReader(content), int64(len(content)))
		require.NoError(s.t, err)
		rows = append(rows, some...)
	}
	return rows
}

// stage writes records as recovery does: through the handler, with nothing to flush it afterwards.
func (s *site) stage(batch ...*consume.Record) {
	var durable []*consume.Record
	// As the consumer loop does. The write that finds no bucket can be reset, since the server answers without reading it.
	testenv.Eventually(s.t, func() (err error) {
		durable, err = writer.Group(s.Lake, 1000, time.Hour).Handler.Handle(s.t.Context(), batch)
		return err
	})
	require.ElementsMatch(s.t, batch, durable)
}

func pulse(encounter uuid.UUID, at time.Time, value int64) events.Set {
	reading := clinical.Reading{ID: uuid.New(), Measure: clinical.HeartRate, At: at, Value: clinical.Value{Number: decimal.NewFromInt(value)}, Source: clinical.Manual}
	return events.Set{Header: events.NewHeader(events.ObservationRecorded, encounter, 1, at), Ward: "4B", Observations: []events.Observation{events.NewObservation(&reading)}}
}

func record(t *testing.T, set events.Set) *consume.Record {
	value, err := json.Marshal(set)
	require.NoError(t, err)
	return &consume.Record{Message: events.Message{Topic: set.Type, Key: []byte(set.EncounterID.String()), Value: value}}
}

func records(t *testing.T, count int) []*consume.Record {
	batch := make([]*consume.Record, count)
	for i := range batch {
		batch[i] = record(t, pulse(uuid.New(), morning, 72))
	}
	return batch
}

func TestFailedUploadHoldsBackOnlyItsOwnPartition(t *testing.T) {
	s := newSite(t)
	kafka := testenv.Kafka(t)
	group := writer.Group(s.Lake, 6, time.Hour)
	client, err := kafka.Client(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	require.NoError(t, err)
	defer client.Close()
	require.NoError(t, kafka.CreateTopics(t.Context(), client, group.Topics))
	topic := kafka.TopicName(events.ObservationRecorded)
	produce := func(partition int32, at time.Time) {
		message := record(t, pulse(uuid.New(), at, 72))
		require.NoError(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Partition: partition, Key: message.Key, Value: message.Value}).FirstErr())
	}
	awaitCommits := func(want [3]int64) {
		testenv.Eventually(t, func() error {
			offsets, err := kadm.NewClient(client).FetchOffsets(t.Context(), kafka.GroupName(group.Name))
			var got [3]int64
			offsets.Each(func(offset kadm.OffsetResponse) { got[offset.Partition] += max(offset.At, 0) })
			return testenv.Unless(err == nil && got == want, "committed %v, not %v (%v)", got, want, err)
		})
	}
	// Each partition makes two files, and only the first of partition 1 fails.
	for partition := range int32(3) {
		produce(partition, morning)
		produce(partition, morning.Add(time.Hour))
	}
	s.refuse(func(r *http.Request) bool { return strings.Contains(r.URL.Path, "hour-09-partition-1.") })

	ledger := losses.Ledger{DB: testenv.Database(t)}
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() {
		assert.NoError(t, consume.Run(ctx, kafka, group, func(context.Context, string, []consume.Failure) error {
			t.Error("a record was parked for the object store's failure")
			return nil
		}, ledger))
	})
	awaitCommits([3]int64{2, 0, 2})
	assert.Len(t, s.readings("incoming/"), 5)

	s.mend()
	awaitCommits([3]int64{2, 2, 2})
	assert.Len(t, s.readings("incoming/"), 6, "what had been uploaded was not uploaded again")
}

func TestBufferFlushesByCountByAgeAndWhenTold(t *testing.T) {
	s := newSite(t)
	handle := func(buffer consume.Buffer, count int) int {
		durable, err := buffer.Handle(t.Context(), records(t, count))
		require.NoError(t, err)
		return len(durable)
	}
	patient := writer.Group(s.Lake, 5, time.Hour).Buffer
	assert.Zero(t, handle(patient, 4))
	assert.Empty(t, s.keys(""))
	assert.Equal(t, 5, handle(patient, 1))
	assert.Len(t, s.keys("incoming/kind=observations/date=2026-03-14/"), 1)

	assert.Zero(t, handle(patient, 2))
	durable, err := patient.Flush(t.Context())
	require.NoError(t, err)
	assert.Len(t, durable, 2)

	hasty := writer.Group(s.Lake, 5, 20*time.Millisecond).Buffer
	flushed := handle(hasty, 1)
	testenv.Eventually(t, func() error { return testenv.Unless(flushed+handle(hasty, 0) == 1, "the record is still held") })
	assert.Len(t, s.readings("incoming/"), 8)
}

func TestBufferTakesNoMoreWhileTheStoreIsAway(t *testing.T) {
	s := newSite(t)
	s.refuse(func(*http.Request) bool { return true })
	buffer := writer.Group(s.Lake, 5, time.Hour).Buffer
	held := records(t, 5)
	durable, err := buffer.Handle(t.Context(), held)
	require.NoError(t, err)
	assert.Empty(t, durable)
	for range 3 {
		_, err = buffer.Handle(t.Context(), records(t, 5))
		require.ErrorIs(t, err, problem.ErrOutage)
	}

	s.mend()
	durable, err = buffer.Flush(t.Context())
	require.NoError(t, err)
	assert.ElementsMatch(t, held, durable)
}

func TestRetriedRecordLeavesTheBufferAlone(t *testing.T) {
	s := newSite(t)
	group := writer.Group(s.Lake, 5, time.Hour)
	held := records(t, 2)
	retried := records(t, 1)
	_, err := group.Buffer.Handle(t.Context(), held)
	require.NoError(t, err)

	durable, err := group.Handler.Handle(t.Context(), retried)
	require.NoError(t, err)
	assert.Equal(t, retried, durable)
	assert.Len(t, s.readings("incoming/"), 1)

	durable, err = group.Buffer.Flush(t.Context())
	require.NoError(t, err)
	assert.Equal(t, held, durable)
}

func TestCanaryIsSkippedAndAnEmptyEventRefused(t *testing.T) {
	s := newSite(t)
	s.stage(record(t, pulse(events.CanaryEncounter, morning, 72)))
	assert.Empty(t, s.keys(""))

	empty := record(t, events.Set{Header: events.NewHeader(events.ObservationRecorded, uuid.New(), 1, morning)})
	_, err := writer.Group(s.Lake, 5, time.Hour).Buffer.Handle(t.Context(), append(records(t, 1), empty))
	var refusals consume.Refusals
	require.ErrorAs(t, err, &refusals)
	assert.Len(t, refusals, 1)
	assert.True(t, problem.FaultOf(refusals[empty]).Permanent)
}
