package bundles_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	sdkactivity "go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/workflow"

	activity "github.com/vigil-health/vigil/activities/bundles"
	"github.com/vigil-health/vigil/internal/clinical/care"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/testkit/charttest"
	"github.com/vigil-health/vigil/internal/testkit/flowtest"
	"github.com/vigil-health/vigil/workflows/bundles"
)

// ward runs the workflow on a virtual clock, over the real rules, with memory in place of Postgres.
type ward struct {
	*testsuite.TestWorkflowEnvironment
	t       *testing.T
	policy  *policy.Policy
	bundle  care.Bundle
	chart   care.Chart
	subject triage.Subject
	// afterReview runs once a review has read the bundle, and before the workflow hears of it.
	afterReview func() error
}

func start(t *testing.T, protocol care.Protocol) *ward {
	w := &ward{
		TestWorkflowEnvironment: new(testsuite.WorkflowTestSuite).NewTestWorkflowEnvironment(), t: t, policy: policy.Default(),
		bundle: care.Bundle{Protocol: protocol, TimeZero: charttest.Start}, afterReview: func() error { return nil },
	}
	w.subject.Policy = &w.policy.Alerts
	w.SetStartTime(charttest.Start)
	w.bundle.Define(w.policy.Bundles[protocol])
	step := func(context.Context, uuid.UUID) (activity.Checklist, error) {
		w.review()
		checklist := activity.ChecklistOf(&w.bundle, w.policy, "4B", &w.subject)
		return checklist, w.afterReview()
	}
	for _, name := range []string{"ReadChecklist", "RemindWard", "PageOverdue", "WarnOverdue"} {
		w.RegisterActivityWithOptions(step, sdkactivity.RegisterOptions{Name: name})
	}
	return w
}

func (w *ward) review() {
	before := w.bundle.Elements
	w.subject.Now = w.Now().UTC()
	if w.bundle.Status != care.RuledOut {
		w.bundle.Review(&w.policy.SepsisBundles, w.chart, w.subject.Now)
	}
	w.bundle.Alert(&w.subject, before)
}

// at changes the facts at a time after time zero, and sends the signal that follows from that.
func (w *ward) at(offset time.Duration, change func()) {
	w.RegisterDelayedCallback(func() {
		change()
		w.SignalWorkflow(flow.WakeSignal, nil)
	}, offset)
}

func (w *ward) charted(chart string) {
	w.chart.Readings = append(w.chart.Readings, charttest.Readings(w.t, chart)...)
}

func (w *ward) did(offset time.Duration, names ...care.ElementName) {
	for _, name := range names {
		assert.NoError(w.t, w.bundle.Record(w.chart, name, care.StaffRecord{Status: care.Done, At: charttest.Start.Add(offset)}))
	}
}

func (w *ward) treat(offset time.Duration) {
	w.charted(offset.String() + " lactate=1")
	w.did(offset, "blood_cultures", "antibiotics")
}

// run returns how the bundle ended, and each reminder and page with its minute.
func (w *ward) run() (status care.Status, calls []string) {
	w.ExecuteWorkflow(bundles.Workflow, flow.BundleInput{BundleID: uuid.New()})
	require.NoError(w.t, w.GetWorkflowError())
	require.NoError(w.t, w.GetWorkflowResult(&status))
	for _, change := range w.subject.Changes {
		if alert := change.Alert; change.Kind == triage.WasRaised || change.Kind == triage.Worsened {
			kind := "remind"
			if alert.Pages {
				kind = "page"
			} else if alert.Rule == w.bundle.Group.OverdueRule() {
				kind = "silently overdue"
			}
			calls = append(calls, fmt.Sprintf("%s %d", kind, int(alert.Explanation.At.Sub(charttest.Start).Minutes())))
		}
	}
	assert.Nil(w.t, w.subject.OpenEpisode(), "a bundle that has ended pages no one")
	return status, calls
}

