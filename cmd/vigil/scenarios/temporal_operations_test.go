package scenarios_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"
	temporalclient "go.temporal.io/sdk/client"

	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/testkit/flowtest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
	"github.com/vigil-health/vigil/worker"
)

func awaitMetric(t *testing.T, process *wardtest.Process, pattern string) {
	t.Helper()
	line := regexp.MustCompile("(?m)^" + pattern + "$")
	testenv.Eventually(t, func() error {
		return testenv.Unless(line.MatchString(wardtest.Fetch(t, "GET", process.Metrics, "").Body), "no metric matches %s", pattern)
	})
}

func warningsOf(t *testing.T, process *wardtest.Process) string {
	t.Helper()
	return strings.Join(readinessOf(t, process).Warnings, "\n")
}

func countRuns(t *testing.T, temporal temporalclient.Client, query string) int {
	t.Helper()
	listed, err := temporal.ListWorkflow(t.Context(), &workflowservice.ListWorkflowExecutionsRequest{Query: query})
	require.NoError(t, err)
	return len(listed.GetExecutions())
}

// awaitScheduledRun gives the id of a schedule's nth run, from 1.
func awaitScheduledRun(t *testing.T, schedule temporalclient.ScheduleHandle, n int) (id string) {
	t.Helper()
	testenv.Eventually(t, func() error {
		described, err := schedule.Describe(t.Context())
		if err != nil {
			return err
		}
		runs := described.Info.RecentActions
		if len(runs) >= n {
			id = runs[n-1].StartWorkflowResult.WorkflowID
		}
		return testenv.Unless(id != "", "%s has had %d runs", schedule.GetID(), len(runs))
	})
	return id
}

func TestRetentionRunsOnAScheduleThatAnOperatorControls(t *testing.T) {
	t.Parallel()
	ward := wardtest.Start(t)
	temporal := ward.Temporal()
	addOldKeys := func(count int) {
		_, err := ward.DB.Exec(t.Context(), `
			INSERT INTO idempotency_keys SELECT 'monitor', 'old ' || n, '', '', now() - interval '4 days' FROM generate_series(1, $1::int) n`, count)
		require.NoError(t, err)
	}
	addOldKeys(3)
	ward.Admit("4B-12")
	schedule := temporal.ScheduleClient().GetHandle(t.Context(), flow.RetentionSchedule)

	first := awaitScheduledRun(t, schedule, 1)
	require.NoError(t, temporal.GetWorkflow(t.Context(), first, "").Get(t.Context(), nil))
	assert.Subset(t, flowtest.Story(t, temporal, first), []string{
		"Delete raw messages older than 90 days", "Raw messages deleted: 0", "Delete idempotency keys older than 3 days", "Idempotency keys deleted: 3",
	})
	assert.Zero(t, ward.Count("SELECT count(*) FROM idempotency_keys WHERE key LIKE 'old %'"))
	flowtest.Record(t, temporal, first, "retention", "deleted")

	t.Log("what a worker does as it starts leaves a pause alone")
	require.NoError(t, schedule.Pause(t.Context(), temporalclient.SchedulePauseOptions{Note: "a legal hold"}))
	require.NoError(t, worker.RetentionSchedule.Ensure(t.Context(), temporal))
	require.NoError(t, worker.RetentionSchedule.RunNow(t.Context(), temporal))
	paused, err := schedule.Describe(t.Context())
	require.NoError(t, err)
	assert.True(t, paused.Schedule.State.Paused)
	assert.Len(t, paused.Info.RecentActions, 1)

	addOldKeys(2)
	require.NoError(t, schedule.Trigger(t.Context(), temporalclient.ScheduleTriggerOptions{Overlap: enums.SCHEDULE_OVERLAP_POLICY_ALLOW_ALL}))
	var deleted flow.Deleted
	require.NoError(t, temporal.GetWorkflow(t.Context(), awaitScheduledRun(t, schedule, 2), "").Get(t.Context(), &deleted))
	assert.EqualValues(t, 2, deleted["DeleteIdempotencyKeys"])
	ward.CheckHistoriesArePrivate()
}

