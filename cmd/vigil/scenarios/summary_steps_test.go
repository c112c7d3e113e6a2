package scenarios_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/discharge"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/kafka"
	"github.com/vigil-health/vigil/internal/recovery"
	"github.com/vigil-health/vigil/internal/testkit/flowtest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
	"github.com/vigil-health/vigil/internal/web"
	"github.com/vigil-health/vigil/internal/web/api"
	"github.com/vigil-health/vigil/internal/web/client"
)

func admitAndDischarge(ward *wardtest.Ward) *wardtest.Bed {
	bed := ward.Admit("4B-12", func(admission *api.Admission) { admission.AdmittedAt = time.Now().Add(-50 * time.Minute) })
	bed.Discharge()
	return bed
}

func sendLateResult(bed *wardtest.Bed) {
	bed.RecordAt(time.Now().Add(-10*time.Minute), wardtest.Reading(clinical.Creatinine, 0.93))
}

// awaitSummaryStory waits for a summary's history to have lines that start so, in this order.
func awaitSummaryStory(ward *wardtest.Ward, bed *wardtest.Bed, lines ...string) {
	ward.T.Helper()
	temporal := ward.Temporal()
	testenv.Eventually(ward.T, func() error {
		var story []string
		for _, event := range flowtest.History(ward.T, temporal, flow.SummaryID(bed.ID), "").GetEvents() {
			switch {
			case event.GetEventType() == enums.EVENT_TYPE_WORKFLOW_EXECUTION_SIGNALED:
				story = append(story, "signal "+event.GetWorkflowExecutionSignaledEventAttributes().GetSignalName())
			case event.GetEventType() == enums.EVENT_TYPE_ACTIVITY_TASK_FAILED:
				story = append(story, "failed "+event.GetActivityTaskFailedEventAttributes().GetFailure().GetMessage())
			case event.GetUserMetadata().GetSummary() != nil:
				story = append(story, strings.Trim(string(event.GetUserMetadata().GetSummary().GetData()), `"`))
			}
		}
		rest := story
		for _, line := range lines {
			i := slices.IndexFunc(rest, func(told string) bool { return strings.HasPrefix(told, line) })
			if i < 0 {
				return fmt.Errorf("the history lacks %q in its place:\n%s", line, strings.Join(story, "\n"))
			}
			rest = rest[i+1:]
		}
		return nil
	})
}

func TestASummaryGoesOnWhileTheObjectStoreIsDown(t *testing.T) {
	t.Parallel()
	const text = "Wound healing well"
	var store *testenv.Link
	ward := wardtest.Start(t, wardtest.WithObjectStore(), wardtest.Through("S3", &store), wardtest.Policy(patientSteps+"  backstop_after: 1h\n"))
	records := listenForSummaries(t, ward, store.Address)
	store.Cut()
	bed := admitAndDischarge(ward)
	awaitRows(ward, 1, summariesOf(bed, "version = 1"))
	awaitSummaryStory(ward, bed, "Publish version 1 (draft)", "failed a dependency is unavailable: the object store is away")

	_, err := ward.DB.Exec(t.Context(), "UPDATE discharge_summaries SET remind_at = now()")
	require.NoError(t, err)
	route := "PUT /api/v1" + bed.Path + "/discharge-summary/notes"
	assert.Equal(t, http.StatusForbidden, ward.Send(auth.Nurse, route, `{"text": "x"}`).Status)
	assert.Equal(t, http.StatusUnprocessableEntity, ward.Send(auth.Physician, route, `{}`).Status)
	answer := ward.Send(auth.Physician, route, `{"text": "`+text+`"}`)
	require.Equal(t, http.StatusOK, answer.Status, answer.Body)
	assert.Contains(t, answer.Body, `"url":"/api/v1`+bed.Path+`/discharge-summary?version=1"`)
	awaitSummaryStory(ward, bed, "Remind the ward to sign", "Await the signature of version 2; remind at")
	awaitRows(ward, 1, "alerts WHERE rule = 'discharge_summary_unsigned'")
	sendLateResult(bed)
	awaitRows(ward, 1, summariesOf(bed, "version = 3"))
	wardtest.Call[api.Encounter](ward, auth.Physician, "POST "+bed.Path+"/cancel-discharge", client.Nothing{})
	awaitRows(ward, 1, summariesOf(bed, "status = 'withdrawn'"))

	store.Restore()
	records.expect(1, discharge.Superseded, discharge.JSON)
	assert.Contains(t, records.expect(2, discharge.Superseded, discharge.FHIR), text)
	page := records.expect(3, discharge.Withdrawn, discharge.HTML)
	assert.Contains(t, page, text)
	assert.Contains(t, page, `Changes since <a href="../v2/superseded.html">version 2</a>`)
	assert.Contains(t, page, "<b>Creatinine · 0.93 mg/dL")

	temporal := ward.Temporal()
	require.NoError(t, temporal.GetWorkflow(t.Context(), flow.SummaryID(bed.ID), "").Get(t.Context(), nil))
	awaitSummaryStory(ward, bed, "Await scoring", "Draft version 1", "Await scoring", "Draft version 3", "Withdraw version 3", "Publish version 3 (withdrawn)")
	awaitSummaryStory(ward, bed, "signal notes_edited", "signal discharge_cancelled")
	awaitSummaryStory(ward, bed, "signal late_result")
	awaitSummaryStory(ward, bed, "Version 1 (draft) was not published")
	flowtest.Record(t, temporal, flow.SummaryID(bed.ID), "discharge", "withdrawn_in_an_outage")
	assert.Zero(t, ward.Count("SELECT count(*) FROM cases"))

	ward.CheckHistoriesArePrivate()
	assert.NotContains(t, flowtest.History(t, temporal, flow.SummaryID(bed.ID), "").String(), text)
	assert.NotContains(t, ward.Vigil.Stderr.String(), text)
	edits := testenv.Published(t, kafka.Config{Seeds: strings.Split(ward.Settings["KAFKA"], ","), Prefix: ward.Settings["KAFKA_PREFIX"]}, events.SummaryUpdated)
	require.Len(t, edits, 1)
	assert.NotContains(t, string(edits[0].Value), text)
}

