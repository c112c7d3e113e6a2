package scenarios_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"

	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/recovery"
	"github.com/vigil-health/vigil/internal/testkit/flowtest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
)

// spoiltFeed has put one malformed record on the readings' topic, which every scorer has parked.
type spoiltFeed struct {
	*wardtest.Ward
	good    events.Message
	scorers int
	// parked is the primary scorer's case.
	parked   recovery.Case
	temporal client.Client
}

func startSpoiltFeed(t *testing.T) spoiltFeed {
	f := spoiltFeed{Ward: wardtest.Start(t)}
	f.temporal = f.Temporal()
	bed := f.Admit("4B-12")
	bed.Record(wardtest.FullSet()...)
	bed.AwaitScoring()
	f.good = testenv.Published(t, f.Kafka, events.ObservationRecorded)[0]
	f.scorers = f.Count("SELECT count(DISTINCT scorer) FROM scorer_cursors")
	testenv.Produce(t, f.Kafka, events.Message{Topic: f.good.Topic, Key: f.good.Key, Value: f.good.Value[1:]})
	awaitCases(f.Ward, "status=waiting", f.scorers)
	f.parked = awaitCases(f.Ward, "group=news2-scoring", 1)[0]
	f.awaitStatus(f.parked.WorkflowID, `"waiting":1`)
	return f
}

func (f spoiltFeed) awaitStatus(workflowID, text string) {
	f.T.Helper()
	testenv.Eventually(f.T, func() error {
		answer, err := f.temporal.QueryWorkflow(f.T.Context(), workflowID, "", flow.StatusQuery)
		if err != nil {
			return err
		}
		var status json.RawMessage
		require.NoError(f.T, answer.Get(&status))
		return testenv.Unless(strings.Contains(string(status), text), "the status is %s", status)
	})
}

// story is the summaries and failures of a workflow that has ended. A wake-up that crossed its end adds a run, which finds nothing to do.
func (f spoiltFeed) story(workflowID string) string {
	ctx, cancel := context.WithTimeout(f.T.Context(), testenv.Timeout)
	defer cancel()
	last := f.temporal.GetWorkflow(ctx, workflowID, "")
	lastID := last.GetRunID()
	require.NoError(f.T, last.Get(ctx, nil))
	var runs []string
	testenv.Eventually(f.T, func() error {
		listed, err := f.temporal.ListWorkflow(ctx, &workflowservice.ListWorkflowExecutionsRequest{Query: "WorkflowId = '" + workflowID + "'"})
		runs = nil
		for _, run := range slices.Backward(listed.GetExecutions()) {
			runs = append(runs, run.GetExecution().GetRunId())
		}
		return cmp.Or(err, testenv.Unless(slices.Contains(runs, lastID), "its last run is not listed yet"))
	})
	var history []*historypb.HistoryEvent
	for _, run := range runs {
		history = append(history, flowtest.History(f.T, f.temporal, workflowID, run).GetEvents()...)
	}
	var lines []string
	for _, event := range history {
		if summary := event.GetUserMetadata().GetSummary(); summary != nil {
			lines = append(lines, string(summary.GetData()))
		}
		if failed := event.GetActivityTaskFailedEventAttributes(); failed != nil {
			lines = append(lines, "FAILED "+failed.GetFailure().GetMessage())
		}
	}
	return strings.Join(lines, "\n")
}

func (f spoiltFeed) casesPage() string {
	return f.Send(auth.Operator, "GET /operations/cases", "").Body
}

func TestOneCorrectionServesEveryGroupAndAPlainRetryUsesIt(t *testing.T) {
	t.Parallel()
	f := startSpoiltFeed(t)
	assert.Equal(t, 1, strings.Count(f.casesPage(), `href="/operations/cases/`), "the cases of one record are shown as one")

	edit := recovery.RecordEdit{Value: new(string(f.good.Value)), Reason: "its first byte was lost"}
	wardtest.Call[recovery.EditedRecord](f.Ward, auth.Operator, fmt.Sprintf("POST /dead-letters/%s/corrections", f.parked.ID), edit)
	order := fmt.Sprintf(`{"case_id": %q, "by": "the night operator", "reason": "it is corrected"}`, f.parked.ID)
	require.NoError(t, f.temporal.SignalWorkflow(t.Context(), f.parked.WorkflowID, "", flow.RetrySignal, json.RawMessage(order)))

	resolved := awaitCases(f.Ward, "status=resolved", f.scorers)
	for _, each := range resolved {
		assert.Regexp(t, `(?s)the night operator.* decided to retry 1 case.*as corrected.*Retry 1 case in `+each.Group, f.story(each.WorkflowID))
	}
	assert.Equal(t, f.scorers, f.Count("SELECT count(*) FROM audit_entries WHERE action = 'case.retry'"))
	f.CheckHistoriesArePrivate()
}

