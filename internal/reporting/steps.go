package reporting

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/recovery"
	"github.com/vigil-health/vigil/internal/reporting/reportingdb"
	"github.com/vigil-health/vigil/internal/reporting/state"
)

// StepGroup is the group of the cases that steps become.
const StepGroup = "report-steps"

var stepOf = map[state.Stage]events.Topic{
	state.Acquire:   ReadyToAcquire,
	state.Normalize: ResourceAcquired,
	state.Evaluate:  ResourceNormalized,
	state.Record:    ResourceEvaluated,
	state.Validate:  ReadyForValidation,
}

// Advance takes a job as far as it can go now. Its only errors are outages.
func (p *Pipeline) Advance(ctx context.Context, job flow.ReportJob) (flow.ReportProgress, error) {
	if job.Workflow == flow.QualityReportWorkflow {
		return p.advanceReport(ctx, job.ID)
	}
	for {
		work, err := p.Queries().GetWork(ctx, job.ID)
		if err != nil {
			return flow.ReportProgress{}, err
		}
		progress := flow.ReportProgress{State: string(work.Stage), Done: work.Stage == state.Done}
		if progress.Done {
			return progress, nil
		}
		progress.NextAt, err = p.takeStep(correlated(ctx, work.CorrelationID), work)
		if err != nil {
			return progress, err
		}
		if !progress.NextAt.IsZero() {
			return progress, nil
		}
	}
}

// takeStep gives a time if the work must wait until then, or until it is woken. With the zero time it can go on.
func (p *Pipeline) takeStep(ctx context.Context, work reportingdb.ReportWork) (time.Time, error) {
	step := Step{
		FacilityID:      work.FacilityID,
		WorkID:          work.ID,
		PatientID:       work.PatientID,
		QueryType:       work.Phase,
		ReportableEvent: ReportableEvent(work.Event),
	}
	if work.ReportID != nil {
		step.ReportTrackingID = *work.ReportID
	}
	switch work.Stage {
	case state.AwaitLag:
		if work.DueAt.After(postgres.Now()) {
			return work.DueAt, nil
		}
		return time.Time{}, p.endLag(ctx, work)
	case state.Acquire:
		row, err := p.Queries().NextQuery(ctx, work.ID)
		if postgres.IsNoRows(err) {
			return time.Time{}, p.finishAcquiring(ctx, work)
		}
		if err != nil {
			return time.Time{}, err
		}
		if row.ExecutionDate.After(postgres.Now()) {
			return row.ExecutionDate, nil
		}
		step.LogID = row.ID
	case state.Record:
		step.Resource = work.Evaluation
	default:
	}
	message := NewMessage(ctx, stepOf[work.Stage], Key{FacilityID: work.FacilityID}, step)
	parked, err := p.attempt(ctx, fmt.Sprint(work.ID, "/", work.Phase, "/", step.LogID), message)
	if err != nil {
		return time.Time{}, err
	}
	if parked {
		return postgres.Now().Add(time.Hour), nil
	}
	return time.Time{}, nil
}

func (p *Pipeline) finishAcquiring(ctx context.Context, work reportingdb.ReportWork) error {
	next := state.Normalize
	if work.Phase == state.Census {
		next = state.Done
	}
	return p.finishStage(ctx, work, func(t *txn, _ reportingdb.ReportEntry) error { return t.setStage(ctx, work, next) })
}

// attempt runs a step, unless it is with recovery. If it fails, it becomes a case.
func (p *Pipeline) attempt(ctx context.Context, subject string, message events.Message) (parked bool, outage error) {
	stuck := recovery.DeadLetter{Group: StepGroup, Message: message, Attempts: 1}
	// A case can be resolved with the step still to do, as when its retry was told to wait. The next failure is then a new case.
	for number := 0; ; number++ {
		stuck.Name = fmt.Sprint(message.Topic, "/", subject, "/", number)
		status, err := p.Cases.StatusOf(ctx, StepGroup, stuck.Name)
		if err != nil {
			return false, err
		}
		if status == "" { // no case has this name yet
			break
		}
		if status != recovery.Resolved {
			return true, nil
		}
	}
	stuck.Err = p.runStep(ctx, message)
	if stuck.Err == nil {
		return false, nil
	}
	down := p.Healthy(ctx)
	if down != nil || postgres.IsOutage(stuck.Err) || errors.Is(stuck.Err, problem.ErrOutage) {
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

// runStep checks the message afresh, since an operator may have edited it.
func (p *Pipeline) runStep(ctx context.Context, message events.Message) error {
	if message.Topic == ReportManifest {
		return p.writeManifest(ctx, keyOf(message))
	}
	step, err := decodeCorrelated[Step](message)
	if err != nil {
		return err
	}
	f, err := loadFacility(ctx, p.Queries().GetFacility, step.FacilityID)
	if err != nil {
		return err
	}
	work, err := p.Queries().GetWork(ctx, step.WorkID)
	if err != nil && !postgres.IsNoRows(err) {
		return err
	}
	if postgres.IsNoRows(err) || work.FacilityID != f.ID {
		return invalid("the facility has no work %s", step.WorkID)
	}
	alreadyTaken := stepOf[work.Stage] != message.Topic || work.Phase != step.QueryType
	if alreadyTaken {
		return nil
	}
	if message.Topic == ReadyToAcquire {
		return p.acquire(ctx, f, work, step.LogID)
	}
	return p.runPatientStep(ctx, f, work, step)
}

func (p *Pipeline) runPatientStep(ctx context.Context, f *storedFacility, work reportingdb.ReportWork, step Step) error {
	if planOf[step.ReportableEvent] == "" {
		return invalid("the message has no ReportableEvent")
	}
	report, err := p.Queries().GetReport(ctx, step.ReportTrackingID)
	if err != nil {
		return notFoundYet(err, step.ReportTrackingID)
	}
	if report.ID != *work.ReportID {
		return invalid("work %s is for another report", work.ID)
	}
	patient := patientWork{Pipeline: p, facility: f, report: report, work: work, step: step}
	switch work.Stage {
	case state.Normalize:
		return patient.normalize(ctx)
	case state.Evaluate:
		return patient.evaluate(ctx)
	case state.Record:
		return patient.record(ctx)
	case state.Validate:
		return patient.validate(ctx)
	default:
		return invalid("work %s has no step at stage %s", work.ID, work.Stage)
	}
}
