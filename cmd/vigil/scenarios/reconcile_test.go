package scenarios_test

import (
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/operatorservice/v1"
	"go.temporal.io/api/workflowservice/v1"
	temporalclient "go.temporal.io/sdk/client"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/care"
	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/discharge"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/ops/health"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
	"github.com/vigil-health/vigil/internal/web/api"
	"github.com/vigil-health/vigil/internal/web/client"
)

// awaitRun waits until a workflow's latest run has a status, and is not the run that is named.
func awaitRun(t *testing.T, temporal temporalclient.Client, id string, status enums.WorkflowExecutionStatus, notRun string) (runID string) {
	t.Helper()
	testenv.Eventually(t, func() error {
		run, err := temporal.DescribeWorkflow(t.Context(), id, "")
		if err != nil {
			return err
		}
		runID = run.WorkflowExecution.RunID
		return testenv.Unless(run.Status == status && runID != notRun, "%s is %s", id, run.Status)
	})
	return runID
}

func awaitRunning(t *testing.T, temporal temporalclient.Client, id, notRun string) (runID string) {
	t.Helper()
	return awaitRun(t, temporal, id, enums.WORKFLOW_EXECUTION_STATUS_RUNNING, notRun)
}

func awaitRows(ward *wardtest.Ward, want int, from string) {
	ward.T.Helper()
	testenv.Eventually(ward.T, func() error {
		got := ward.Count("SELECT count(*) FROM " + from)
		return testenv.Unless(got == want, "there are %d rows, not %d, in %s", got, want, from)
	})
}

func summariesOf(bed *wardtest.Bed, condition string) string {
	return "discharge_summaries WHERE encounter_id = '" + bed.ID.String() + "' AND " + condition
}

func TestDeadlinesPassWithPostgresAlone(t *testing.T) {
	t.Parallel()
	ward := wardtest.Start(t, wardtest.WithObjectStore(), wardtest.Policy(patientSteps+"  backstop_after: 1s\n"))
	gone := ward.Admit("4B-1")
	gone.Discharge()
	awaitRows(ward, 1, summariesOf(gone, "status = 'draft'"))
	ward.Vigil.Stop()
	alone := ward.Serve(wardtest.Settings{"ROLES": "api,pager", "AMQP": "amqp://vigil:secret@" + ward.FreeAddress()})
	_, err := ward.DB.Exec(t.Context(), "UPDATE discharge_summaries SET remind_at = now()")
	require.NoError(t, err)

	locked := sepsisBed{ward.Admit("4B-2"), ward}
	free := sepsisBed{ward.Admit("4B-3"), ward}
	locked.open(time.Hour - 2*time.Second)
	require.NoError(t, ward.DB.InTx(t.Context(), func(tx *postgres.Tx) error {
		_, err := alerts.Lock(t.Context(), tx, policies.NewLive(policy.Default()), []uuid.UUID{locked.ID})
		require.NoError(t, err)
		free.open(time.Hour - 2*time.Second)
		assert.Contains(t, ward.Pager("nurse in charge").Expect(free.Bed).Summary, "antibiotics")
		return nil
	}))
	ward.Pager("nurse in charge").Expect(locked.Bed)
	awaitRows(ward, 1, "alerts WHERE rule = 'discharge_summary_unsigned'")

	metrics := wardtest.Fetch(t, "GET", alone.Metrics, "").Body
	assert.Contains(t, metrics, `vigil_backstop_deadlines_total{kind="bundle"} 2`)
	assert.Contains(t, metrics, `vigil_backstop_deadlines_total{kind="summary"} 1`)
}

