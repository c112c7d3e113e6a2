package discharge_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	sdkactivity "go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/workflow"

	activity "github.com/vigil-health/vigil/activities/discharge"
	"github.com/vigil-health/vigil/internal/discharge"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/testkit/charttest"
	"github.com/vigil-health/vigil/internal/testkit/flowtest"
	workflows "github.com/vigil-health/vigil/workflows/discharge"
)

const reminder = 24 * time.Hour

// office runs the workflow on a virtual clock, with memory in place of Postgres and the archive.
type office struct {
	*testsuite.TestWorkflowEnvironment
	summary      activity.Progress
	storeIsDown  bool
	afterPrepare func()
	// reminded and published say when, counting from the discharge.
	reminded  []time.Duration
	published map[discharge.Status]time.Duration
}

func open() *office {
	o := &office{
		TestWorkflowEnvironment: new(testsuite.WorkflowTestSuite).NewTestWorkflowEnvironment(),
		published:               map[discharge.Status]time.Duration{}, afterPrepare: func() {},
	}
	o.SetStartTime(charttest.Start)
	o.RegisterActivityWithOptions(func(context.Context, uuid.UUID) (activity.Progress, error) {
		if o.summary.Version == 0 && !o.summary.AwaitsScoring {
			o.summary = activity.Progress{Version: 1, Status: discharge.Draft, Unpublished: true, RemindAt: o.Now().Add(reminder)}
		} else if o.summary.Status == discharge.Draft && !o.Now().Before(o.summary.RemindAt) {
			o.reminded = append(o.reminded, o.elapsed())
			o.summary.RemindAt = o.Now().Add(reminder)
		}
		defer o.afterPrepare()
		return o.summary, nil
	}, sdkactivity.RegisterOptions{Name: "PrepareSummary"})
	o.RegisterActivityWithOptions(func(context.Context, uuid.UUID) error {
		if o.storeIsDown {
			return errors.New("the object store is down")
		}
		o.published[o.summary.Status] = o.elapsed()
		o.summary.Unpublished = false
		return nil
	}, sdkactivity.RegisterOptions{Name: "PublishSummary"})
	return o
}

func (o *office) elapsed() time.Duration { return o.Now().Sub(charttest.Start) }

func (o *office) settle(status discharge.Status) {
	o.summary.Status = status
	o.summary.Unpublished = true
	o.summary.RemindAt = time.Time{}
	o.SignalWorkflow(flow.WakeSignal, nil)
}

func (o *office) settleAt(offset time.Duration, status discharge.Status) {
	o.RegisterDelayedCallback(func() { o.settle(status) }, offset)
}

func (o *office) run(t *testing.T) (last activity.Progress) {
	t.Helper()
	o.ExecuteWorkflow(workflows.Workflow, flow.SummaryInput{EncounterID: uuid.New()})
	require.NoError(t, o.GetWorkflowResult(&last))
	return last
}

func TestADraftIsRemindedOfUntilItIsSigned(t *testing.T) {
	o := open()
	o.settleAt(50*time.Hour, discharge.Signed)
	assert.Equal(t, discharge.Signed, o.run(t).Status)
	assert.Equal(t, []time.Duration{reminder, 2 * reminder}, o.reminded)
	assert.Equal(t, map[discharge.Status]time.Duration{discharge.Draft: 0, discharge.Signed: 50 * time.Hour}, o.published)
}

func TestTheDraftWaitsForScoring(t *testing.T) {
	o := open()
	o.summary.AwaitsScoring = true
	o.RegisterDelayedCallback(func() { o.summary.AwaitsScoring = false }, time.Hour)
	o.settleAt(2*time.Hour, discharge.Signed)
	o.run(t)
	assert.WithinRange(t, charttest.Start.Add(o.published[discharge.Draft]), charttest.Start.Add(time.Hour), charttest.Start.Add(61*time.Minute))
}

func TestACancelledDischargeEndsTheReminders(t *testing.T) {
	o := open()
	o.settleAt(time.Hour, discharge.Withdrawn)
	assert.Equal(t, discharge.Withdrawn, o.run(t).Status)
	assert.Empty(t, o.reminded)
	assert.Equal(t, time.Hour, o.published[discharge.Withdrawn])
}

func TestADeadObjectStoreHoldsUpNoReminderAndLosesNoSummary(t *testing.T) {
	o := open()
	o.storeIsDown = true
	o.settleAt(25*time.Hour, discharge.Signed)
	o.RegisterDelayedCallback(func() { o.storeIsDown = false }, 26*time.Hour)
	assert.False(t, o.run(t).Unpublished)
	assert.Len(t, o.reminded, 1)
	assert.GreaterOrEqual(t, o.published[discharge.Signed], 26*time.Hour)
}

func TestAChangeThatCrossesTheLastLookIsNotLost(t *testing.T) {
	o := open()
	o.summary = activity.Progress{Version: 1, Status: discharge.Signed}
	o.afterPrepare = func() {
		o.afterPrepare = func() {}
		o.settle(discharge.Withdrawn)
	}
	assert.Equal(t, discharge.Withdrawn, o.run(t).Status)
	assert.Contains(t, o.published, discharge.Withdrawn)
}

func TestRecordedHistoriesReplay(t *testing.T) {
	flowtest.Replay(t, map[string]func(workflow.Context, flow.SummaryInput) (activity.Progress, error){flow.SummaryWorkflow: workflows.Workflow})
}