func TestAFailedRetryLooksFailedEverywhere(t *testing.T) {
	t.Parallel()
	f := startSpoiltFeed(t)
	id := f.parked.ID.String()

	assert.Contains(t, f.Run("dead-letters", "retry", id, "--wait", "1m", "--reason", "just in case"), "The retry failed")
	f.awaitStatus(f.parked.WorkflowID, `"retry_failed":true`)
	assert.Contains(t, f.Send(auth.Operator, "GET /api/v1/dead-letters/"+id, "").Body, `"retry_failed":true`)
	assert.Regexp(t, id+`.* failed\n`, f.Run("dead-letters", "list"))
	assert.Contains(t, f.casesPage(), "Retry failed")
	assert.Contains(t, f.Send(auth.Operator, "GET /operations/cases/"+id, "").Body, "Retry failed")

	// A correction that has another fault takes the case to that cause's workflow.
	file := filepath.Join(t.TempDir(), "corrected.json")
	require.NoError(t, os.WriteFile(file, f.good.Value, 0o600))
	again := f.Command("dead-letters", "retry", id, "--value-file", file, "--key", "", "--only-this-group", "--wait", "1m", "--exit-status", "--reason", "is it the key?")
	assert.Equal(t, 1, again.Wait())
	require.Contains(t, again.Stderr.String(), "not resolved: 1")
	story := f.story(f.parked.WorkflowID)
	assert.Regexp(t, `(?s)test admin decided .*FAILED .*malformed.*test admin decided .*FAILED .*missing_key`, story)
	assert.Contains(t, story, "recovery:news2-scoring:observation.recorded:missing_key")
	assert.Contains(t, story, "1 case failed when last retried", "which stays true after another case's retry succeeds")
	assert.NotContains(t, story, "just in case", "a reason is free text")
	flowtest.Record(t, f.temporal, f.parked.WorkflowID, "recovery", "failed-twice-and-moved")
	f.awaitStatus("recovery:news2-scoring:observation.recorded:missing_key", `"retry_failed":true`)

	other := awaitCases(f.Ward, "group=sofa-scoring&cause_code=malformed", 1)[0]
	assert.Equal(t, http.StatusOK, f.Send(auth.Operator, "POST /api/v1/dead-letters/"+id+"/discard", `{"reason": "a test feed"}`).Status)
	awaitCases(f.Ward, "status=discarded", f.scorers)
	assert.Regexp(t, `test operator decided .*discard 1 case`, f.story(other.WorkflowID))
	f.CheckHistoriesArePrivate()
}

func TestAFloodOfCasesCostsTemporalLittle(t *testing.T) {
	t.Parallel()
	f := startSpoiltFeed(t)
	poison := make([]events.Message, testenv.Volume(250, 10_000))
	for i := range poison {
		poison[i] = events.Message{Topic: f.good.Topic, Key: []byte(uuid.NewString()), Value: []byte("not an event")}
	}
	testenv.Produce(t, f.Kafka, poison...)
	records := len(poison) + 1
	awaitRows(f.Ward, records*f.scorers, "cases WHERE status = 'waiting'")
	f.awaitStatus(f.parked.WorkflowID, fmt.Sprintf(`"waiting":%d`, records))

	order := `{"all": true, "by": "the night operator", "reason": "a bad producer"}`
	require.NoError(t, f.temporal.SignalWorkflow(t.Context(), f.parked.WorkflowID, "", flow.DiscardSignal, json.RawMessage(order)))
	awaitRows(f.Ward, records*f.scorers, "cases WHERE status = 'discarded'")
	assert.Contains(t, f.story(f.parked.WorkflowID), fmt.Sprintf("to discard %d cases", records))
	historyLength := len(flowtest.History(t, f.temporal, f.parked.WorkflowID, "").GetEvents())
	t.Logf("%d records took %d events", records, historyLength)
	assert.Less(t, historyLength, 100+records/10)
}
