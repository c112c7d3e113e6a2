package scenarios_test

import (
	"context"
	"encoding/json"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/ops/health"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
)

func awaitTemporal(ward *wardtest.Ward, want health.State) {
	ward.T.Helper()
	testenv.Eventually(ward.T, func() error {
		var readiness health.Readiness
		require.NoError(ward.T, json.Unmarshal([]byte(wardtest.Fetch(ward.T, "GET", ward.URL+"/readyz", "").Body), &readiness))
		got := readiness.Dependencies["temporal"].Status
		return testenv.Unless(got == want, "/readyz says that Temporal is %s", got)
	})
}

func behindGate(admit func(ctx context.Context, workflowID string) error) wardtest.Option {
	return func(ward *wardtest.Ward) {
		ward.Settings["TEMPORAL"] = testenv.TemporalGate(ward.T, ward.Settings["TEMPORAL"], admit)
	}
}

func TestAKeyForOneNamespaceIsEnough(t *testing.T) {
	t.Parallel()
	admitAll := func(context.Context, string) error { return nil }
	ward := wardtest.Start(t, behindGate(admitAll), wardtest.Policy(patientSteps+"  backstop_after: 1h\n"))
	bed := ward.Admit("4B-1")
	bed.Record(wardtest.Pulse(140))
	ward.Pager("nurse in charge").Expect(bed)
	awaitTemporal(ward, health.Up)
}

func TestLongAWorkflowThatTemporalWillNotStartHoldsUpNoOther(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	var broken atomic.Bool
	broken.Store(true)
	var first sync.Once
	var refused string
	ward := wardtest.Start(t, wardtest.Policy(patientSteps+"  backstop_after: 1h\n"), wardtest.With(wardtest.Settings{"RETRY_SCHEDULE": "10s,10s,10s,10s,10s,10s"}),
		behindGate(func(ctx context.Context, id string) error {
			if strings.HasPrefix(id, "paging-") {
				first.Do(func() { refused = id })
				if id == refused && broken.Load() {
					return status.Error(codes.FailedPrecondition, "the workflow is corrupt")
				}
			}
			if strings.HasPrefix(id, "sepsis-bundle-") && broken.Load() {
				<-ctx.Done()
				return ctx.Err()
			}
			return nil
		}))
	sepsisBed{ward.Admit("4B-1"), ward}.open(0)
	unlucky := ward.Admit("4B-2")
	unlucky.Record(wardtest.Pulse(140))
	awaitRows(ward, 1, "(SELECT DISTINCT encounter_id FROM cases WHERE consumer_group = 'notification-publisher') parked")

	other := ward.Admit("4B-3")
	other.Record(wardtest.Pulse(140))
	ward.Pager("nurse in charge").Expect(other)
	awaitRows(ward, 1, "cases WHERE topic = '"+string(events.SepsisBundleCreated)+"'")

	recovering := flow.RecoveryID(flow.CaseKind{Group: "notification-publisher", Topic: events.AlertGenerated, CauseCode: "workflow_not_woken"})
	temporal := ward.Temporal()
	awaitRunning(t, temporal, recovering, "")
	require.NoError(t, temporal.TerminateWorkflow(t.Context(), recovering, "", "by mistake"))
	broken.Store(false)
	ward.Pager("nurse in charge").Expect(unlucky)
	awaitRows(ward, 0, "cases WHERE closed_at IS NULL")
}

func TestAFrozenTemporalHangsNothing(t *testing.T) {
	t.Parallel()
	var temporal *testenv.Link
	ward := wardtest.Start(t, wardtest.Through("TEMPORAL", &temporal), wardtest.Policy(patientSteps+"  backstop_after: 1s\n"))
	ward.AwaitSearchAttributes()
	temporal.Freeze()
	bed := ward.Admit("4B-1")
	bed.Record(wardtest.Pulse(140))
	ward.Pager("nurse in charge").Expect(bed)
	awaitTemporal(ward, health.Down)
	assert.Zero(t, ward.Vigil.Stop())
	assert.Zero(t, ward.Count("SELECT count(*) FROM cases"))
}
