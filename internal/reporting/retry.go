package reporting

import (
	"context"
	"slices"

	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/recovery"
	"github.com/vigil-health/vigil/internal/reporting/reportingdb"
	"github.com/vigil-health/vigil/internal/reporting/state"
)

// HandBack is given the record of a step's case that an operator has retried, and perhaps edited. The step's own workflow makes the retry.
func (p *Pipeline) HandBack(ctx context.Context, record events.Message) error {
	return p.transact(ctx, func(t *txn) error {
		isWanted, err := t.applyRecord(ctx, record)
		if err != nil || !isWanted {
			return err
		}
		job := jobOf(record)
		t.wake(job.Workflow, job.ID, flow.CaseRetried)
		return recovery.HandBack(ctx, t.tx, job.ID)
	})
}

func jobOf(record events.Message) flow.ReportJob {
	step, _ := decode[Step](record) // one that cannot be read names no job
	switch {
	case record.Topic == ReportManifest:
		return flow.ReportJob{Workflow: flow.QualityReportWorkflow, ID: keyOf(record).ReportScheduleID}
	case step.QueryType == state.Census:
		return flow.ReportJob{Workflow: flow.CensusWorkflow, ID: step.WorkID}
	default:
		return flow.ReportJob{Workflow: flow.ReportPatientWorkflow, ID: step.WorkID}
	}
}

// applyRecord checks a record afresh, stores what an edit asks for, and reports whether the step is still to be taken.
func (t *txn) applyRecord(ctx context.Context, record events.Message) (bool, error) {
	if record.Topic == ReportManifest {
		report, err := reportOf(ctx, t.GetReport, keyOf(record))
		return report.Status == state.Acquiring, err
	}
	step, err := decodeCorrelated[Step](record)
	if err != nil {
		return false, err
	}
	f, err := loadFacility(ctx, t.GetFacility, step.FacilityID)
	if err != nil {
		return false, err
	}
	work, err := t.LockWork(ctx, step.WorkID)
	if err != nil && !postgres.IsNoRows(err) {
		return false, err
	}
	if work.FacilityID != f.ID {
		return false, invalid("the facility has no work %s", step.WorkID)
	}
	if caseTopics[work.Stage] != record.Topic || work.Phase != step.QueryType {
		return false, nil
	}
	if work.Stage == state.Acquire {
		unsettled, err := t.UnsettledQueries(ctx, work.ID)
		isNamed := slices.ContainsFunc(unsettled, func(row reportingdb.AcquisitionLog) bool { return row.ID == step.LogID })
		if len(unsettled) > 0 && !isNamed {
			return false, invalid("LogId is missing, or is no unfinished query of work %s", work.ID)
		}
		return true, err
	}
	return true, t.applyPatientRecord(ctx, work, step)
}

func (t *txn) applyPatientRecord(ctx context.Context, work reportingdb.ReportWork, step Step) error {
	if planOf[step.ReportableEvent] == "" {
		return invalid("the message has no ReportableEvent")
	}
	if _, err := t.GetReport(ctx, step.ReportTrackingID); err != nil {
		return notFoundYet(err, step.ReportTrackingID)
	}
	if step.ReportTrackingID != *work.ReportID {
		return invalid("work %s is for another report", work.ID)
	}
	if work.Stage == state.Record {
		if _, err := decodeResult(step.Resource); err != nil {
			return err
		}
		work.Evaluation = step.Resource
		t.setStage(ctx, work, state.Record)
		return nil
	}
	leftOut := reportingdb.LeaveOutParams{WorkID: work.ID}
	for _, kind := range step.LeaveOut {
		leftOut.Types = append(leftOut.Types, string(kind))
	}
	return t.LeaveOut(ctx, leftOut)
}
