package reporting

import (
	"context"
	"slices"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/platform/tracing"
	"github.com/vigil-health/vigil/internal/reporting/facility"
	"github.com/vigil-health/vigil/internal/reporting/reportingdb"
	"github.com/vigil-health/vigil/internal/reporting/state"
)

// StartLag handles PatientEvent.
func (p *Pipeline) StartLag(ctx context.Context, message events.Message) error {
	movement, err := decode[Movement](message)
	if err != nil {
		return err
	}
	if movement.EventType == facility.Admit {
		return nil
	}
	if movement.EventType != facility.Discharge || !facility.IsResourceID(movement.PatientID) {
		return invalid("the event needs a PatientId, and the EventType Admit or Discharge")
	}
	return p.transact(ctx, func(t *txn) error {
		f, err := loadFacility(ctx, t.GetFacility, keyOf(message).FacilityID)
		if err != nil {
			return err
		}
		id := derivedID(f.ID, "lag", movement.PatientID, tracing.CorrelationID(ctx))
		t.wake(flow.DischargeLagWorkflow, id, flow.JobRequested)
		_, err = t.InsertWork(ctx, reportingdb.InsertWorkParams{
			ID: id, FacilityID: f.ID, PatientID: movement.PatientID, CorrelationID: tracing.CorrelationID(ctx),
			Phase: state.Census, Stage: state.AwaitLag, DueAt: t.tx.Now.Add(f.DischargeLag.Value()),
		})
		return err
	})
}

// EndLag asks for a discharged patient's data, for each report that has them and has no manifest yet.
func (p *Pipeline) EndLag(ctx context.Context, id uuid.UUID) error {
	work, err := p.Queries().GetWork(ctx, id)
	if err != nil {
		return err
	}
	ctx = correlated(ctx, work.CorrelationID)
	return p.transact(ctx, func(t *txn) error {
		reports, err := t.LockScheduledReports(ctx, work.FacilityID)
		if err != nil {
			return err
		}
		current, err := t.LockWork(ctx, id)
		if err != nil || current.Stage != state.AwaitLag {
			return err
		}
		for _, report := range reports {
			if err := t.addCensusEntries(ctx, report); err != nil {
				return err
			}
		}
		entered, err := t.ReportsWithPatient(ctx, reportingdb.ReportsWithPatientParams{FacilityID: work.FacilityID, PatientID: work.PatientID})
		if err != nil {
			return err
		}
		reports = slices.DeleteFunc(reports, func(report reportingdb.Report) bool { return !slices.Contains(entered, report.ID) })
		t.requestAcquisition(ctx, work.PatientID, facility.OnDischarge, reports...)
		t.setStage(ctx, work, state.Done)
		return t.SettleCensusStay(ctx, reportingdb.SettleCensusStayParams{
			FacilityID: work.FacilityID, PatientID: work.PatientID, CorrelationID: work.CorrelationID,
		})
	})
}
