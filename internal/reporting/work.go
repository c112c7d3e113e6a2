package reporting

import (
	"context"
	"slices"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/tracing"
	"github.com/vigil-health/vigil/internal/reporting/facility"
	"github.com/vigil-health/vigil/internal/reporting/reportingdb"
	"github.com/vigil-health/vigil/internal/reporting/state"
)

// StartAcquisition handles DataAcquisitionRequested: a piece of work for each report that it names.
func (p *Pipeline) StartAcquisition(ctx context.Context, message events.Message) error {
	asked, err := decodeCorrelated[Acquisition](message)
	if err != nil {
		return err
	}
	if !facility.IsResourceID(asked.PatientID) || planOf[asked.ReportableEvent] == "" || len(asked.ScheduledReports) == 0 {
		return invalid("the request needs a PatientId, a ReportableEvent and ScheduledReports")
	}
	return p.transact(ctx, func(t *txn) error {
		f, err := loadFacility(ctx, t.GetFacility, keyOf(message).FacilityID)
		if err != nil {
			return err
		}
		for _, scheduled := range asked.ScheduledReports {
			if err := t.startWork(ctx, f, asked, scheduled.ReportTrackingID); err != nil {
				return err
			}
		}
		return nil
	})
}

func (t *txn) startWork(ctx context.Context, f *storedFacility, asked Acquisition, reportID uuid.UUID) error {
	report, err := reportOf(ctx, t.LockReport, Key{FacilityID: f.ID, ReportScheduleID: reportID})
	if err != nil {
		return err
	}
	if report.Status != state.Open && report.Status != state.Acquiring {
		return nil
	}
	earlier, err := t.ReusableEntry(ctx, reportingdb.ReusableEntryParams{ID: reportID, PatientID: asked.PatientID})
	if err != nil && !postgres.IsNoRows(err) {
		return err
	}
	reusable := err == nil

	correlationID := tracing.CorrelationID(ctx)
	work := reportingdb.InsertWorkParams{
		ID:            derivedID(reportID.String(), asked.PatientID, correlationID),
		FacilityID:    f.ID,
		ReportID:      &reportID,
		PatientID:     asked.PatientID,
		CorrelationID: correlationID,
		Event:         string(asked.ReportableEvent),
		Phase:         state.Initial,
		Stage:         state.Acquire,
		DueAt:         t.tx.Now,
	}
	if reusable {
		work.Stage = state.Normalize
		// Whoever was outside the population has only initial data, and needs the rest if they are now inside it.
		if earlier.Status != state.NotReportable {
			work.Phase = state.Supplemental
		}
	}
	added, err := t.InsertWork(ctx, work)
	if err != nil {
		return err
	}
	// The report looks again as each patient ends, so it needs telling only of one whose turn it is now.
	inTurn, err := t.WorkInTurn(ctx, reportingdb.WorkInTurnParams{ReportID: reportID, RowLimit: patientsAtOnce})
	if err != nil {
		return err
	}
	if slices.Contains(inTurn, work.ID) {
		t.wake(flow.QualityReportWorkflow, reportID, flow.PatientRequested)
	}
	if added == 0 { // the message is a repeat
		return nil
	}

	t.addEntries(ctx, report, asked.PatientID)
	t.resetEntry(ctx, reportID, asked.PatientID, &work.ID)
	if reusable {
		return t.CopyResources(ctx, reportingdb.CopyResourcesParams{WorkID: work.ID, FromWork: *earlier.WorkID})
	}
	t.planQueries(ctx, work.ID, f.PlanFor(planOf[asked.ReportableEvent]).Initial...)
	return nil
}

// finishStage commits the effect of a patient's step on their entry, unless the work has moved on meanwhile.
// The work is cancelled if newer work has taken the entry over.
func (w *Work) finishStage(ctx context.Context, effect func(*txn, reportingdb.ReportEntry) error) error {
	return w.transact(ctx, func(t *txn) error {
		t.holdReport(ctx, w.report.ID)
		current, err := t.LockWorkWithEntry(ctx, w.work.ID)
		if err != nil || current.Stage != w.work.Stage || current.Phase != w.work.Phase {
			return err
		}
		if owner := current.ReportEntry.WorkID; owner == nil || *owner != w.work.ID {
			return t.CancelWork(ctx, w.work.ID)
		}
		return effect(t, current.ReportEntry)
	})
}
