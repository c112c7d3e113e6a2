package scenarios_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/paging/rota"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/testkit/flowtest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
	"github.com/vigil-health/vigil/internal/web/api"
	"github.com/vigil-health/vigil/internal/web/client"
)

func TestUnansweredPageReachesRegistrar(t *testing.T) {
	t.Parallel()
	ward := wardtest.Start(t, wardtest.Policy(`
paging:
  steps:
    - {roles: [nurse in charge], wait: 1s}
    - {roles: [registrar], wait: 1h}
`))
	ward.AwaitSearchAttributes()
	temporal := ward.Temporal()
	bed := ward.Admit("4B-12")
	receipt := bed.Record(wardtest.RespRate(28), wardtest.SpO2(89), wardtest.Pulse(134))

	page := ward.Pager("nurse in charge").Expect(bed)
	assert.Equal(t, clinical.Critical, page.Severity)
	assert.Equal(t, 9, *bed.Scores().ByName[clinical.NEWS2].Total)
	workflow, err := temporal.DescribeWorkflow(t.Context(), flow.PagingID(page.EpisodeID), "")
	require.NoError(t, err)
	assert.Equal(t, enums.WORKFLOW_EXECUTION_STATUS_RUNNING, workflow.Status)
	assert.True(t, workflow.TypedSearchAttributes.ContainsKey(flow.StateKey))

	second := ward.Pager("registrar").Expect(bed)
	assert.Equal(t, 2, second.Step)
	assert.Equal(t, escalation.Unanswered, second.Cause)
	assert.Empty(t, second.PatientName)
	ward.Redeliver("notification-publisher")
	bed.Acknowledge()
	assert.Equal(t, 1, bed.PageRequests(), "one set, however many alerts, calls once")
	awaitPhase(t, ward, page, escalation.AwaitingReassessment)
	testenv.Eventually(t, func() error {
		found, err := temporal.CountWorkflow(t.Context(), &workflowservice.CountWorkflowExecutionsRequest{
			Query: "VigilWard = '4B' AND VigilState = 'awaiting_reassessment' AND VigilEncounter = '" + bed.ID.String() + "'",
		})
		return testenv.Unless(found.GetCount() == 1, "the workflow cannot be found by its attributes: %v", err)
	})

	// The readings were another patient's.
	ward.IgnorePages(func(page pager.Page) bool {
		return page.Kind == escalation.Correction && !strings.Contains(page.Summary, "No alert is paging now")
	})
	for _, reading := range receipt.Items {
		wardtest.Call[api.Reading](ward, auth.Nurse, "POST /observations/"+reading.ID.String()+"/withdraw", api.Reason{Reason: "wrong patient"})
	}
	for _, role := range []string{"nurse in charge", "registrar"} {
		notice := ward.Pager(role).Expect(bed)
		assert.Equal(t, escalation.Correction, notice.Kind)
		assert.Contains(t, notice.Text, "Retracted: ")
	}
	ward.IgnorePages(func(page pager.Page) bool { return page.Kind == escalation.Correction })
	run := temporal.GetWorkflow(t.Context(), flow.PagingID(page.EpisodeID), "")
	require.NoError(t, run.Get(t.Context(), nil))
	flowtest.Record(t, temporal, run.GetID(), "paging", "answered_then_retracted")

	pages := len(pagesOf(ward, bed))
	ward.Redeliver("notification-publisher")
	workflow, err = temporal.DescribeWorkflow(t.Context(), run.GetID(), "")
	require.NoError(t, err)
	assert.Equal(t, enums.WORKFLOW_EXECUTION_STATUS_COMPLETED, workflow.Status, "no workflow starts again")
	assert.Len(t, pagesOf(ward, bed), pages)
	assert.Equal(t, 2, ward.Count("SELECT count(*) FROM pages WHERE kind = 'alarm'"))
	ward.CheckHistoriesArePrivate()
}

