package scenarios_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/recovery"
	"github.com/vigil-health/vigil/internal/testkit/flowtest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
	"github.com/vigil-health/vigil/internal/web/api"
)

func awaitCases(ward *wardtest.Ward, query string, count int) (found []recovery.Case) {
	ward.T.Helper()
	testenv.Eventually(ward.T, func() error {
		found = wardtest.All[recovery.Case](ward, "/dead-letters?"+query)
		return testenv.Unless(len(found) == count, "%d cases have %s, not %d", len(found), query, count)
	})
	return found
}

func awaitMetricLine(ward *wardtest.Ward, line string) {
	ward.T.Helper()
	testenv.Eventually(ward.T, func() error {
		return testenv.Unless(strings.Contains(wardtest.Fetch(ward.T, "GET", ward.Vigil.Metrics, "").Body, "\n"+line+"\n"), "no metric %s", line)
	})
}

func awaitOperatorAlert(ward *wardtest.Ward, rule clinical.Rule, status string) events.Alert {
	ward.T.Helper()
	var alerts []events.Alert
	testenv.Eventually(ward.T, func() error {
		alerts = slices.DeleteFunc(wardtest.All[events.Alert](ward, "/alerts?status="+status), func(alert events.Alert) bool { return alert.Rule != rule })
		return testenv.Unless(len(alerts) > 0, "no %s alert is %s", rule, status)
	})
	return alerts[0]
}

func expectOperatorPage(ward *wardtest.Ward, rule clinical.Rule) {
	ward.T.Helper()
	alert := awaitOperatorAlert(ward, rule, "open")
	ward.ExpectPage("about "+string(rule), func(page pager.Page) bool { return page.EpisodeID == *alert.EpisodeID })
	assert.Equal(ward.T, 1, ward.Count(fmt.Sprintf("SELECT count(*) FROM episodes WHERE id = '%s' AND audience = 'operator'", alert.EpisodeID)))
}

