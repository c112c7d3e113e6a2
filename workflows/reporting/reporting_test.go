package reporting_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/workflow"

	"github.com/vigil-health/vigil/internal/flow"
	pipeline "github.com/vigil-health/vigil/internal/reporting"
	"github.com/vigil-health/vigil/internal/reporting/state"
	"github.com/vigil-health/vigil/internal/testkit/flowtest"
	"github.com/vigil-health/vigil/workflows/reporting"
)

var job = flow.ReportJob{Workflow: flow.QualityReportWorkflow, ID: uuid.New()}

// fake stands in for a report's activities, and notes when each that changes something is called.
type fake struct {
	env      *testsuite.TestWorkflowEnvironment
	started  time.Time
	standing pipeline.Standing
	calls    []string
}

func newFake(standing pipeline.Standing) *fake {
	env := new(testsuite.WorkflowTestSuite).NewTestWorkflowEnvironment()
	f := &fake{env: env, started: env.Now(), standing: standing}
	f.standing.WaitingFor = []string{"something"}
	check := func(context.Context, uuid.UUID) (pipeline.Standing, error) { return f.standing, nil }
	env.RegisterActivityWithOptions(check, activity.RegisterOptions{Name: "CheckReport"})
	return f
}

func (f *fake) on(name string, effect func(*pipeline.Standing)) {
	f.env.RegisterActivityWithOptions(func(context.Context, uuid.UUID) error {
		f.calls = append(f.calls, name+" at "+f.env.Now().Sub(f.started).Round(time.Minute).String())
		effect(&f.standing)
		return nil
	}, activity.RegisterOptions{Name: name})
}

func TestAReportWaitsForItsPeriodAndSendsAgainWhatDoesNotArrive(t *testing.T) {
	f := newFake(pipeline.Standing{Status: state.Open})
	f.standing.PeriodEnd = f.started.Add(24 * time.Hour)
	f.on("ClosePeriod", func(s *pipeline.Standing) {
		s.Status = state.Acquiring
		s.InTransit = true
	})
	f.on("SendAgain", func(s *pipeline.Standing) { s.Settled = len(f.calls) == 3 })
	f.on("BuildManifest", func(s *pipeline.Standing) { s.Status = state.Built })
	f.env.ExecuteWorkflow(reporting.Report, job)
	require.NoError(t, f.env.GetWorkflowError())
	assert.Equal(t, []string{"ClosePeriod at 24h0m0s", "SendAgain at 24h2m0s", "SendAgain at 24h6m0s", "BuildManifest at 24h6m0s"}, f.calls)
}

func TestNewsThatChangesNothingDoesNotRepeatTheWait(t *testing.T) {
	f := newFake(pipeline.Standing{Status: state.Acquiring})
	var timers int
	f.env.SetOnTimerScheduledListener(func(string, time.Duration) { timers++ })
	for minute := range time.Duration(3) {
		f.env.RegisterDelayedCallback(func() { f.env.SignalWorkflow(string(flow.StepFailed), nil) }, (minute+1)*time.Minute)
	}
	f.env.RegisterDelayedCallback(func() {
		f.standing.Status = state.Abandoned
		f.env.SignalWorkflow(flow.WakeSignal, nil)
	}, 5*time.Minute)
	f.env.ExecuteWorkflow(reporting.Report, job)
	require.NoError(t, f.env.GetWorkflowError())
	assert.Equal(t, 1, timers)
}

func TestALongHistoryGivesWayOnceItsPatientsHaveEnded(t *testing.T) {
	queue := []uuid.UUID{uuid.New(), uuid.New()}
	f := newFake(pipeline.Standing{Status: state.Acquiring, Working: queue[:1]})
	var ran []uuid.UUID
	f.env.RegisterWorkflowWithOptions(func(ctx workflow.Context, patient flow.ReportJob) error {
		f.env.SetContinueAsNewSuggested(true)
		f.env.SignalWorkflow(flow.WakeSignal, nil)
		err := workflow.Sleep(ctx, time.Minute)
		ran = append(ran, patient.ID)
		f.standing.Working = slices.Clone(queue[1:])
		return err
	}, workflow.RegisterOptions{Name: string(flow.ReportPatientWorkflow)})
	f.env.ExecuteWorkflow(reporting.Report, job)
	assert.True(t, workflow.IsContinueAsNewError(f.env.GetWorkflowError()), f.env.GetWorkflowError())
	assert.Equal(t, queue[:1], ran)
}

func TestRecordedHistoriesReplay(t *testing.T) {
	flowtest.Replay(t, map[string]any{
		flow.ReportTickWorkflow:            reporting.Tick,
		string(flow.QualityReportWorkflow): reporting.Report,
		string(flow.ReportPatientWorkflow): reporting.Patient,
		string(flow.CensusWorkflow):        reporting.Census,
		string(flow.DischargeLagWorkflow):  reporting.DischargeLag,
	})
}
