// Package erasure is the workflow that deletes every copy of an erased patient.
package erasure

import (
	"time"

	"github.com/google/uuid"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/vigil-health/vigil/internal/flow"
)

// step is one activity, with the words that the history shows for it.
type step struct{ activity, summary string }

var (
	messages  = step{"EraseMessages", "Delete raw messages and held results"}
	queues    = step{"EraseFromQueues", "Delete dead letters, unsent events and stored answers"}
	search    = step{"EraseFromSearch", "Delete from search"}
	summaries = step{"EraseSummaries", "Delete discharge summaries from their bucket"}
	reports   = step{"EraseFromReports", "Delete from quality reports and their buckets"}
	staged    = step{"EraseFromStagedFiles", "Delete from the lake's staged files"}
)

// firstPass has search after the readings, so that a rebuild of the indices cannot copy them back.
var firstPass = []step{
	{"EndWorkflows", "End the workflows about the patient"},
	{"EraseReadings", "Delete readings and scores"},
	search,
	summaries,
	messages,
	queues,
	reports,
	staged,
}

// secondPass takes whatever was written by work that had read the patient before the request.
var secondPass = []step{
	{"EndWorkflows", "End any workflow that has started since"},
	{"EraseFromScoreLists", "Delete from the lists of changed scores"},
	queues,
	search,
	summaries,
	reports,
	staged,
	{"EraseFromAuditTrail", "Delete free text from the audit trail"},
	{"Finish", "Forget the name and the numbers, and audit the end"},
}

// Workflow follows the transaction that deleted the patient's record and stays. Each step is safe to repeat, so a new run simply starts over.
func Workflow(ctx workflow.Context, id uuid.UUID) error {
	e := &erasure{id: id}
	if err := workflow.SetQueryHandler(ctx, flow.StatusQuery, func() (string, error) { return e.now, nil }); err != nil {
		return err
	}
	if err := e.takeAll(ctx, firstPass); err != nil {
		return err
	}
	var times flow.ErasureTimes
	if err := e.take(ctx, step{"ReadTimes", "Read when the patient was first known"}).Get(ctx, &times); err != nil {
		return err
	}
	if err := e.eraseFromTables(ctx, times.KnownSince.UTC()); err != nil {
		return err
	}
	if left := times.RecheckAt.Sub(workflow.Now(ctx)); left > 0 {
		e.show(ctx, "Wait for work that was under way to end")
		if err := workflow.NewTimerWithOptions(ctx, left, workflow.TimerOptions{Summary: e.now}).Get(ctx, nil); err != nil {
			return err
		}
	}
	if err := e.takeAll(ctx, secondPass); err != nil {
		return err
	}
	e.show(ctx, "Erased")
	return nil
}

type erasure struct {
	id  uuid.UUID
	now string
}

func (e *erasure) takeAll(ctx workflow.Context, steps []step) error {
	for _, next := range steps {
		if err := e.take(ctx, next).Get(ctx, nil); err != nil {
			return err
		}
	}
	return nil
}

func (e *erasure) eraseFromTables(ctx workflow.Context, since time.Time) error {
	first := time.Date(since.Year(), since.Month(), 1, 0, 0, 0, 0, time.UTC)
	for month := first; !month.After(workflow.Now(ctx)); month = month.AddDate(0, 1, 0) {
		tables := step{"EraseFromTables", "Delete from the lake's tables of " + month.Format("January 2006")}
		if err := e.take(ctx, tables, month).Get(ctx, nil); err != nil {
			return err
		}
	}
	return nil
}

// take never gives up on a step: an erasure that is half done must not look finished.
func (e *erasure) take(ctx workflow.Context, next step, more ...any) workflow.Future {
	e.show(ctx, next.summary)
	options := workflow.ActivityOptions{
		Summary: next.summary, StartToCloseTimeout: 24 * time.Hour, HeartbeatTimeout: 30 * time.Second,
		RetryPolicy: &temporal.RetryPolicy{MaximumInterval: 5 * time.Minute},
	}
	return workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, options), next.activity, append([]any{e.id}, more...)...)
}

func (e *erasure) show(ctx workflow.Context, now string) {
	e.now = now
	workflow.SetCurrentDetails(ctx, "**Now:** "+now)
}