func TestPoisonIsParkedAndOperatorsDecide(t *testing.T) {
	t.Parallel()
	ward := wardtest.Start(t)
	bed := ward.Admit("4B-12")
	bed.Record(wardtest.FullSet()...)
	bed.AwaitScoring()
	good := testenv.Published(t, ward.Kafka, events.ObservationRecorded)[0]
	future := strings.Replace(string(good.Value), `"schema_version":1`, `"schema_version":2`, 1)
	poison := []struct{ key, value, cause string }{
		{string(good.Key), "", "has no value"},
		{string(good.Key), "\xff\xfe{}", "not valid UTF-8"},
		{string(good.Key), "{\"id\": \"\x00\"}", "NUL byte"},
		{"", string(good.Value), "has no key"},
		{string(good.Key), future, "schema version 2"},
		{string(good.Key), `{"id": "` + strings.Repeat("x", 1_048_000), "not JSON: it is cut short"},
	}
	var messages []events.Message
	for _, bad := range poison {
		messages = append(messages, events.Message{Topic: good.Topic, Key: []byte(bad.key), Value: []byte(bad.value), Headers: events.Headers{"Odd\x00\xff": "\x00\xff"}})
	}
	testenv.Produce(t, ward.Kafka, messages...)

	bed.Record(wardtest.FullSet(wardtest.Pulse(95))...)
	assert.Equal(t, 1, *bed.Scores().ByName[clinical.NEWS2].Total, "the patient's newer readings go on")
	parked, byCause := awaitCases(ward, "group=news2-scoring&status=waiting", len(poison)), map[string]recovery.Case{}
	for _, bad := range poison {
		found := slices.IndexFunc(parked, func(c recovery.Case) bool { return strings.Contains(c.Cause, bad.cause) })
		require.GreaterOrEqual(t, found, 0, bad.cause)
		byCause[bad.cause] = parked[found]
		assert.True(t, bad.value == string(wardtest.Get[recovery.CaseDetail](ward, "/dead-letters/"+parked[found].ID.String()).Record.Value.Raw()), "%s: the bytes are kept", bad.cause)
	}
	assert.True(t, bed.Scores().ByName[clinical.NEWS2].Behind)
	assert.Positive(t, wardtest.Get[api.Encounter](ward, bed.Path).ParkedEvents)
	awaitMetricLine(ward, `vigil_cases{group="news2-scoring",state="waiting",topic="observation.recorded"} 6`)
	assert.Regexp(t, `2 +waiting +news2-scoring +observation.recorded +invalid_encoding`, ward.Run("dead-letters", "summary"))

	empty := byCause["has no value"].ID.String()
	assert.Contains(t, ward.Run("dead-letters", "list", "--cause", "empty_value"), empty)
	route := "POST /api/v1/dead-letters/" + empty + "/discard"
	assert.Equal(t, http.StatusForbidden, ward.Send(auth.Nurse, route, `{"reason": "mine"}`).Status)
	assert.Equal(t, http.StatusUnprocessableEntity, ward.Send(auth.Operator, route, `{"reason": " "}`).Status)
	assert.Equal(t, http.StatusUnprocessableEntity, ward.Send(auth.Operator, "POST /api/v1/dead-letters/discard", `{"reason": "selects nothing"}`).Status)
	ward.Run("dead-letters", "retry", empty, "--reason", "just in case", "--wait", "0s")
	testenv.Eventually(t, func() error {
		again := wardtest.Get[recovery.CaseDetail](ward, "/dead-letters/"+empty)
		return testenv.Unless(again.Retries == 1 && again.Status == recovery.Waiting, "the case is %s", again.Status)
	})
	assert.Equal(t, http.StatusOK, ward.Send(auth.Operator, route, `{"reason": "a tombstone", "only_this_group": true}`).Status)
	assert.Equal(t, http.StatusConflict, ward.Send(auth.Operator, route, `{"reason": "twice"}`).Status)
	assert.Equal(t, 1, ward.Count("SELECT count(*) FROM audit_entries WHERE action = 'case.discard' AND actor = 'test operator' AND detail LIKE '%a tombstone'"))

	versioned := byCause["schema version 2"].ID.String()
	file := filepath.Join(t.TempDir(), "corrected.json")
	require.NoError(t, os.WriteFile(file, []byte(strings.Replace(string(good.Value), `"value":72`, `"value":140`, 1)), 0o600))
	forged := ward.Command("dead-letters", "retry", versioned, "--value-file", file, "--reason", "a better pulse")
	assert.Equal(t, 1, forged.Wait())
	assert.Contains(t, forged.Stderr.String(), "only by amendment")
	require.NoError(t, os.WriteFile(file, []byte("\ufeff"+string(good.Value)+"\r\n"), 0o600))
	ward.Run("dead-letters", "retry", versioned, "--only-this-group", "--value-file", file, "--reason", "the producer was ahead of us")
	ward.Run("dead-letters", "retry", byCause["has no key"].ID.String(), "--only-this-group", "--key", bed.ID.String(), "--reason", "keyed")
	awaitCases(ward, "status=resolved", 2)
	assert.Equal(t, future, ward.Run("dead-letters", "show", versioned, "--raw"), "the original is kept")
	awaitCases(ward, "group=sofa-scoring&status=waiting", len(poison))

	ward.Run("dead-letters", "discard", "--group", "news2-scoring", "--reason", "a bad producer")
	assert.False(t, bed.Scores().ByName[clinical.NEWS2].Behind)
	awaitCases(ward, "group=sofa-scoring&status=waiting", len(poison))
	awaitCases(ward, "group=recovery", 0)
}