func TestRotaEmailAndLinks(t *testing.T) {
	t.Parallel()
	mail := testenv.NewMailServer(t)
	ward := wardtest.Start(t, wardtest.EmptyRota(), wardtest.With(wardtest.Settings{
		"PAGE_SMTP": "smtp+plain://" + mail.Address, "PAGE_FROM": "Vigil <vigil@example.org>", "PAGE_FALLBACK_PHONE": "2222",
	}), wardtest.Policy(`
time_zone: Europe/London
paging:
  by_severity:
    critical: [{roles: [nurse in charge], wait: 5m}, {roles: [registrar], wait: 5m}, {roles: [consultant, critical care outreach], wait: 10m}]
  name_patients: true
  wards: {4B: {callback: ext 4410}, 9Z: {shadow: true}}
`))
	shift := func(role escalation.Role, ward, name, email string) rota.Shift {
		return rota.Shift{Post: rota.Post{Role: role, Ward: ward}, Person: rota.Contact{Name: name, Email: email}, Start: "00:00", End: "24:00"}
	}
	wardtest.Call[rota.Shift](ward, auth.Nurse, "POST /rota/shifts", shift("Nurse in charge", "4b", "Synthetic <Nurse>", "nurse@example.org"))
	consultant := wardtest.Call[rota.Shift](ward, auth.Nurse, "POST /rota/shifts", shift("consultant", "4B", "Synthetic Consultant", ""))
	wardtest.Call[rota.Override](ward, auth.Physician, "POST /rota/overrides", rota.Override{
		Post: consultant.Post, Person: &rota.Contact{Name: "Synthetic Locum", Email: "locum@example.org"}, EndsAt: time.Now().Add(time.Hour),
	})
	assert.Contains(t, wardtest.All[rota.Duty](ward, "/rota/on-call?ward=4B"), rota.Duty{Role: "registrar"})
	for body, want := range map[string]string{
		`{"role": "regstrar", "person": {"name": "A"}, "start": "08:00", "end": "20:00"}`:                "no step of the policy pages",
		`{"role": "registrar", "person": {"name": "A"}, "start": "8pm", "end": "20:00"}`:                 "not a time of day",
		`{"role": "registrar", "person": {"name": "A", "email": "a"}, "start": "08:00", "end": "20:00"}`: "person.email",
	} {
		refusal := ward.Send(auth.Nurse, "POST /api/v1/rota/shifts", body)
		assert.Equal(t, http.StatusUnprocessableEntity, refusal.Status)
		assert.Contains(t, refusal.Body, want)
	}

	bed := ward.Admit("4B-12")
	bed.Order(api.Order{TreatmentLimits: &[]clinical.TreatmentLimit{clinical.NoCPR}})
	bed.RecordAt(time.Now().Add(-20*time.Minute), wardtest.FullSet()...)
	bed.Record(wardtest.FullSet(wardtest.RespRate(28), wardtest.SpO2(89), wardtest.Pulse(134))...)
	first := ward.Pager("nurse in charge").Expect(bed)
	bed.AwaitScoring()
	press := func(link, answer string) wardtest.Response {
		return wardtest.Fetch(t, http.MethodPost, link, "answer="+answer, "Content-Type", "application/x-www-form-urlencoded")
	}
	episode := func() api.Episode { return wardtest.Get[api.Episode](ward, "/episodes/"+first.EpisodeID.String()) }
	opened := wardtest.Fetch(t, http.MethodGet, first.Link+"?answer=acknowledge", "")
	assert.Contains(t, opened.Body, "Synthetic &lt;Nurse&gt; is waiting for an answer")
	assert.NotContains(t, opened.Body, bed.Patient.Name)
	assert.Equal(t, http.StatusForbidden, press(first.Link[:len(first.Link)-1], "acknowledge").Status)
	assert.Equal(t, http.StatusForbidden, ward.Send(auth.Operator, "POST /api/v1/pages/"+first.ID.String()+"/acknowledge", "").Status)
	assert.Equal(t, []escalation.Role{"nurse in charge"}, episode().Roles, "nothing has answered it yet")

	assert.Contains(t, press(first.Link, "decline").Body, "Declined")
	page := ward.Pager("consultant").Expect(bed)
	assert.Equal(t, "Synthetic Locum", page.Person.Name)
	for _, part := range []string{
		"CRITICAL 4B bed 12 for consultant (step 3)", "Patient: " + bed.Patient.Name, "The last page was declined.", "NEWS2: 9 at ", "; was 0 at ",
		" 134 ", "Treatment limits: no CPR", "Call back: ext 4410", "Answer: " + page.Link,
	} {
		assert.Contains(t, page.Text, part)
	}
	testenv.Eventually(t, func() error {
		record := wardtest.Get[api.Page](ward, "/pages/"+page.ID.String())
		return testenv.Unless(len(record.Deliveries) == 2, "it has not gone on both channels: %+v", record)
	})
	letters := mail.To("locum@example.org")
	require.Len(t, letters, 1)
	assert.Equal(t, page.Text+"\n", letters[0].Text)
	assert.Equal(t, "<"+page.ID.String()+"@example.org>", letters[0].Header.Get("Message-ID"))
	assert.Equal(t, page.Headline(), letters[0].Header.Get("Subject"))
	gaps := wardtest.All[api.RotaGap](ward, "/rota/gaps")
	require.Len(t, gaps, 2)
	assert.Equal(t, rota.Post{Role: "registrar", Ward: "4B"}, gaps[1].Post)

	// Nobody is on the rota for the new ward.
	wardtest.Call[api.Encounter](ward, auth.Nurse, "POST "+bed.Path+"/transfer", api.Transfer{Location: api.Location{Ward: "7A", Bed: "3"}})
	moved := ward.Pager("fallback").Expect(bed)
	assert.Equal(t, []string{"7A", "3", "2222"}, []string{moved.Ward, moved.Bed, moved.Callback})
	_, err := ward.DB.Exec(t.Context(), "UPDATE pages SET created_at = created_at - interval '2 hours' WHERE id = $1", page.ID)
	require.NoError(t, err)
	assert.Contains(t, press(page.Link, "acknowledge").Body, "the link has expired")
	assert.Equal(t, escalation.Escalating, episode().Phase)
	assert.Contains(t, press(moved.Link, "acknowledge").Body, "Acknowledged by Synthetic switchboard")
	assert.Equal(t, "Synthetic switchboard", bed.Alert(clinical.RuleNEWS2).AcknowledgedBy)
	assert.Equal(t, 2, ward.Count("SELECT count(*) FROM audit_entries WHERE role = 'recipient' AND action <> 'page.read'"))
	awaitPhase(t, ward, moved, escalation.AwaitingReassessment)
	flowtest.Record(t, ward.Temporal(), flow.PagingID(page.EpisodeID), "paging", "declined_and_transferred")

	watched := ward.Admit("9Z-1")
	watched.Record(wardtest.Pulse(140))
	testenv.Eventually(t, func() error {
		return testenv.Unless(len(wardtest.All[api.Page](ward, "/pages?ward=9Z&status=shadow")) == 1, "no page is recorded in shadow")
	})

	remove := "DELETE /api/v1/rota/shifts/" + consultant.ID.String()
	assert.Equal(t, http.StatusForbidden, ward.Send(auth.Operator, remove, "").Status)
	assert.Equal(t, http.StatusNoContent, ward.Send(auth.Nurse, remove, "").Status)
	assert.Equal(t, http.StatusNotFound, ward.Send(auth.Nurse, remove, "").Status)
	assert.Len(t, wardtest.All[rota.Shift](ward, "/rota/shifts"), 1)
	assert.Len(t, wardtest.All[rota.Override](ward, "/rota/overrides"), 1)
	ward.CheckHistoriesArePrivate()
}

