package reporting

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	activity "github.com/vigil-health/vigil/activities/reporting"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/reporting/state"
)

const (
	// kafkaPatience is how long a report first waits for a message before it sends that again.
	kafkaPatience = 2 * time.Minute
	idleInterval  = time.Hour
	// strayInterval is for patients whom an earlier run started, and whose end this run is not told of.
	strayInterval = 5 * time.Second
)

type report struct {
	*process
	activity.Standing
	// children are running. ended is set when one no longer is, and failed if that one did not finish.
	children      []uuid.UUID
	ended, failed bool
	patience      time.Duration
	timer         *timer
}

// timer outlasts news that leaves its label true, so that the history says each wait once.
type timer struct {
	label  string
	fired  workflow.Future
	cancel workflow.CancelFunc
}

// Report sees a report from the start of its period to its submission. Patients run whenever they are requested, in any part of it.
func Report(ctx workflow.Context, job flow.ReportJob) error {
	p, err := begin(ctx, job)
	if err != nil {
		return err
	}
	r := &report{process: p, patience: kafkaPatience}

	isPeriodOver := func() bool { return r.Status != state.Requested && !workflow.Now(ctx).Before(r.PeriodEnd) }
	if err := r.runPatientsUntil(ctx, isPeriodOver); err != nil {
		return err
	}
	if r.Status == state.Open {
		if err := slow(activities.ClosePeriod, job.ID, "Close the period, and request its patients").run(ctx, nil); err != nil {
			return err
		}
	}
	for {
		if err := r.runPatientsUntil(ctx, func() bool { return r.Settled || r.Status.Final() }); err != nil {
			return err
		}
		if r.Status.Final() {
			flow.Note(ctx, "The report is %s. Patients whom an operator excluded: %d", r.Status, r.Excluded)
			return r.finish(ctx, string(r.Status))
		}
		// It builds nothing if a patient has been requested meanwhile, who then runs first.
		err := r.take(ctx, slow(activities.BuildManifest, job.ID, "Build the manifest, and have it submitted"), nil)
		if err != nil && !errors.Is(err, errDiscarded) {
			return err
		}
	}
}

func (r *report) runPatientsUntil(ctx workflow.Context, reached func() bool) error {
	defer r.stopTimer()
	for {
		r.signals.Take(ctx)
		r.ended = false
		r.failed = false
		r.decided = false
		begun := slices.Clone(r.children)
		var standing activity.Standing
		if err := quick(activities.CheckReport, r.job.ID, "Check what the report waits for").run(ctx, &standing); err != nil {
			return err
		}
		r.Standing = standing
		label := string(r.Status)
		if r.Stuck {
			label = waiting
		}
		r.show(ctx, label, r.WaitingFor...)
		if reached() {
			return nil
		}

		// A long history gives way to a new run, once the patients in turn have ended.
		isLong := workflow.GetInfo(ctx).GetContinueAsNewSuggested()
		if isLong && r.runningInTurn() == 0 && !flow.Signalled(ctx) {
			return workflow.NewContinueAsNewError(ctx, string(r.job.Workflow), r.job)
		}
		for _, id := range r.Working {
			if !isLong && !slices.Contains(begun, id) {
				r.startPatient(ctx, id)
			}
		}
		if err := r.awaitChange(ctx); err != nil {
			return err
		}
	}
}

// runningInTurn leaves out the children who have given up their turn.
func (r *report) runningInTurn() int {
	return len(slices.DeleteFunc(slices.Clone(r.Working), func(id uuid.UUID) bool { return !slices.Contains(r.children, id) }))
}

// startPatient makes a child that outlives this run, since it may wait days for an operator. One that ends unfinished is started again.
func (r *report) startPatient(ctx workflow.Context, id uuid.UUID) {
	job := flow.ReportJob{Workflow: flow.ReportPatientWorkflow, ID: id}
	options := workflow.ChildWorkflowOptions{
		WorkflowID:            job.WorkflowID(),
		StaticSummary:         job.Process().Summary,
		ParentClosePolicy:     enums.PARENT_CLOSE_POLICY_ABANDON,
		WorkflowIDReusePolicy: enums.WORKFLOW_ID_REUSE_POLICY_ALLOW_DUPLICATE,
	}
	if workflow.GetTypedSearchAttributes(ctx).ContainsKey(flow.StateKey) {
		options.TypedSearchAttributes = temporal.NewSearchAttributes(flow.StateKey.ValueSet(working))
	}
	ctx, _ = workflow.NewDisconnectedContext(workflow.WithChildOptions(ctx, options))
	child := workflow.ExecuteChildWorkflow(ctx, string(job.Workflow), job)
	r.children = append(r.children, id)
	workflow.Go(ctx, func(ctx workflow.Context) {
		err := child.Get(ctx, nil)
		if temporal.IsWorkflowExecutionAlreadyStartedError(err) {
			stray := workflow.TimerOptions{Summary: "Waiting for a patient whom an earlier run started"}
			_ = workflow.NewTimerWithOptions(ctx, strayInterval, stray).Get(ctx, nil) // nothing cancels ctx
		}
		r.children = slices.DeleteFunc(r.children, func(running uuid.UUID) bool { return running == id })
		r.ended = true
		r.failed = r.failed || err != nil
	})
}

// hasRoom waits for half of the patients in turn to end, since starting several together costs Temporal far less.
func (r *report) hasRoom() bool {
	return r.ended && (r.failed || r.Stuck || r.runningInTurn() <= len(r.Working)/2)
}

// awaitChange returns when there is room for more patients, a signal has come, or something has fallen due.
func (r *report) awaitChange(ctx workflow.Context) error {
	changed := func() bool { return r.hasRoom() || r.decided || flow.Signalled(ctx) }
	wait := idleInterval
	label := flow.Line("Waiting for %s", cmp.Or(r.CasesInBrief, r.WaitingFor[0]))
	switch {
	case r.Status == state.Open:
		wait = max(r.PeriodEnd.Sub(workflow.Now(ctx)), time.Second)
		label = "The period ends at " + flow.Clock(ctx, r.PeriodEnd)
	case changed():
		return nil
	case len(r.Working) > 0:
		r.stopTimer()
		return workflow.Await(ctx, changed)
	case r.InTransit:
		wait = r.patience
	}
	r.setTimer(ctx, wait, label)
	err := workflow.Await(ctx, func() bool { return changed() || r.timer.fired.IsReady() })
	if err != nil || changed() {
		return err
	}
	if err := r.timer.fired.Get(ctx, nil); err != nil {
		return err
	}
	r.stopTimer()
	if !r.InTransit {
		return nil
	}
	r.patience = min(2*r.patience, idleInterval)
	return slow(activities.SendAgain, r.job.ID, "Send again what Kafka may have lost").run(ctx, nil)
}

func (r *report) setTimer(ctx workflow.Context, wait time.Duration, label string) {
	if r.timer != nil && r.timer.label == label {
		return
	}
	r.stopTimer()
	r.progress.NextAt = workflow.Now(ctx).Add(wait)
	ctx, cancel := workflow.WithCancel(ctx)
	r.timer = &timer{label: label, fired: workflow.NewTimerWithOptions(ctx, wait, workflow.TimerOptions{Summary: label}), cancel: cancel}
}

func (r *report) stopTimer() {
	if r.timer != nil {
		r.timer.cancel()
	}
	r.timer = nil
	r.progress.NextAt = time.Time{}
}
