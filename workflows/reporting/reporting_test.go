package reporting_test

import (
	"context"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/testsuite"

	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/testkit/flowtest"
	"github.com/vigil-health/vigil/workflows/reporting"
)

func TestAJobLooksAgainWhenWokenAndWhenDue(t *testing.T) {
	env := new(testsuite.WorkflowTestSuite).NewTestWorkflowEnvironment()
	started, month := env.Now(), 31*24*time.Hour
	var looks []time.Duration
	env.RegisterActivityWithOptions(func(context.Context, flow.ReportJob) (flow.ReportProgress, error) {
		looks = append(looks, env.Now().Sub(started).Round(time.Minute))
		return flow.ReportProgress{NextAt: started.Add(month), Done: len(looks) == 3}, nil
	}, activity.RegisterOptions{Name: "AdvanceReport"})
	env.RegisterDelayedCallback(func() { env.SignalWorkflow(flow.WakeSignal, nil) }, time.Hour)
	env.ExecuteWorkflow(reporting.Job, flow.ReportJob{Workflow: flow.QualityReportWorkflow, ID: uuid.New()})
	require.NoError(t, env.GetWorkflowError())
	assert.Equal(t, []time.Duration{0, time.Hour, month}, looks)
}

func TestRecordedHistoriesReplay(t *testing.T) {
	workflows := map[string]any{flow.ReportTickWorkflow: reporting.Tick}
	for _, name := range flow.ReportWorkflows {
		workflows[string(name)] = reporting.Job
	}
	flowtest.Replay(t, workflows)
}
