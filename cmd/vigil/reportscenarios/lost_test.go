package reportscenarios_test

import (
	"fmt"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"

	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/reporting"
	"github.com/vigil-health/vigil/internal/reporting/facility"
	"github.com/vigil-health/vigil/internal/reporting/state"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

// The messages are those of the facility "loses-messages".
const loseEachKindOfMessageOnce = `
CREATE TABLE lost (topic text PRIMARY KEY);
CREATE FUNCTION lose() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
  INSERT INTO lost VALUES (NEW.topic || (position('manifest' IN NEW.value) > 0)) ON CONFLICT DO NOTHING;
  RETURN CASE WHEN NOT FOUND THEN NEW END;
END $$;
CREATE TRIGGER lose BEFORE INSERT ON outbox FOR EACH ROW
WHEN (NEW.topic IN ('DataAcquisitionRequested', 'SubmitPayload') AND position('loses-messages' IN NEW.key) > 0) EXECUTE FUNCTION lose()`

var losses = []scenario{
	{"lost workflows and schedules come back", func(c *clinic) {
		c.DischargeLag = "PT1H"
		census := c.scheduleOf(true)
		temporal := c.Temporal()
		report := c.schedule(c.today(time.Hour))
		c.awaitReport(report, state.Open)
		c.lists([]string{c.patient.ID()})
		c.lists(nil)
		c.awaitRows(1, "report_work", "stage = 'await_lag'")

		jobs := []flow.ReportJob{{Workflow: flow.QualityReportWorkflow, ID: report}, {Workflow: flow.DischargeLagWorkflow, ID: c.work("stage = 'await_lag'")}}
		for _, job := range jobs {
			testenv.Eventually(c.T, func() error { return temporal.TerminateWorkflow(c.T.Context(), job.WorkflowID(), "", "by mistake") })
		}
		require.NoError(c.T, census.Delete(c.T.Context()))

		for _, job := range jobs {
			c.awaitRun(job.WorkflowID(), enums.WORKFLOW_EXECUTION_STATUS_RUNNING)
		}
		testenv.Eventually(c.T, func() error {
			_, err := census.Describe(c.T.Context())
			return err
		})
	}},
	{"a period that began while its schedule was lost is made up", func(c *clinic) {
		c.Measures.Daily = []string{facility.DefaultMeasure}
		schedule := c.scheduleOf(false)
		today := time.Now().UTC().Truncate(24 * time.Hour)
		c.exec("UPDATE facilities SET saved_at = '%s' WHERE id = '%s'", today.Add(-time.Hour).Format(time.RFC3339), c.ID)
		require.NoError(c.T, schedule.Delete(c.T.Context()))
		c.awaitRows(1, "reports", fmt.Sprintf("starts_at = '%s'", today.Format(time.RFC3339)))
		assert.Zero(c.T, c.rows("reports", fmt.Sprintf("starts_at < '%s'", today.Format(time.RFC3339))))
	}},
	// The workflow's own test shows when it asks for this, which is after minutes.
	{"messages that Kafka lost are sent again", func(c *clinic) {
		c.ID = "loses-messages"
		c.save()
		report := c.ask(0)
		for i, awaited := range []string{"requests or files to come through Kafka", "requests or files to come through Kafka", "manifest to be submitted"} {
			testenv.Eventually(c.T, func() error {
				isLost := c.Count("SELECT count(*) FROM lost") == i+1
				unsent := c.Count("SELECT count(*) FROM outbox WHERE position('loses-messages' IN key) > 0")
				return testenv.Unless(isLost && unsent == 0, "no message is lost yet")
			})
			c.awaitShown(report, awaited)
			require.NoError(c.T, (&reporting.Pipeline{DB: c.DB}).SendAgain(c.T.Context(), report))
		}
		c.finishes(report)
	}},
}