func TestFailingRecordIsRetriedThenPagesAndIsSignalled(t *testing.T) {
	t.Parallel()
	ward := wardtest.Start(t, wardtest.With(wardtest.Settings{"RETRY_SCHEDULE": "100ms,200ms,300ms", "CASE_PATIENCE": "2s"}))
	temporal := ward.Temporal()
	bed := ward.Admit("4B-12")
	neighbour := ward.Admit("4B-13")
	ward.AwaitSearchAttributes()
	_, err := ward.DB.Exec(t.Context(), fmt.Sprintf("ALTER TABLE scores ADD CONSTRAINT broken CHECK (name <> 'news2' OR encounter_id <> '%s')", bed.ID))
	require.NoError(t, err)
	bed.Record(wardtest.FullSet()...)
	neighbour.Record(wardtest.FullSet()...)
	assert.Equal(t, 0, *neighbour.Scores().ByName[clinical.NEWS2].Total)

	parked := awaitCases(ward, "status=waiting", 1)[0]
	assert.Equal(t, "news2-scoring handler_failed 5 3", fmt.Sprint(parked.Group, " ", parked.CauseCode, " ", parked.Attempts, " ", parked.Retries))
	assert.True(t, wardtest.Get[api.Encounter](ward, bed.Path).ScoringBehind)
	expectOperatorPage(ward, recovery.RuleOverdue)
	var announced []events.Message
	testenv.Eventually(t, func() error {
		announced = append(testenv.Published(t, ward.Kafka, parked.Topic.Retry()), testenv.Published(t, ward.Kafka, parked.Topic.Error())...)
		return testenv.Unless(len(announced) == 4, "%d announcements", len(announced))
	})
	for retries, message := range announced {
		assert.Equal(t, parked.ID.String(), string(message.Value))
		assert.Equal(t, fmt.Sprint(retries), message.Headers[recovery.HeaderRetryCount])
		assert.Equal(t, "news2-scoring", message.Headers[recovery.HeaderService])
		assert.Equal(t, retries == 3, message.Topic == parked.Topic.Error())
	}

	var status flow.RecoveryStatus
	awaitStatus := func(refused int) {
		testenv.Eventually(t, func() error {
			answer, err := temporal.QueryWorkflow(t.Context(), parked.WorkflowID, "", flow.StatusQuery)
			if err == nil {
				err = answer.Get(&status)
			}
			return testenv.Unless(err == nil && status.Waiting == 1 && len(status.Refused) == refused, "the status is %+v: %v", status, err)
		})
	}
	awaitStatus(0)
	for i, mistake := range []struct{ input, why string }{
		{`"everything"`, "one JSON object"},
		{`{"all": true, "by": "the night operator"}`, `"by" and "reason"`},
		{fmt.Sprintf(`{"case_id": %q, "by": "the night operator", "reason": "r"}`, uuid.New()), "there is no case"},
	} {
		require.NoError(t, temporal.SignalWorkflow(t.Context(), parked.WorkflowID, "", flow.DiscardSignal, json.RawMessage(mistake.input)))
		awaitStatus(i + 1)
		assert.Contains(t, status.Refused[i].Why, mistake.why)
	}
	assert.Equal(t, parked.ID, status.WaitingCases[0].ID)

	run := temporal.GetWorkflow(t.Context(), parked.WorkflowID, "")
	_, err = ward.DB.Exec(t.Context(), "ALTER TABLE scores DROP CONSTRAINT broken")
	require.NoError(t, err)
	typed := fmt.Sprintf(`{"case_id": %q, "by": "the night operator", "reason": "the table is mended"}`, parked.ID)
	require.NoError(t, temporal.SignalWorkflow(t.Context(), parked.WorkflowID, "", flow.RetrySignal, json.RawMessage(typed)))
	awaitCases(ward, "status=resolved", 1)
	require.NoError(t, run.Get(t.Context(), nil))
	assert.NotNil(t, wardtest.Get[api.Scores](ward, bed.Path+"/scores").ByName[clinical.NEWS2])
	assert.Equal(t, 1, ward.Count("SELECT count(*) FROM audit_entries WHERE action = 'case.retry' AND actor LIKE 'the night operator%'"))
	awaitOperatorAlert(ward, recovery.RuleOverdue, "resolved")
	flowtest.Record(t, temporal, parked.WorkflowID, "recovery", "retried-refused-and-signalled")
	ward.CheckHistoriesArePrivate()
}

// BenchmarkPageBehindPoison times a reading to its page, alone and straight after 10,000 poison records.
func BenchmarkPageBehindPoison(b *testing.B) {
	ward := wardtest.Start(b, wardtest.With(wardtest.Settings{"KAFKA_PARTITIONS": "6"}))
	page := func(before func()) float64 {
		bed := ward.Admit("4B-" + testenv.UniqueName())
		bed.AwaitScoring()
		before()
		started := time.Now()
		bed.Record(wardtest.Pulse(150))
		ward.Pager("nurse in charge").Expect(bed)
		return time.Since(started).Seconds()
	}
	poison := make([]events.Message, 10_000)
	for i := range poison {
		poison[i] = events.Message{Topic: events.ObservationRecorded, Key: []byte(uuid.NewString()), Value: []byte("not an event")}
	}
	page(func() {})
	var alone, behind, clearing float64
	for b.Loop() {
		alone = max(alone, page(func() {}))
		behind = max(behind, page(func() { testenv.Produce(b, ward.Kafka, poison...) }))
		testenv.Eventually(b, func() error {
			parked := ward.Count("SELECT count(*) FROM cases WHERE closed_at IS NULL")
			return testenv.Unless(parked == len(poison)*ward.Count("SELECT count(DISTINCT scorer) FROM scorer_cursors"), "%d are parked", parked)
		})
		started := time.Now()
		ward.Run("dead-letters", "discard", "--cause", "malformed", "--reason", "a bad producer")
		clearing = max(clearing, time.Since(started).Seconds())
		require.Zero(b, ward.Count("SELECT count(*) FROM cases WHERE closed_at IS NULL"))
	}
	b.ReportMetric(alone, "worst-s-alone")
	b.ReportMetric(behind, "worst-s-behind-poison")
	b.ReportMetric(clearing, "worst-s-to-discard")
}