func TestOnAVirtualClock(t *testing.T) {
	const minute, hour = time.Minute, time.Hour
	for _, test := range []struct {
		name     string
		protocol care.Protocol
		story    func(*ward)
		status   care.Status
		calls    []string
	}{
		{"done in time", "hour-1", func(w *ward) { w.at(30*minute, func() { w.treat(30 * minute) }) }, care.Compliant, nil},
		{"done after the reminder", "hour-1", func(w *ward) { w.at(50*minute, func() { w.treat(50 * minute) }) }, care.Compliant, []string{"remind 45"}},
		{"done late", "hour-1", func(w *ward) { w.at(2*hour, func() { w.treat(2 * hour) }) }, care.Late, []string{"remind 45", "page 60"}},
		{"done in time and recorded late", "hour-1", func(w *ward) { w.at(2*hour, func() { w.treat(55 * minute) }) }, care.Compliant, []string{"remind 45", "page 60"}},
		{"ended before the workflow started", "hour-1", func(w *ward) { w.treat(0) }, care.Compliant, nil},
		{"done just before the deadline, and the signal is lost", "hour-1", func(w *ward) {
			w.RegisterDelayedCallback(func() { w.treat(59 * minute) }, hour-time.Second)
		}, care.Compliant, []string{"remind 45"}},
		{"started after the deadline", "hour-1", func(w *ward) {
			w.SetStartTime(charttest.Start.Add(90 * minute))
			w.at(minute, func() { w.treat(91 * minute) })
		}, care.Late, []string{"page 90"}},
		{"woken again and again", "hour-1", func(w *ward) {
			for wake := range 12 {
				w.at(time.Duration(wake)*10*minute, func() {})
			}
			w.at(3*hour, func() { w.treat(3 * hour) })
		}, care.Late, []string{"remind 45", "page 60"}},
		{"SEP-1 keeps its 3 h and its 6 h deadlines", "sep-1", func(w *ward) {
			w.at(20*minute, func() { w.charted("lactate=5") })
			w.at(4*hour, func() { w.did(4*hour, "blood_cultures", "antibiotics", "fluids") })
			w.at(7*hour, func() { w.charted("7h lactate=1"); w.did(7*hour, "reassessment") })
		}, care.Late, []string{"remind 165", "page 180", "remind 345", "page 360"}},
		{"a new element brings the timer forward", "hour-1", func(w *ward) {
			w.at(10*minute, func() { w.charted("lactate=3"); w.did(0, "blood_cultures", "antibiotics") })
			w.at(90*minute, func() { w.charted("90m systolic_bp=80") })
			w.at(3*hour, func() { w.charted("3h lactate=1"); w.did(3*hour, "fluids") })
		}, care.Late, []string{"remind 135", "page 150"}},
		{"ruled out while paging", "hour-1", func(w *ward) {
			w.at(70*minute, func() { assert.NoError(w.t, w.bundle.RuleOut("a physician", "a bleed", w.Now())) })
		}, care.RuledOut, []string{"remind 45", "page 60"}},
		{"discharged", "hour-1", func(w *ward) { w.at(20*minute, func() { w.chart.Ended = "the patient was discharged" }) }, care.Discharged, nil},
		{"comfort care, then death", "hour-1", func(w *ward) {
			w.at(20*minute, func() { w.subject.Care = triage.OnComfortCare })
			w.at(9*hour, func() { w.chart.Ended = "the patient died" })
		}, care.Discharged, []string{"remind 45", "silently overdue 60"}},
		{"reopened just as the workflow would end", "hour-1", func(w *ward) {
			w.treat(0)
			w.afterReview = func() error {
				if len(w.chart.Readings) == 1 {
					w.charted("systolic_bp=80")
					w.SignalWorkflow(flow.WakeSignal, nil)
				}
				return nil
			}
			w.at(2*hour, func() { w.did(2*hour, "fluids") })
		}, care.Late, []string{"remind 45", "page 60"}},
		{"each round of observations has its reminder and its page", "post-fall", func(w *ward) {
			w.at(5*minute, func() { w.did(5*minute, "injury_check", "medical_examination", "neuro_observations") })
			w.at(40*minute, func() { w.charted("40m gcs_total=15") })
			w.at(80*minute, func() { assert.NoError(w.t, w.bundle.RuleOut("a physician", "a normal scan", w.Now())) })
		}, care.RuledOut, []string{"remind 30", "page 35", "remind 65", "page 70"}},
		{"a review's answer is lost", "hour-1", func(w *ward) {
			reviews := 0
			w.afterReview = func() error {
				if reviews++; reviews%2 == 1 {
					return errors.New("the worker died")
				}
				return nil
			}
			w.at(2*hour, func() { w.treat(2 * hour) })
		}, care.Late, []string{"remind 45", "page 60"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			w := start(t, test.protocol)
			test.story(w)
			status, calls := w.run()
			assert.Equal(t, test.status, status)
			assert.Equal(t, test.calls, calls)
		})
	}
}

func TestStatusQueryAndALongHistory(t *testing.T) {
	w := start(t, "hour-1")
	var progress bundles.Status
	w.at(2*time.Hour, func() {
		answer, err := w.QueryWorkflow(flow.StatusQuery)
		require.NoError(t, err)
		require.NoError(t, answer.Get(&progress))
		w.SetContinueAsNewSuggested(true)
	})
	w.ExecuteWorkflow(bundles.Workflow, flow.BundleInput{BundleID: uuid.New()})
	assert.Equal(t, "4B", progress.Ward)
	assert.Equal(t, care.Open, progress.Status)
	assert.Equal(t, 3, progress.Overdue)
	assert.Zero(t, progress.Pending)
	assert.Zero(t, progress.Next)
	assert.True(t, workflow.IsContinueAsNewError(w.GetWorkflowError()))
}

func TestRecordedHistoriesReplay(t *testing.T) {
	flowtest.Replay(t, map[string]func(workflow.Context, flow.BundleInput) (care.Status, error){flow.BundleWorkflow: bundles.Workflow})
}
