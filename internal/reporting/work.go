package reporting

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/tracing"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/recovery"
	"github.com/vigil-health/vigil/internal/reporting/facility"
	"github.com/vigil-health/vigil/internal/reporting/reportingdb"
	"github.com/vigil-health/vigil/internal/reporting/state"
)

// StepGroup is the group of the cases that steps become.
const StepGroup = "report-steps"

// StartAcquisition handles DataAcquisitionRequested: a piece of work for each report that it names.
func (p *Pipeline) StartAcquisition(ctx context.Context, message events.Message) error {
	asked, err := decode[Acquisition](message)
	if err = cmp.Or(err, requireCorrelation(message)); err != nil {
		return err
	} else if !facility.IsResourceID(asked.PatientID) || planOf[asked.ReportableEvent] == "" || len(asked.ScheduledReports) == 0 {
		return invalid("the request needs a PatientId, a ReportableEvent and ScheduledReports")
	}
	return p.transact(ctx, func(t *txn) error {
		s, err := siteOf(ctx, t.GetFacility, keyOf(message).FacilityID)
		for _, scheduled := range asked.ScheduledReports {
			if err == nil {
				err = t.startWork(ctx, s, asked, scheduled.ReportTrackingID)
			}
		}
		return err
	})
}

func (t *txn) startWork(ctx context.Context, s *site, asked Acquisition, reportID uuid.UUID) error {
	report, err := t.LockReport(ctx, reportID)
	if err != nil || report.Status != state.Open && report.Status != state.Acquiring {
		return notFoundYet(err, reportID)
	} else if report.FacilityID != s.ID {
		return invalid("report %s is another facility's", reportID)
	}
	work := reportingdb.InsertWorkParams{
		ID: derivedID(reportID.String(), asked.PatientID, tracing.CorrelationID(ctx)), FacilityID: s.ID, ReportID: &reportID, PatientID: asked.PatientID,
		CorrelationID: tracing.CorrelationID(ctx), Event: string(asked.ReportableEvent), Phase: state.Initial, Stage: state.Acquire, DueAt: t.shared.Now,
	}
	var source reportingdb.ReportEntry
	if report.Regenerates != nil {
		if source, err = t.GetEntry(ctx, reportingdb.GetEntryParams{ReportID: *report.Regenerates, PatientID: asked.PatientID}); err != nil && !postgres.IsNoRows(err) {
			return err
		}
	}
	// An excluded patient's data was never whole, so it is acquired afresh.
	stored := source.WorkID != nil && source.Status != state.Excluded
	if stored {
		work.Stage = state.Normalize
	}
	// Whoever was outside the population has only initial data, and needs the rest if they are now inside it.
	if stored && source.Status != state.NotReportable {
		work.Phase = state.Supplemental
	}
	t.wake(flow.ReportPatientWorkflow, work.ID)
	if added, err := t.InsertWork(ctx, work); err != nil || added == 0 {
		return err
	}
	entry := reportingdb.SaveEntryParams{ReportID: reportID, PatientID: asked.PatientID, Status: state.PendingEvaluation, WorkID: &work.ID, Findings: noFindings}
	if err := cmp.Or(t.enter(ctx, report, []string{asked.PatientID}), t.SaveEntry(ctx, entry)); err != nil {
		return err
	} else if stored {
		return t.CopyResources(ctx, reportingdb.CopyResourcesParams{WorkID: work.ID, FromWork: *source.WorkID})
	}
	return t.plan(ctx, work.ID, s.PlanFor(planOf[asked.ReportableEvent]).Initial)
}

// plan adds a row to the acquisition log for each query of the work's phase.
func (t *txn) plan(ctx context.Context, workID uuid.UUID, queries []facility.Query) error {
	rows := reportingdb.InsertQueriesParams{WorkID: workID, ExecutionDate: t.shared.Now}
	for _, query := range queries {
		encoded, _ := json.Marshal(query) // it has only strings
		rows.Queries = append(rows.Queries, string(encoded))
	}
	return t.InsertQueries(ctx, rows)
}