func TestAWorkflowThatWasEndedIsStartedAgain(t *testing.T) {
	t.Parallel()
	ward := wardtest.Start(t, wardtest.WithObjectStore(), wardtest.Policy(patientSteps+"  backstop_after: 1h\n"))
	temporal := ward.Temporal()
	nurse := ward.Pager("nurse in charge")
	healthy := ward.Admit("4B-1")
	healthy.Record(wardtest.Pulse(140))
	untouched := nurse.Expect(healthy)
	sick := ward.Admit("4B-2")
	sick.Record(wardtest.Pulse(140))
	page := nurse.Expect(sick)
	septic := sepsisBed{ward.Admit("4B-3"), ward}
	bundle := septic.open(0)
	gone := ward.Admit("4B-4")
	gone.Discharge()
	awaitRows(ward, 1, summariesOf(gone, "published_status = 'draft'"))
	ward.Redeliver("notification-publisher")
	awaitRows(ward, 0, "cases WHERE closed_at IS NULL")
	awaitPhase(t, ward, untouched, escalation.Escalating)
	signals := func() (count int) {
		history := temporal.GetWorkflowHistory(t.Context(), flow.PagingID(untouched.EpisodeID), "", false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
		for history.HasNext() {
			event, err := history.Next()
			require.NoError(t, err)
			if event.GetEventType() == enums.EVENT_TYPE_WORKFLOW_EXECUTION_SIGNALED {
				count++
			}
		}
		return count
	}
	before := signals()

	runs := map[string]string{}
	for _, id := range []string{flow.PagingID(page.EpisodeID), flow.BundleID(bundle.ID), flow.SummaryID(gone.ID)} {
		runs[id] = awaitRunning(t, temporal, id, "")
	}
	require.NoError(t, temporal.CancelWorkflow(t.Context(), flow.PagingID(page.EpisodeID), ""))
	require.NoError(t, temporal.TerminateWorkflow(t.Context(), flow.BundleID(bundle.ID), "", "by mistake"))
	require.NoError(t, temporal.TerminateWorkflow(t.Context(), flow.SummaryID(gone.ID), "", "by mistake"))
	for id, ended := range runs {
		awaitRunning(t, temporal, id, ended)
	}
	awaitPhase(t, ward, page, escalation.Escalating)
	assert.Len(t, pagesOf(ward, sick), 1)
	assert.Equal(t, before, signals(), "a healthy workflow is left alone")
}

func TestAChangeWhoseEventIsLostStillReachesItsWorkflow(t *testing.T) {
	t.Parallel()
	ward := wardtest.Start(t, wardtest.WithObjectStore(), wardtest.Policy(patientSteps+"  backstop_after: 1h\n"))
	temporal := ward.Temporal()
	sick := ward.Admit("4B-1")
	sick.Record(wardtest.Pulse(140))
	page := ward.Pager("nurse in charge").Expect(sick)
	septic := sepsisBed{ward.Admit("4B-2"), ward}
	bundle := septic.open(0)
	awaitRunning(t, temporal, flow.BundleID(bundle.ID), "")
	leaving := ward.Admit("4B-3")
	signed := ward.Admit("4B-4")
	back := ward.Admit("4B-5")
	resulted := ward.Admit("4B-6", func(admission *api.Admission) { admission.AdmittedAt = time.Now().Add(-time.Hour) })
	for _, bed := range []*wardtest.Bed{signed, back, resulted} {
		bed.Discharge()
		awaitRows(ward, 1, summariesOf(bed, "published_status = 'draft'"))
	}
	sign := func(bed *wardtest.Bed) {
		wardtest.Call[discharge.Summary](ward, auth.Physician, "POST "+bed.Path+"/discharge-summary/sign", api.Signing{Version: 1})
	}
	for _, bed := range []*wardtest.Bed{back, resulted} {
		sign(bed)
		awaitRun(t, temporal, flow.SummaryID(bed.ID), enums.WORKFLOW_EXECUTION_STATUS_COMPLETED, "")
	}
	ward.Vigil.Stop()

	t.Log("only the scorers hear of what follows")
	var scorers string
	for _, scorer := range rules.Scorers(&policy.Default().Rules) {
		scorers += scorer.Name + ","
	}
	ward.Serve(wardtest.Settings{"ROLES": "api,relay,consumers,pager", "GROUPS": strings.TrimSuffix(scorers, ",")})
	answerPage(ward, auth.Nurse, page, "decline")
	wardtest.Call[care.Bundle](ward, auth.Physician, "POST /sepsis-bundles/"+bundle.ID.String()+"/rule-out", api.Reason{Reason: "pancreatitis"})
	leaving.Discharge()
	sign(signed)
	wardtest.Call[api.Encounter](ward, auth.Physician, "POST "+back.Path+"/cancel-discharge", client.Nothing{})
	resulted.RecordAt(time.Now().Add(-10*time.Minute), wardtest.Reading(clinical.Creatinine, 0.93))
	ward.Serve(wardtest.Settings{"ROLES": "worker"})

	ward.Pager("registrar").Expect(sick)
	awaitRun(t, temporal, flow.BundleID(bundle.ID), enums.WORKFLOW_EXECUTION_STATUS_COMPLETED, "")
	awaitRows(ward, 1, summariesOf(leaving, "published_status = 'draft'"))
	awaitRows(ward, 1, summariesOf(signed, "published_status = 'signed'"))
	awaitRows(ward, 1, summariesOf(back, "published_status = 'withdrawn'"))
	awaitRows(ward, 1, summariesOf(resulted, "version = 2"))
}

func TestANamespaceThatIsMadeAgainGetsEverythingBack(t *testing.T) {
	t.Parallel()
	ward := wardtest.Start(t, wardtest.WithObjectStore(), wardtest.Policy(patientSteps+"  backstop_after: 1h\n"))
	temporal := ward.Temporal()
	sick := ward.Admit("4B-1")
	sick.Record(wardtest.Pulse(140))
	page := ward.Pager("nurse in charge").Expect(sick)
	lost := awaitRunning(t, temporal, flow.PagingID(page.EpisodeID), "")
	awaitSchedule := func() {
		for _, id := range []string{flow.CompactionSchedule, flow.RetentionSchedule} {
			testenv.Eventually(t, func() error {
				_, err := temporal.ScheduleClient().GetHandle(t.Context(), id).Describe(t.Context())
				return err
			})
		}
	}
	awaitSchedule()

	namespace := ward.Settings["TEMPORAL_NAMESPACE"]
	_, err := temporal.OperatorService().DeleteNamespace(t.Context(), &operatorservice.DeleteNamespaceRequest{Namespace: namespace})
	require.NoError(t, err)
	awaitTemporal(ward, health.Down)
	_, err = temporal.WorkflowService().RegisterNamespace(t.Context(), &workflowservice.RegisterNamespaceRequest{
		Namespace: namespace, WorkflowExecutionRetentionPeriod: durationpb.New(24 * time.Hour),
	})
	require.NoError(t, err)

	awaitRunning(t, temporal, flow.PagingID(page.EpisodeID), lost)
	answerPage(ward, auth.Nurse, page, "decline")
	ward.Pager("registrar").Expect(sick)
	assert.Len(t, pagesOf(ward, sick), 2)
	ward.AwaitSearchAttributes()
	awaitSchedule()
}
