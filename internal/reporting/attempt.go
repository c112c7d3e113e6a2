package reporting

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/recovery"
	"github.com/vigil-health/vigil/internal/reporting/reportingdb"
	"github.com/vigil-health/vigil/internal/reporting/state"
)

// StepGroup is the group of the cases that failed steps open.
const StepGroup = "report-steps"

// caseTopics name the case of each stage.
var caseTopics = map[state.Stage]events.Topic{
	state.Acquire:   ReadyToAcquire,
	state.Normalize: ResourceAcquired,
	state.Evaluate:  ResourceNormalized,
	state.Record:    ResourceEvaluated,
	state.Validate:  ReadyForValidation,
}

// Failure is that of a step, with its case, which says whether the step may be tried again.
type Failure struct{ recovery.Owned }

func (f Failure) Error() string {
	return fmt.Sprintf("%s (case %s, failed attempts: %d)", f.Cause, f.ID, f.Attempts)
}

// NotYet puts off a query until the facility's server may be asked. It is no failed attempt.
type NotYet struct{ Until time.Time }

func (n NotYet) Error() string {
	return "the facility's server may not be asked until " + utc(n.Until)
}

// Work is one patient's way through a report, or one census, as a step finds it.
type Work struct {
	*Pipeline
	facility *storedFacility
	// report is zero for a census that is no report's own.
	report    reportingdb.Report
	work      reportingdb.ReportWork
	resources []reportingdb.ReportResource
	// isOver is set by the step that leaves no more to take.
	isOver      bool
	failedQuery *queryRun
}

// Attempt takes a step once, unless the work is past it, and reports whether the work is then over.
// An error that is neither a Failure nor a NotYet is an outage.
func (p *Pipeline) Attempt(ctx context.Context, id uuid.UUID, phase state.Phase, stage state.Stage, step func(*Work, context.Context) error) (bool, error) {
	row, err := p.Queries().LoadWork(ctx, id)
	if err != nil {
		return false, err
	}
	w := &Work{Pipeline: p, work: row.ReportWork, facility: &storedFacility{row.Facility.Settings, row.Facility}}
	if w.work.Stage == state.Done {
		return true, p.closeCase(ctx, id)
	}
	if w.work.Stage != stage || w.work.Phase != phase {
		return false, nil
	}
	if err := w.load(ctx); err != nil {
		return false, err
	}
	ctx = correlated(ctx, w.work.CorrelationID)
	err = p.underCase(ctx, id, row.HasCase, func() error { return step(w, ctx) }, w.failed)
	_, hasFailed := errors.AsType[Failure](err)
	if hasFailed && w.work.ReportID != nil {
		// The report gives this patient's turn to another. If it cannot be told, the next attempt tells it.
		report := flow.ReportJob{Workflow: flow.QualityReportWorkflow, ID: w.report.ID}
		if outage := p.Wake(ctx, report, flow.StepFailed); outage != nil {
			return w.isOver, outage
		}
	}
	return w.isOver, err
}

func (w *Work) load(ctx context.Context) (err error) {
	if w.work.ReportID != nil {
		w.report, err = w.Queries().GetReport(ctx, *w.work.ReportID)
	}
	if err == nil && w.work.Stage != state.Validate { // which reads the patient's file
		w.resources, err = w.Queries().ResourcesOf(ctx, w.work.ID)
	}
	return err
}

// caseRecord gives the record of a failed step's case.
type caseRecord func(ctx context.Context, t *txn, cause error) (events.Message, error)

// underCase keeps the job's case true to how a step went.
func (p *Pipeline) underCase(ctx context.Context, job uuid.UUID, mayHaveCase bool, step func() error, failed caseRecord) (err error) {
	var owned recovery.Owned
	if mayHaveCase {
		owned, err = recovery.CaseOwnedBy(ctx, p.DB, job)
	}
	if err != nil {
		return err
	}
	if owned.Halted {
		return Failure{owned}
	}
	cause := step()
	if cause == nil && owned.ID == uuid.Nil {
		return nil
	}
	if cause == nil {
		return p.closeCase(ctx, job)
	}
	if errors.As(cause, new(NotYet)) || postgres.IsOutage(cause) || errors.Is(cause, problem.ErrOutage) {
		return cause
	}
	if down := p.Healthy(ctx); down != nil {
		return errors.Join(cause, down)
	}
	err = p.transact(ctx, func(t *txn) error {
		record, err := failed(ctx, t, cause)
		if err != nil {
			return err
		}
		slog.Warn("a reporting step failed", "step", record.Topic, "job", job, "error", cause)
		owned, err = p.Cases.Failed(ctx, t.tx, job, recovery.DeadLetter{Group: StepGroup, Message: record, Err: cause})
		return err
	})
	if err != nil {
		return err
	}
	return Failure{owned}
}

func (p *Pipeline) closeCase(ctx context.Context, job uuid.UUID) error {
	return p.DB.InTx(ctx, func(tx *postgres.Tx) error { return p.Cases.Succeeded(ctx, tx, job) })
}

func (w *Work) failed(ctx context.Context, t *txn, cause error) (events.Message, error) {
	if w.failedQuery != nil {
		if err := w.failedQuery.fail(ctx, t, cause); err != nil {
			return events.Message{}, err
		}
	}
	record := Step{
		FacilityID:       w.work.FacilityID,
		WorkID:           w.work.ID,
		ReportTrackingID: w.report.ID,
		PatientID:        w.work.PatientID,
		QueryType:        w.work.Phase,
		ReportableEvent:  ReportableEvent(w.work.Event),
	}
	if w.work.Stage == state.Record {
		record.Resource = w.work.Evaluation
	}
	unsettled, err := t.UnsettledQueries(ctx, w.work.ID)
	if len(unsettled) > 0 {
		record.LogID = unsettled[0].ID
	}
	return NewMessage(ctx, caseTopics[w.work.Stage], Key{FacilityID: w.work.FacilityID}, record), err
}