func (t *txn) moveOn(ctx context.Context, work reportingdb.ReportWork, stage state.Stage) error {
	return t.SaveWork(ctx, reportingdb.SaveWorkParams{ID: work.ID, Phase: work.Phase, Stage: stage, Evaluation: work.Evaluation})
}

// finishStage commits a step's effect, unless the work has moved on meanwhile.
// A patient's work gets their entry, and is cancelled if newer work has taken that over.
func (p *Pipeline) finishStage(ctx context.Context, work reportingdb.ReportWork, effect func(*txn, reportingdb.ReportEntry) error) error {
	return p.transact(ctx, func(t *txn) (err error) {
		var entry reportingdb.ReportEntry
		if work.ReportID != nil {
			if _, err = t.LockReport(ctx, *work.ReportID); err == nil {
				entry, err = t.GetEntry(ctx, reportingdb.GetEntryParams{ReportID: *work.ReportID, PatientID: work.PatientID})
			}
		}
		current, lockErr := t.LockWork(ctx, work.ID)
		switch err = cmp.Or(err, lockErr); {
		case err != nil, current.Stage != work.Stage, current.Phase != work.Phase:
			return err
		case work.ReportID != nil && (entry.WorkID == nil || *entry.WorkID != work.ID):
			return t.CancelWork(ctx, work.ID)
		default:
			return effect(t, entry)
		}
	})
}

var stepOf = map[state.Stage]events.Topic{
	state.Acquire: ReadyToAcquire, state.Normalize: ResourceAcquired, state.Evaluate: ResourceNormalized, state.Record: ResourceEvaluated, state.Validate: ReadyForValidation,
}

// Advance takes a job as far as it can go now. Its only errors are outages.
func (p *Pipeline) Advance(ctx context.Context, job flow.ReportJob) (flow.ReportProgress, error) {
	if job.Workflow == flow.QualityReportWorkflow {
		return p.advanceReport(ctx, job.ID)
	}
	for {
		work, err := p.Queries().GetWork(ctx, job.ID)
		progress := flow.ReportProgress{State: string(work.Stage), Done: work.Stage == state.Done}
		if err != nil || progress.Done {
			return progress, err
		}
		if progress.NextAt, err = p.takeStep(correlated(ctx, work.CorrelationID), work); err != nil || !progress.NextAt.IsZero() {
			return progress, err
		}
	}
}

// takeStep gives a time if the work must wait until then, or until it is woken.
func (p *Pipeline) takeStep(ctx context.Context, work reportingdb.ReportWork) (until time.Time, err error) {
	step := Step{
		FacilityID: work.FacilityID, WorkID: work.ID, ReportTrackingID: *cmp.Or(work.ReportID, &uuid.Nil), PatientID: work.PatientID,
		QueryType: work.Phase, ReportableEvent: ReportableEvent(work.Event),
	}
	switch work.Stage {
	case state.AwaitLag:
		if work.DueAt.After(postgres.Now()) {
			return work.DueAt, nil
		}
		return until, p.endLag(ctx, work)
	case state.Acquire:
		row, err := p.Queries().NextQuery(ctx, work.ID)
		if postgres.IsNoRows(err) {
			next := map[bool]state.Stage{true: state.Done, false: state.Normalize}[work.Phase == state.Census]
			return until, p.finishStage(ctx, work, func(t *txn, _ reportingdb.ReportEntry) error { return t.moveOn(ctx, work, next) })
		} else if step.LogID = row.ID; err != nil || row.ExecutionDate.After(postgres.Now()) {
			return row.ExecutionDate, err
		}
	case state.Record:
		step.Resource = work.Evaluation
	default:
	}
	message := NewMessage(ctx, stepOf[work.Stage], Key{FacilityID: work.FacilityID}, step)
	if parked, err := p.attempt(ctx, fmt.Sprint(work.ID, "/", work.Phase, "/", step.LogID), message); err != nil || !parked {
		return until, err
	}
	return postgres.Now().Add(time.Hour), nil
}

