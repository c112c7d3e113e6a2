package scenarios_test

import (
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/ops/canary"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/testkit/flowtest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
)

func TestCanaryNoticesAGroupThatNobodyRuns(t *testing.T) {
	t.Parallel()
	var pings atomic.Int32
	monitor := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { pings.Add(1) }))
	t.Cleanup(monitor.Close)
	ward := wardtest.Start(t, wardtest.With(wardtest.Settings{
		"CANARY_INTERVAL": "2s", "CANARY_PATIENCE": "5s", "HEARTBEAT_URL": monitor.URL,
		"GROUPS": "warning-evaluator,news2-scoring,sepsis-engine,gcs-scoring,sofa-scoring,notification-publisher",
	}))

	expectOperatorPage(ward, canary.RuleLate)
	ward.IgnorePages(func(page pager.Page) bool { return page.EncounterID == nil }) // on a slow machine it may be late again
	awaitMetricLine(ward, "vigil_canary_late 1")
	testenv.Eventually(t, func() error {
		ready := wardtest.Fetch(t, "GET", ward.URL+"/readyz", "")
		return testenv.Unless(ready.Status == http.StatusOK && strings.Contains(ready.Body, `"late at trend-analyzer"`), "%+v", ready)
	})
	testenv.Eventually(t, func() error {
		metrics := wardtest.Fetch(t, "GET", ward.Vigil.Metrics, "").Body
		return testenv.Unless(idleGroupLags.MatchString(metrics) && strings.Contains(metrics, "\nvigil_outbox_depth "), "the idle group shows no lag")
	})
	assert.Zero(t, pings.Load())

	ward.Serve(wardtest.Settings{"ROLES": "consumers", "GROUPS": "trend-analyzer"})
	awaitOperatorAlert(ward, canary.RuleLate, "resolved")
	awaitMetricLine(ward, "vigil_canary_late 0")
	awaitMetricLine(ward, `kafka_consumer_lag{group="trend-analyzer",topic="observation.recorded"} 0`)
	testenv.Eventually(t, func() error { return testenv.Unless(pings.Load() > 0, "no heartbeat") })
	for _, table := range []string{"patients", "encounters", "observations", "scores", "cases", "alerts WHERE encounter_id IS NOT NULL"} {
		assert.Zero(t, ward.Count("SELECT count(*) FROM "+table), table)
	}

	var sentAt time.Time
	require.NoError(t, ward.DB.QueryRow(t.Context(), "SELECT reached FROM canary_stages WHERE stage = 'pager'").Scan(&sentAt))
	temporal := ward.Temporal()
	require.NoError(t, temporal.GetWorkflow(t.Context(), flow.CanaryID(sentAt), "").Get(t.Context(), nil))
	run, err := temporal.DescribeWorkflow(t.Context(), flow.CanaryID(sentAt), "")
	require.NoError(t, err)
	assert.Equal(t, flow.PagingQueue, run.TaskQueueName)
	flowtest.Record(t, temporal, flow.CanaryID(sentAt), "canary", "passed")
}

var idleGroupLags = regexp.MustCompile(`(?s)\nkafka_consumer_lag\{group="trend-analyzer",topic="observation.recorded"} [1-9]` +
	`.*\nkafka_consumer_lag_seconds\{group="trend-analyzer",topic="observation.recorded"} [1-9]`)
