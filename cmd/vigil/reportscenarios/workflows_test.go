package reportscenarios_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/sdk/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/converter"

	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/recovery"
	"github.com/vigil-health/vigil/internal/reporting"
	"github.com/vigil-health/vigil/internal/reporting/state"
	"github.com/vigil-health/vigil/internal/testkit/flowtest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
	"github.com/vigil-health/vigil/internal/web/reportapi"
)

func reportWorkflow(id uuid.UUID) string {
	return flow.ReportJob{Workflow: flow.QualityReportWorkflow, ID: id}.WorkflowID()
}

func patientWorkflow(c *clinic, found recovery.CaseDetail) string {
	var step reporting.Step
	require.NoError(c.T, json.Unmarshal(found.Record.Value.Raw(), &step))
	return flow.ReportJob{Workflow: flow.ReportPatientWorkflow, ID: step.WorkID}.WorkflowID()
}

func (c *clinic) signal(workflowID, name string, input any) {
	c.T.Helper()
	require.NoError(c.T, c.Temporal().SignalWorkflow(c.T.Context(), workflowID, "", name, input))
}

func (c *clinic) awaitRun(workflowID string, status enums.WorkflowExecutionStatus) {
	c.T.Helper()
	testenv.Eventually(c.T, func() error {
		run, err := c.Temporal().DescribeWorkflow(c.T.Context(), workflowID, "")
		if err != nil {
			return err
		}
		return testenv.Unless(run.Status == status, "%s is %s", workflowID, run.Status)
	})
}

// awaitStatus waits for a workflow's answer to the status query to have a text.
func (c *clinic) awaitStatus(workflowID, text string) {
	c.T.Helper()
	temporal := c.Temporal()
	testenv.Eventually(c.T, func() error {
		answer, err := temporal.QueryWorkflow(c.T.Context(), workflowID, "", flow.StatusQuery)
		if err != nil {
			return err
		}
		var status json.RawMessage
		require.NoError(c.T, answer.Get(&status))
		return testenv.Unless(strings.Contains(string(status), text), "%s does not say %q: %s", workflowID, text, status)
	})
}

// offeredOrders are the signals that the Web UI's dialog lists with the input that they take.
func (c *clinic) offeredOrders(workflowID string) (names []string) {
	answer, err := c.Temporal().QueryWorkflow(c.T.Context(), workflowID, "", "__temporal_workflow_metadata")
	require.NoError(c.T, err)
	var metadata sdk.WorkflowMetadata
	require.NoError(c.T, answer.Get(&metadata))
	for _, signal := range metadata.GetDefinition().GetSignalDefinitions() {
		if strings.Contains(signal.GetDescription(), flow.OrderExample) {
			names = append(names, signal.GetName())
		}
	}
	return names
}

// story lists the activities of a workflow's last run, and their failures, once it has ended.
func (c *clinic) story(workflowID string) (lines []string) {
	temporal := c.Temporal()
	require.NoError(c.T, temporal.GetWorkflow(c.T.Context(), workflowID, "").Get(c.T.Context(), nil))
	history := flowtest.History(c.T, temporal, workflowID, "")
	assert.NotContains(c.T, history.String(), "synthetic-")
	for _, event := range history.GetEvents() {
		if scheduled := event.GetActivityTaskScheduledEventAttributes(); scheduled != nil {
			lines = append(lines, scheduled.GetActivityType().GetName())
		}
		if failed := event.GetActivityTaskFailedEventAttributes(); failed != nil {
			lines = append(lines, "failed")
		}
		if marker := event.GetMarkerRecordedEventAttributes(); marker.GetMarkerName() == "LocalActivity" {
			lines = append(lines, localName(c.T, marker.GetDetails()["data"]))
		}
	}
	return lines
}

func localName(t testing.TB, data *common.Payloads) string {
	var local struct{ ActivityType string }
	require.NoError(t, converter.GetDefaultDataConverter().FromPayloads(data, &local))
	return local.ActivityType
}

// running lists the children of a report's workflows.
func (c *clinic) running(report uuid.UUID) (ids []string) {
	query := fmt.Sprintf("ParentWorkflowId = '%s' AND ExecutionStatus = 'Running'", reportWorkflow(report))
	found, err := c.Temporal().ListWorkflow(c.T.Context(), &workflowservice.ListWorkflowExecutionsRequest{Query: query})
	require.NoError(c.T, err)
	for _, run := range found.GetExecutions() {
		ids = append(ids, run.GetExecution().GetWorkflowId())
	}
	return ids
}

var mended = flow.Order{By: "an operator", Reason: "mended"}