// attempt runs a step, unless it is with recovery. If it fails, it becomes a case.
func (p *Pipeline) attempt(ctx context.Context, subject string, message events.Message) (parked bool, outage error) {
	stuck := recovery.Stuck{Group: StepGroup, Message: message, Attempts: 1}
	// A case can be resolved with the step still to do, as when its retry was told to wait. The next failure is then a new case.
	for number := 0; ; number++ {
		stuck.Name = fmt.Sprint(message.Topic, "/", subject, "/", number)
		status, err := p.Cases.StatusOf(ctx, StepGroup, stuck.Name)
		if err != nil || status != "" && status != recovery.Resolved {
			return true, err
		} else if status == "" {
			break
		}
	}
	if stuck.Err = p.runStep(ctx, message); stuck.Err == nil {
		return false, nil
	}
	if down := p.Healthy(ctx); down != nil || postgres.IsOutage(stuck.Err) || errors.Is(stuck.Err, problem.ErrOutage) {
		return false, errors.Join(stuck.Err, down)
	}
	slog.Warn("a reporting step failed", "step", message.Topic, "subject", subject, "error", stuck.Err)
	return true, p.DB.InTx(ctx, func(tx *postgres.Tx) error { return p.Cases.Open(ctx, tx, stuck) })
}

// RetryStep runs the step of a case, and has its workflow go on.
func (p *Pipeline) RetryStep(ctx context.Context, message events.Message) error {
	if err := p.runStep(ctx, message); err != nil {
		return err
	}
	return p.transact(ctx, func(t *txn) error {
		t.wakes = append(t.wakes, jobOf(message))
		return nil
	})
}

func jobOf(message events.Message) flow.ReportJob {
	step, _ := decode[Step](message) // one that cannot be read names no job
	switch {
	case message.Topic == ReportManifest:
		return flow.ReportJob{Workflow: flow.QualityReportWorkflow, ID: keyOf(message).ReportScheduleID}
	case step.QueryType == state.Census:
		return flow.ReportJob{Workflow: flow.CensusWorkflow, ID: step.WorkID}
	default:
		return flow.ReportJob{Workflow: flow.ReportPatientWorkflow, ID: step.WorkID}
	}
}

// runStep checks the message afresh, since an operator may have corrected it.
func (p *Pipeline) runStep(ctx context.Context, message events.Message) error {
	if message.Topic == ReportManifest {
		return p.writeManifest(ctx, keyOf(message))
	}
	step, err := decode[Step](message)
	if err = cmp.Or(err, requireCorrelation(message)); err != nil {
		return err
	}
	s, err := siteOf(ctx, p.Queries().GetFacility, step.FacilityID)
	if err != nil {
		return err
	}
	work, err := p.Queries().GetWork(ctx, step.WorkID)
	switch {
	case postgres.IsNoRows(err), err == nil && work.FacilityID != s.ID:
		return invalid("the facility has no work %s", step.WorkID)
	case err != nil, stepOf[work.Stage] != message.Topic, work.Phase != step.QueryType:
		return err
	case message.Topic == ReadyToAcquire:
		return p.acquire(ctx, s, work, step.LogID)
	case planOf[step.ReportableEvent] == "":
		return invalid("the message has no ReportableEvent")
	}
	report, err := p.Queries().GetReport(ctx, step.ReportTrackingID)
	if err != nil {
		return notFoundYet(err, step.ReportTrackingID)
	} else if report.ID != *work.ReportID {
		return invalid("work %s is for another report", work.ID)
	}
	patient := patientWork{Pipeline: p, site: s, report: report, work: work, step: step}
	return map[events.Topic]func(context.Context) error{
		ResourceAcquired: patient.normalize, ResourceNormalized: patient.evaluate, ResourceEvaluated: patient.record, ReadyForValidation: patient.validate,
	}[message.Topic](ctx)
}