func TestServeInsistsOnAFallback(t *testing.T) {
	t.Parallel()
	serve := wardtest.Spawn(t, nil, "serve", "--roles=pager", "--postgres=postgres://vigil@127.0.0.1:1/vigil", "--page-webhook=pages.example.org")
	assert.Equal(t, 1, serve.Wait())
	assert.Contains(t, serve.Stderr.String(), "needs --page-fallback")
	assert.Contains(t, serve.Stderr.String(), "--page-webhook: must be a URL")
}

func pagesOf(ward *wardtest.Ward, bed *wardtest.Bed) []api.Page {
	return wardtest.All[api.Page](ward, "/pages?encounter_id="+bed.ID.String())
}

func answerPage(ward *wardtest.Ward, role auth.Role, page pager.Page, answer string) {
	wardtest.Call[api.Page](ward, role, "POST /pages/"+page.ID.String()+"/"+answer, client.Nothing{})
}

// awaitPhase waits for the workflow behind a page to say that it is in a phase.
func awaitPhase(t *testing.T, ward *wardtest.Ward, page pager.Page, phase escalation.Phase) {
	t.Helper()
	temporal := ward.Temporal()
	testenv.Eventually(t, func() error {
		var status flow.PagingStatus
		answer, err := temporal.QueryWorkflow(t.Context(), flow.PagingID(page.EpisodeID), "", flow.StatusQuery)
		if err == nil {
			err = answer.Get(&status)
		}
		return testenv.Unless(status.Phase == phase, "the workflow says %+v (%v)", status, err)
	})
}