func TestFrequentRunsStayOutOfTheDefaultListUnlessTheyFail(t *testing.T) {
	t.Parallel()
	ward := wardtest.Start(t, wardtest.WithObjectStore(), wardtest.With(wardtest.Settings{"ROLES": "api", "CANARY_INTERVAL": "1s", "LAKE_COMPACT_EVERY": "2s"}))
	temporal := ward.Temporal()
	// As an earlier release made it, and an operator paused it.
	schedule, err := temporal.ScheduleClient().Create(t.Context(), temporalclient.ScheduleOptions{
		ID: flow.CompactionSchedule, Paused: true, Spec: temporalclient.ScheduleSpec{Intervals: []temporalclient.ScheduleIntervalSpec{{Every: 2 * time.Second}}},
		Action: &temporalclient.ScheduleWorkflowAction{ID: flow.CompactionSchedule, Workflow: flow.CompactionWorkflow, TaskQueue: flow.LakeQueue},
	})
	require.NoError(t, err)
	require.NoError(t, worker.CompactionSchedule(2*time.Second).Ensure(t.Context(), temporal))
	updated, err := schedule.Describe(t.Context())
	require.NoError(t, err)
	assert.True(t, updated.Schedule.State.Paused)
	assert.True(t, updated.Schedule.Action.(*temporalclient.ScheduleWorkflowAction).TypedSearchAttributes.ContainsKey(flow.DivisionKey))
	require.NoError(t, schedule.Unpause(t.Context(), temporalclient.ScheduleUnpauseOptions{}))

	t.Log("the first run fails, as it is cancelled before there is a worker")
	require.NoError(t, temporal.CancelWorkflow(t.Context(), awaitScheduledRun(t, schedule, 1), ""))
	ward.Serve(wardtest.Settings{"ROLES": "relay,consumers,worker,pager"})

	for _, frequent := range []string{flow.CanaryWorkflow, flow.CompactionWorkflow} {
		testenv.Eventually(t, func() error {
			completed := countRuns(t, temporal, flow.UnlistedRuns+" AND ExecutionStatus = 'Completed' AND WorkflowType = '"+frequent+"'")
			return testenv.Unless(completed > 0, "no %s has completed", frequent)
		})
	}
	assert.Equal(t, 1, countRuns(t, temporal, "WorkflowType != 'Retention'"))
	assert.Equal(t, 1, countRuns(t, temporal, "ExecutionStatus = 'Canceled'"))
}

func TestAnotherRoleNoticesThatNoWorkerRuns(t *testing.T) {
	t.Parallel()
	ward := wardtest.Start(t, wardtest.With(wardtest.Settings{"ROLES": "api"}))

	awaitMetricLine(ward, `vigil_task_queue_pollers{task_queue="vigil-paging"} 0`)
	testenv.Eventually(t, func() error {
		return testenv.Unless(strings.Contains(warningsOf(t, ward.Vigil), flow.RetentionQueue), "no warning")
	})
	for _, switchedOff := range []string{flow.LakeQueue, flow.SummaryQueue, flow.ReportQueue} {
		assert.NotContains(t, warningsOf(t, ward.Vigil), switchedOff)
		assert.NotContains(t, wardtest.Fetch(t, "GET", ward.Vigil.Metrics, "").Body, switchedOff)
	}

	ward.Serve(wardtest.Settings{"ROLES": "worker"})
	awaitMetricLine(ward, `vigil_task_queue_pollers{task_queue="vigil-paging"} 1`)
	testenv.Eventually(t, func() error {
		return testenv.Unless(!strings.Contains(warningsOf(t, ward.Vigil), "No worker"), "the warning stays")
	})
}

func TestAWorkflowThatPanicsIsNoticed(t *testing.T) {
	t.Parallel()
	ward := wardtest.Start(t)
	temporal := ward.Temporal()
	// A worker panics on a workflow that was started for later code.
	options := temporalclient.StartWorkflowOptions{
		ID: "from-a-later-release", TaskQueue: flow.PagingQueue, WorkflowTaskTimeout: time.Second, Memo: map[string]any{"vigil_revision": flow.Revision + 1},
	}
	ward.TolerateError("Workflow panic")
	_, err := temporal.ExecuteWorkflow(t.Context(), options, flow.PagingWorkflow, flow.PagingInput{})
	require.NoError(t, err)

	// More than once, since a counter's first value is no increase to Prometheus.
	awaitMetric(t, ward.Vigil, `temporal_workflow_task_execution_failed_total\{.*task_queue="vigil-paging".*workflow_type="Paging"\} ([2-9]|\d\d+)`)
	awaitMetricLine(ward, "vigil_workflows_blocked 1")
	assert.Contains(t, warningsOf(t, ward.Vigil), "blocked by a failing task: 1.")
	assert.NotContains(t, wardtest.Fetch(t, "GET", ward.Vigil.Metrics, "").Body, options.ID)

	for _, file := range []string{"grafana/vigil.json", "prometheus/alerts.yml"} {
		content, err := os.ReadFile("../../../deployments/" + file)
		require.NoError(t, err)
		named := regexp.MustCompile(`\btemporal_\w+`).FindAllString(string(content), -1)
		require.NotEmpty(t, named)
		for _, name := range named {
			awaitMetric(t, ward.Vigil, name+`\{.*\} [1-9].*`)
		}
	}
}
