package reporting

import (
	"cmp"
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
	return "the facility's server may not be asked until " + n.Until.UTC().Format(time.RFC3339)
}

// Work is one patient's way through a report, or one census.
type Work struct {
	*Pipeline
	facility *storedFacility
	report   reportingdb.Report
	work     reportingdb.ReportWork
	owned    recovery.Owned
}

// Attempt takes a step once, unless the work is past it, and reports whether the work is then over.
// An error that is neither a Failure nor a NotYet is an outage.
func (p *Pipeline) Attempt(ctx context.Context, id uuid.UUID, phase state.Phase, stage state.Stage, step func(Work, context.Context) error) (bool, error) {
	load := p.loadPatient
	if phase == state.Census {
		load = p.loadCensus
	}
	w, err := load(ctx, id)
	if err != nil {
		return false, err
	}
	if w.work.Stage == state.Done {
		return true, p.closeCase(ctx, id)
	}
	if w.work.Stage != stage || w.work.Phase != phase {
		return false, nil
	}
	ctx = correlated(ctx, w.work.CorrelationID)
	err = p.underCase(ctx, id, w.owned, func() error { return step(w, ctx) }, w.failed)
	if err != nil || stage != state.Evaluate {
		return stage == state.Validate, err
	}
	work, err := p.Queries().GetWork(ctx, id) // the patient may be outside the population
	return work.Stage == state.Done, err
}

// loadPatient takes one round trip, since it runs for every step of every patient.
func (p *Pipeline) loadPatient(ctx context.Context, id uuid.UUID) (Work, error) {
	row, err := p.Queries().LoadPatientWork(ctx, id)
	w := Work{Pipeline: p, work: row.ReportWork, report: row.Report, facility: &storedFacility{SettingsOf(row.Facility), row.Facility}}
	if row.HasCase {
		w.owned, err = recovery.CaseOwnedBy(ctx, p.DB, id)
	}
	return w, err
}

func (p *Pipeline) loadCensus(ctx context.Context, id uuid.UUID) (w Work, err error) {
	w.Pipeline = p
	w.work, err = p.Queries().GetWork(ctx, id)
	if err != nil {
		return w, err
	}
	w.facility, err = loadFacility(ctx, p.Queries().GetFacility, w.work.FacilityID)
	if err != nil {
		return w, err
	}
	w.owned, err = recovery.CaseOwnedBy(ctx, p.DB, id)
	return w, err
}

// underCase keeps the job's case true to how a step went. On a failure, failed gives the case's record.
func (p *Pipeline) underCase(
	ctx context.Context, job uuid.UUID, owned recovery.Owned, step func() error, failed func(context.Context, *txn, error) (events.Message, error),
) error {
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
	err := p.transact(ctx, func(t *txn) error {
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

// failed also lets the report give this patient's turn to another.
func (w Work) failed(ctx context.Context, t *txn, _ error) (events.Message, error) {
	record := Step{
		FacilityID:       w.work.FacilityID,
		WorkID:           w.work.ID,
		ReportTrackingID: cmp.Or(w.report.ID, reportOfCensus(w.work)),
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
	if record.ReportTrackingID != uuid.Nil {
		t.wake(flow.QualityReportWorkflow, record.ReportTrackingID, flow.StepFailed)
	}
	return NewMessage(ctx, caseTopics[w.work.Stage], Key{FacilityID: w.work.FacilityID}, record), err
}
