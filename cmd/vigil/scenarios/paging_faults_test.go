package scenarios_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/paging/rota"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/rabbitmq"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/testkit/flowtest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
)

func TestKillingTheWorkerLosesNoStep(t *testing.T) {
	t.Parallel()
	ward := wardtest.Start(t, wardtest.With(wardtest.Settings{"ROLES": "api,relay,consumers,pager"}), wardtest.Policy(`
paging:
  backstop_after: 1h
  steps:
    - {roles: [nurse in charge], wait: 3s}
    - {roles: [registrar], wait: 1s}
    - {roles: [consultant], wait: 1h}
`))
	worker := ward.Serve(wardtest.Settings{"ROLES": "worker"})
	bed := ward.Admit("4B-12")
	bed.Record(wardtest.Pulse(140))
	first := ward.Pager("nurse in charge").Expect(bed)
	worker.Kill()
	testenv.Eventually(t, func() error {
		overdue := ward.Count("SELECT count(*) FROM calls WHERE step = 1 AND answer_by < now() - interval '1 second'")
		return testenv.Unless(overdue > 0, "the second step's time has not come and gone")
	})

	ward.Serve(wardtest.Settings{"ROLES": "worker"})
	assert.Equal(t, 2, ward.Pager("registrar").Expect(bed).Step)
	assert.Equal(t, 3, ward.Pager("consultant").Expect(bed).Step)
	assert.Len(t, pagesOf(ward, bed), 3)
	flowtest.Record(t, ward.Temporal(), flow.PagingID(first.EpisodeID), "paging", "worker_killed")
}

func TestBackstopPagesWithoutTemporalOrRabbitMQ(t *testing.T) {
	t.Parallel()
	var temporal, rabbit *testenv.Link
	ward := wardtest.Start(t, wardtest.Through("TEMPORAL", &temporal), wardtest.Through("AMQP", &rabbit), wardtest.Policy(patientSteps+"  backstop_after: 2s"))
	byBackstop := func() int { return ward.Count("SELECT count(*) FROM calls WHERE by_backstop") }

	temporal.Cut()
	bed := ward.Admit("4B-12")
	bed.Record(wardtest.Pulse(140))
	require.NoError(t, ward.DB.InTx(t.Context(), func(tx *postgres.Tx) error {
		return alerts.Update(t.Context(), tx, policies.NewLive(policy.Default()), alerts.SubjectFor("test_fault", ""), func(account *alerts.Subject) error {
			account.Audience = triage.ForOperator
			account.Apply(clinical.Finding{Rule: "test_fault", At: tx.Now, Severity: clinical.Urgent, Summary: "Something is broken"}, triage.Origin{})
			return nil
		})
	}))
	first := ward.Pager("nurse in charge").Expect(bed)
	fault := ward.ExpectPage("to the operator", func(page pager.Page) bool { return page.Recipient == "operator" })
	assert.Equal(t, "Something is broken", fault.Summary)
	answerPage(ward, auth.Operator, fault, "acknowledge")
	answerPage(ward, auth.Nurse, first, "decline")
	answerPage(ward, auth.Physician, ward.Pager("registrar").Expect(bed), "acknowledge")
	assert.Equal(t, 3, byBackstop())

	// The workflows start at last, find the answers, and page nobody.
	temporal.Restore()
	awaitPhase(t, ward, first, escalation.AwaitingReassessment)
	awaitPhase(t, ward, fault, escalation.Answered)
	assert.Len(t, pagesOf(ward, bed), 2)

	rabbit.Cut()
	other := ward.Admit("4B-14")
	other.Record(wardtest.Pulse(140))
	late := ward.Pager("nurse in charge").Expect(other)
	rabbit.Restore()
	messages := &rabbitmq.Client{URL: ward.Settings["AMQP"], Prefix: ward.Settings["QUEUE_PREFIX"]}
	defer messages.Close()
	require.NoError(t, errors.Join(
		messages.Publish(t.Context(), pager.Queue, "", []byte(late.ID.String())), messages.Publish(t.Context(), pager.Queue, "", []byte("not a page")),
	))
	testenv.Eventually(t, func() error {
		buried := ward.Count("SELECT count(*) FROM cases WHERE consumer_group = 'pager' AND status = 'waiting'")
		return testenv.Unless(buried == 1, "the pager has not reconnected, and made a case of the dead letter")
	})
	pages := pagesOf(ward, other)
	require.Len(t, pages, 1)
	assert.Equal(t, late.ID, pages[0].ID)
	assert.Len(t, pages[0].Deliveries, 1, "the copy from the queue is not sent")
}

func TestAnUndeliverablePageEscalatesAndBecomesACase(t *testing.T) {
	t.Parallel()
	mail := testenv.NewMailServer(t)
	ward := wardtest.Start(t, wardtest.EmptyRota(), wardtest.Policy(patientSteps+"  give_up_after: 1s"), wardtest.With(wardtest.Settings{
		"PAGE_WEBHOOK": "", "PAGE_SMTP": "smtp+plain://" + mail.Address, "PAGE_FROM": "vigil@example.org", "PAGE_FALLBACK_EMAIL": "switchboard@example.org",
	}))
	ward.TolerateError("a page could not be delivered")
	for role, email := range map[escalation.Role]string{"nurse in charge": testenv.NoSuchMailbox, "registrar": "registrar@example.org"} {
		wardtest.Call[rota.Shift](ward, auth.Nurse, "POST /rota/shifts", rota.Shift{
			Post: rota.Post{Role: role}, Person: rota.Contact{Name: "Synthetic Colleague", Email: email}, Start: "08:00", End: "08:00",
		})
	}
	bed := ward.Admit("4B-12")
	bed.Record(wardtest.Pulse(140))
	testenv.Eventually(t, func() error {
		return testenv.Unless(len(mail.To("registrar@example.org")) > 0, "the registrar has no mail")
	})

	letter := mail.To("registrar@example.org")[0]
	assert.Contains(t, letter.Text, "The last page could not be delivered.")
	assert.NotContains(t, letter.Text, bed.Patient.Name)
	failed := pagesOf(ward, bed)[0]
	assert.Equal(t, escalation.Failed, failed.Status)
	require.NotEmpty(t, failed.Deliveries)
	assert.Contains(t, failed.Deliveries[0].Error, "code 550")
	assert.Equal(t, 1, ward.Count("SELECT count(*) FROM cases WHERE cause_code = 'page_undelivered' AND encounter_id = '"+bed.ID.String()+"'"))
}
