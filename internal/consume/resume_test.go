package consume_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/vigil-health/vigil/internal/consume"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/platform/kafka"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/recovery"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

func (r *rig) lost(cause consume.LossCause) (count int) {
	require.NoError(r, r.direct.QueryRow(r.Context(), "SELECT coalesce(sum(events), 0) FROM lost_events WHERE cause = $1", string(cause)).Scan(&count))
	return count
}

func (r *rig) ends() kadm.Offsets {
	ends, err := r.admin.ListEndOffsets(r.Context(), r.kafka.TopicName(topic))
	require.NoError(r, err)
	require.NoError(r, ends.Error())
	return ends.Offsets()
}

func (r *rig) awaitEffects(want int) {
	r.Helper()
	testenv.Eventually(r, func() error {
		got := 0
		for _, values := range r.firstEffects() {
			got += len(values)
		}
		return testenv.Unless(got == want, "%d records have had their effect, not %d", got, want)
	})
}

func TestRecordsThatExpireWhileAGroupWaitsAreCounted(t *testing.T) {
	t.Parallel()
	r := setUp(t, testenv.Kafka(t))
	var down, waiting atomic.Bool
	r.join(consume.Each(func(ctx context.Context, message events.Message) error {
		if down.Load() {
			waiting.Store(true)
			return problem.Outage(errors.New("away"))
		}
		return r.apply(ctx, message)
	}))
	r.send(1)
	r.awaitCommitted(12)

	down.Store(true)
	r.send(1)
	testenv.Eventually(t, func() error { return testenv.Unless(waiting.Load(), "the group is not waiting") })
	// The client fetches once ahead, so not all of these can be in its hands.
	for range 4 {
		r.send(1)
	}
	_, err := r.admin.DeleteRecords(t.Context(), r.ends())
	require.NoError(t, err)
	down.Store(false)

	r.awaitCommitted(72)
	assert.Positive(t, r.lost(consume.Expired))
	r.awaitEffects(72 - r.lost(consume.Expired))
}

func TestACommitThatCannotHoldSkipsNothing(t *testing.T) {
	t.Parallel()
	for name, spoil := range map[string]func(*kadm.Offset){
		"past the end":      func(commit *kadm.Offset) { commit.At += 100 },
		"for the old topic": func(commit *kadm.Offset) { commit.Metadata = kafka.TagFor(uuid.New()) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := setUp(t, testenv.Kafka(t))
			r.send(2)
			commits := kadm.Offsets{}
			r.ends().Each(func(commit kadm.Offset) {
				spoil(&commit)
				commits.Add(commit)
			})
			testenv.Eventually(t, func() error { return r.admin.CommitAllOffsets(t.Context(), r.kafka.GroupName(groupName), commits) })
			r.join(consume.Each(r.apply))
			r.awaitEffects(24)
			r.awaitCommitted(24)

			stored, err := kafka.Commits(t.Context(), testenv.KafkaClient(t, r.kafka), []string{r.kafka.GroupName(groupName)})
			require.NoError(t, err)
			for _, commit := range stored[r.kafka.GroupName(groupName)] {
				assert.True(t, commit.IsForAnother(uuid.New()), "a commit must name its topic's id")
			}
		})
	}
}

func TestRecordsThatShareAnOffsetAndATimeAreTwoCases(t *testing.T) {
	t.Parallel()
	r := &rig{T: t, direct: testenv.Database(t)}
	now := postgres.Now()
	for _, value := range []string{"from the old topic", "from the new one", "from the new one"} {
		record := &consume.Record{Message: events.Message{Topic: topic, Value: []byte(value)}, Time: now}
		failure := consume.Failure{Record: record, Fault: problem.FaultOf(problem.Permanent(problem.CauseMalformed, errors.New("bad")))}
		require.NoError(t, recovery.Cases{DB: r.direct}.Park(t.Context(), groupName, []consume.Failure{failure}))
	}
	assert.Len(t, r.parked(), 2)
}
