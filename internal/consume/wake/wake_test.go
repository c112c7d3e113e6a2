package wake_test

import (
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	"golang.org/x/time/rate"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/vigil-health/vigil/internal/consume"
	"github.com/vigil-health/vigil/internal/consume/wake"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/platform/temporal"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// handlerOn wakes the workflow that each record's key names.
func handlerOn(t *testing.T, address, namespace string) wake.Handler {
	workflows, err := client.Dial(client.Options{HostPort: address, Namespace: namespace})
	require.NoError(t, err)
	t.Cleanup(workflows.Close)
	plan := func(_ context.Context, batch []*consume.Record) (calls []wake.Call, _ error) {
		for _, record := range batch {
			calls = append(calls, wake.Call{Record: record, Process: flow.Process{ID: string(record.Key), Workflow: "Test", Queue: "test"}, Mode: wake.OrStart})
		}
		return calls, nil
	}
	return wake.Handler{Temporal: workflows, Plan: plan, AtOnce: 1, Limiter: rate.NewLimiter(rate.Inf, 0)}
}

func recordsFor(workflows ...string) (batch []*consume.Record) {
	for i, id := range workflows {
		batch = append(batch, &consume.Record{Message: events.Message{Key: []byte(id)}, Offset: int64(i)})
	}
	return batch
}

func TestOnlyTheRecordsOfARefusedWorkflowAreLeftUndone(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	calls := map[string]int{}
	gate := testenv.TemporalGate(t, testenv.Temporal(t), func(_ context.Context, id string) error {
		mu.Lock()
		defer mu.Unlock()
		calls[id]++
		if id == "corrupt" {
			return status.Error(codes.FailedPrecondition, "the workflow is corrupt")
		}
		return nil
	})
	handler := handlerOn(t, gate, testenv.Namespace(t, gate))
	testenv.Eventually(t, func() error {
		return temporal.Wake(t.Context(), handler.Temporal, flow.Process{ID: "first", Workflow: "Test", Queue: "test"}, flow.WakeSignal)
	})

	batch := recordsFor("early", "early", "corrupt", "late", "corrupt")
	done, err := handler.Handle(t.Context(), batch)
	assert.Equal(t, []*consume.Record{batch[0], batch[1], batch[3]}, done)
	var refusals consume.Refusals
	require.ErrorAs(t, err, &refusals)
	assert.Len(t, refusals, 2)
	assert.False(t, problem.FaultOf(refusals[batch[4]]).Permanent)
	mu.Lock()
	defer mu.Unlock()
	assert.Equal(t, 1, calls["early"])
}

func TestAMissingNamespaceIsNoFaultOfARecord(t *testing.T) {
	t.Parallel()
	handler := handlerOn(t, testenv.Temporal(t), "missing")
	done, err := handler.Handle(t.Context(), recordsFor("any"))
	assert.Empty(t, done)
	assert.ErrorIs(t, err, problem.ErrOutage)
}

func TestATemporalThatAnswersButTakesNoWritesIsNoFaultOfARecord(t *testing.T) {
	t.Parallel()
	gate := testenv.TemporalGate(t, testenv.Temporal(t), func(context.Context, string) error {
		return status.Error(codes.FailedPrecondition, "the database is full")
	})
	handler := handlerOn(t, gate, testenv.Namespace(t, gate))
	testenv.Eventually(t, func() error { return temporal.Ping(t.Context(), handler.Temporal) })
	done, err := handler.Handle(t.Context(), recordsFor("first", "second"))
	assert.Empty(t, done)
	assert.ErrorIs(t, err, problem.ErrOutage)
}
