package reportscenarios_test

import (
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"

	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/reporting/state"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

func TestLostReportWorkflowsAndSchedulesComeBack(t *testing.T) {
	t.Parallel()
	c := openClinic(startWard(t))
	c.DischargeLag = "PT1H"
	c.save()
	temporal := c.Temporal()
	report := c.schedule(c.today(time.Hour))
	c.awaitReport(report, state.Open)
	c.lists([]string{c.patient.ID()})
	c.lists(nil)
	c.awaitRows(1, "report_work", "stage = 'await_lag'")
	var lag uuid.UUID
	require.NoError(t, c.DB.QueryRow(t.Context(), "SELECT id FROM report_work WHERE stage = 'await_lag'").Scan(&lag))
	testenv.Eventually(t, func() error {
		return testenv.Unless(c.Count("SELECT count(*) FROM facilities WHERE scheduled_version = version") == 1, "the facility is not scheduled")
	})

	jobs := []flow.ReportJob{{Workflow: flow.QualityReportWorkflow, ID: report}, {Workflow: flow.DischargeLagWorkflow, ID: lag}}
	for _, job := range jobs {
		testenv.Eventually(t, func() error { return temporal.TerminateWorkflow(t.Context(), job.WorkflowID(), "", "by mistake") })
	}
	census := temporal.ScheduleClient().GetHandle(t.Context(), flow.ReportTick{FacilityID: c.ID, Census: true}.ScheduleID())
	require.NoError(t, census.Delete(t.Context()))

	for _, job := range jobs {
		testenv.Eventually(t, func() error {
			run, err := temporal.DescribeWorkflow(t.Context(), job.WorkflowID(), "")
			if err != nil {
				return err
			}
			return testenv.Unless(run.Status == enums.WORKFLOW_EXECUTION_STATUS_RUNNING, "%s is %s", job.WorkflowID(), run.Status)
		})
	}
	testenv.Eventually(t, func() error {
		_, err := census.Describe(t.Context())
		return err
	})
}