func TestAStepOfASummaryThatKeepsFailingBecomesACase(t *testing.T) {
	t.Parallel()
	ward := wardtest.Start(t, wardtest.WithObjectStore())
	_, err := ward.DB.Exec(t.Context(), "ALTER TABLE discharge_summaries ADD CONSTRAINT broken CHECK (false)")
	require.NoError(t, err)
	bed := admitAndDischarge(ward)
	awaitRows(ward, 1, "cases WHERE status = 'waiting'")
	waiting := wardtest.Call[web.List[recovery.Case]](ward, auth.Operator, "GET /dead-letters", client.Nothing{}).Items[0]
	assert.Equal(t, discharge.CauseStepFailed, waiting.CauseCode)
	assert.Equal(t, &bed.ID, waiting.EncounterID)
	awaitSummaryStory(ward, bed, "Draft version 1", "failed draft version 1", "Open a case", "Await an operator")

	temporal := ward.Temporal()
	retry := func() {
		order := flow.Order{By: "Synthetic operator", Reason: "mended"}
		require.NoError(t, temporal.SignalWorkflow(t.Context(), flow.SummaryID(bed.ID), "", flow.RetrySignal, order))
	}
	retry()
	awaitSummaryStory(ward, bed, "signal retry", "Carry out the operator's retry", "signal retry_failed")
	awaitRows(ward, 1, "cases WHERE status = 'waiting'")
	_, err = ward.DB.Exec(t.Context(), "ALTER TABLE discharge_summaries DROP CONSTRAINT broken")
	require.NoError(t, err)
	retry()
	awaitRows(ward, 1, summariesOf(bed, "published_status = 'draft'"))
	awaitRows(ward, 1, "cases WHERE status = 'resolved'")
	awaitSummaryStory(ward, bed, "signal retry_worked", "Await the signature of version 1")
	flowtest.Record(t, temporal, flow.SummaryID(bed.ID), "discharge", "failed_and_retried")
	ward.CheckHistoriesArePrivate()
}

func TestNobodySignsWordsThatTheyDidNotSee(t *testing.T) {
	t.Parallel()
	const typed = "Review in <b>two</b> weeks"
	const noSignButton = `![...document.querySelectorAll("button")].some(button => button.innerText.startsWith("Sign version"))`
	d := openWorkstation(t, wardtest.WithObjectStore())
	bed := admitAndDischarge(d.ward)
	d.signIn("Synthetic registrar", auth.Physician, "/stays/"+bed.ID.String())
	d.Sees("#summary", "Version 1: draft")
	d.Until(noSignButton)
	d.Press("Read, add notes and sign")
	d.Sees("article", "No physician has signed")
	d.Until(`(document.forms.notes.text.focus(), true)`)
	d.Type(typed)
	d.Press("Sign version 1")
	d.Sees("#notes p.error", "save your notes first")

	t.Log("a result comes while the physician is reading")
	sendLateResult(bed)
	d.Sees("#summary", "Version 2 has replaced this one")
	d.Until(noSignButton)
	d.Until(`!document.querySelector("article").innerText.includes("Creatinine")`)
	d.Audit("summary-replaced")
	d.Offline(true)
	d.Press("Save the notes")
	d.Sees("#notes p.error", "What you typed is kept")
	d.Offline(false)

	t.Log("and a colleague signs that version")
	wardtest.Call[discharge.Summary](d.ward, auth.Physician, "POST "+bed.Path+"/discharge-summary/sign", api.Signing{Version: 2})
	d.Press("Save the notes")
	d.Sees("#notes p.error", "has signed this summary")
	d.Go(d.ward.URL + "/stays/" + bed.ID.String() + "/summary/1")
	d.Until(fmt.Sprintf(`document.forms.notes.text.value === %q`, typed))
	d.Until(`(box => box.checkVisibility() && (box.checked = true))(document.forms.notes.amend)`)
	d.leaveBy("Save the notes")
	d.Sees("article .note", typed)
	d.Sees("#missed", "Creatinine")
	d.Audit("summary")
	d.Press("Sign version 3")
	d.Sees("#summary", "signed, by Synthetic registrar")
	d.Press("version 2")
	d.Sees("h1", "version 2")
}