var workflowScenarios = []scenario{
	{"a stuck report says why, and its patient's workflow takes a retry", func(c *clinic) {
		c.answers("/Condition", http.StatusInternalServerError, "")
		report := c.ask(0)
		waiting := c.exhausted(reporting.ReadyToAcquire, "500")
		patient := patientWorkflow(c, waiting)
		why := fmt.Sprintf("an operator to retry or discard case %s, of ReadyToAcquire: the server answered 500 Internal Server Error", waiting.ID)
		shown := c.awaitReport(report, state.Acquiring)
		assert.True(c.T, shown.Stuck)
		assert.Equal(c.T, []string{why}, shown.WaitingFor)
		assert.Equal(c.T, waiting.ID, wardtest.All[reportapi.Entry](c.Ward, "/reports/"+report.String()+"/entries")[0].CaseID)
		assert.Contains(c.T, c.Send(auth.Operator, "GET /reports/"+report.String(), "").Body, why)
		assert.Contains(c.T, c.Send(auth.Operator, "GET /reports", "").Body, why)
		assert.Contains(c.T, c.Run("reports", "list"), why)
		c.awaitStatus(reportWorkflow(report), why)

		assert.Subset(c.T, c.offeredOrders(patient), []string{flow.RetrySignal, flow.DiscardSignal})
		c.signal(patient, flow.RetrySignal, flow.Order{By: "an operator", Reason: "mended\x00"})
		c.awaitStatus(patient, "NUL")
		c.signal(patient, flow.RetrySignal, "now")
		c.awaitStatus(patient, "must be one JSON object")
		c.signal(patient, flow.RetrySignal, mended)
		c.waits(1, reporting.ReadyToAcquire, "retries = 4 AND decided_by = 'an operator (by Temporal signal)'")
		c.awaitStatus(patient, "failed attempts: 5")

		c.intercept.Store(nil)
		c.signal(patient, flow.RetrySignal, mended)
		c.finishes(report)
		c.awaitCases(1, reporting.ReadyToAcquire, "status = 'resolved'")
		assert.Equal(c.T, []string{
			"Acquire", "Normalize", "Evaluate", "Acquire", "failed", "DecideCases", "IsDiscarded", "Acquire", "failed", "DecideCases", "IsDiscarded",
			"Acquire", "Normalize", "Evaluate", "Record", "Validate",
		}, slices.Compact(c.story(patient)), "a local activity may be tried twice on a busy machine")
		assert.Subset(c.T, c.story(reportWorkflow(report)), []string{"ClosePeriod", "BuildManifest"})
		flowtest.Record(c.T, c.Temporal(), patient, "reporting", "ReportPatient-retried")
	}},
	{"patients who wait for an operator give up their turn, and the report's workflow can discard them", func(c *clinic) {
		last := (c.patient + 1011).ID()
		c.patient += 1000
		c.intercept.Store(new(interceptor(func(w http.ResponseWriter, r *http.Request) bool {
			isRefused := strings.HasPrefix(r.URL.Path, "/Patient/") && !strings.HasSuffix(r.URL.Path, last)
			if isRefused {
				w.WriteHeader(http.StatusGone)
			}
			return isRefused
		})))
		report := c.ask(11)
		c.awaitCases(11, reporting.ReadyToAcquire, "status = 'waiting'")
		c.awaitRows(1, "report_work", "stage = 'done'")
		c.signal(reportWorkflow(report), flow.DiscardSignal, mended)
		c.awaitStatus(reportWorkflow(report), "no such open case")
		testenv.Eventually(c.T, func() error {
			words := strings.Join(flowtest.Story(c.T, c.Temporal(), reportWorkflow(report)), "\n")
			return testenv.Unless(strings.Contains(words, "Waiting for an operator to retry or discard (open cases: 11)"), "the cases are not counted: %s", words)
		})
		c.signal(reportWorkflow(report), flow.DiscardSignal, flow.CaseOrder{All: true, Order: flow.Order{By: "an operator", Reason: "not ours"}})
		assert.Equal(c.T, map[state.Entry]int{state.Excluded: 11, state.EntrySubmitted: 1}, c.awaitReport(report, state.Submitted).Entries)
		testenv.Eventually(c.T, func() error {
			return testenv.Unless(len(c.running(report)) == 0, "a discarded patient's workflow runs on")
		})
		c.story(reportWorkflow(report))
		assert.Contains(c.T, flowtest.Story(c.T, c.Temporal(), reportWorkflow(report)), "The report is submitted. Patients whom an operator excluded: 11")
	}},
	{"a throttled report has ten children, and outlives their ends and its own", func(c *clinic) {
		c.patient += 2000
		var isThrottling atomic.Bool
		isThrottling.Store(true)
		c.intercept.Store(new(interceptor(func(w http.ResponseWriter, _ *http.Request) bool {
			throttles := isThrottling.Load()
			if throttles {
				w.Header().Set("Retry-After", "3")
				w.WriteHeader(http.StatusTooManyRequests)
			}
			return throttles
		})))
		report := c.ask(19)
		c.awaitRows(20, "report_work", "")
		c.awaitShown(report, "which is throttling")
		var children []string
		testenv.Eventually(c.T, func() error {
			children = c.running(report)
			return testenv.Unless(len(children) == 10, "%d children run", len(children))
		})
		temporal := c.Temporal()
		require.NoError(c.T, temporal.TerminateWorkflow(c.T.Context(), children[0], "", "by mistake"))
		require.NoError(c.T, temporal.CancelWorkflow(c.T.Context(), children[1], ""))
		require.NoError(c.T, temporal.CancelWorkflow(c.T.Context(), reportWorkflow(report), ""))
		assert.Error(c.T, temporal.GetWorkflow(c.T.Context(), reportWorkflow(report), "").Get(c.T.Context(), nil))
		isThrottling.Store(false)
		assert.Equal(c.T, everyTen(20), c.awaitReport(report, state.Submitted).Counts)
		assert.Zero(c.T, c.rows("acquisition_log", "attempts > 1"), "throttling spends no attempt")
	}},
	{"a waiting patient whose workflow is terminated keeps their one case", func(c *clinic) {
		report, held := c.holdAt(reporting.ReadyToAcquire)
		patient := patientWorkflow(c, held)
		requests := c.requests.Load()
		temporal := c.Temporal()
		require.NoError(c.T, temporal.TerminateWorkflow(c.T.Context(), patient, "", "by mistake"))
		testenv.Eventually(c.T, func() error { return temporal.SignalWorkflow(c.T.Context(), patient, "", flow.WakeSignal, nil) })
		c.awaitStatus(patient, held.ID.String())
		assert.Equal(c.T, requests, c.requests.Load())
		c.signal(patient, flow.DiscardSignal, flow.CaseOrder{CaseID: held.ID, Order: flow.Order{By: "an operator", Reason: "not ours"}})
		assert.Equal(c.T, map[state.Entry]int{state.Excluded: 1}, c.awaitReport(report, state.Submitted).Entries)
		c.awaitCases(1, reporting.ReadyToAcquire, "true")
		assert.Equal(c.T, []string{"Acquire", "failed", "DecideCases", "IsDiscarded"}, slices.Compact(c.story(patient)), "the step must not seem to have worked")
		words := flowtest.Story(c.T, temporal, patient)
		assert.Equal(c.T, "Acquire, normalize, evaluate and validate one patient", words[0])
		assert.Equal(c.T, "Given up, as an operator discarded its case: Acquire the patient and their stays", words[len(words)-1])
		c.awaitStatus(patient, `"state":"discarded"`)
		flowtest.Record(c.T, temporal, patient, "reporting", "ReportPatient-discarded")
	}},
	{"a manifest that an operator discards abandons its report", func(c *clinic) {
		c.fails("UPDATE reports", unclassified, always, c.ID, `"submitting"`)
		report := c.ask(0)
		c.exhausted(reporting.ReportManifest, "injected")
		c.awaitStatus(reportWorkflow(report), `"state":"waiting"`)
		c.signal(reportWorkflow(report), flow.DiscardSignal, mended)
		c.awaitReport(report, state.Abandoned)
		assert.Contains(c.T, c.story(reportWorkflow(report)), "failed")
	}},
}

func (c *clinic) awaitShown(report uuid.UUID, text string) {
	c.T.Helper()
	testenv.Eventually(c.T, func() error {
		shown := c.Send(auth.Operator, "GET /api/v1/reports/"+report.String(), "").Body
		return testenv.Unless(strings.Contains(shown, text), "the report does not say %q: %s", text, shown)
	})
}

func TestWorkflows(t *testing.T) {
	ward := startWard(t)
	_, err := ward.DB.Exec(t.Context(), loseEachKindOfMessageOnce)
	require.NoError(t, err)
	// Those that wait for the reconciler come first.
	runTogether(t, ward, losses, workflowScenarios, coverage, []scenario{
		{"a scheduled report follows the census to its end", followsTheCensus},
		{"a pruned report keeps its results, and is regenerated afresh", isPruned},
		{"a request that is repeated under its key is carried out once", repeatsRequests},
	})
}
