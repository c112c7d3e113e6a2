package reporting

import (
	"context"

	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/platform/postgres"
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
func (p *Pipeline) EndLag(ctx context.Context, work reportingdb.ReportWork) error {
	ctx = correlated(ctx, work.CorrelationID)
	return p.transact(ctx, func(t *txn) error {
		reports, err := t.LockScheduledReports(ctx, work.FacilityID)
		if err != nil {
			return err
		}
		current, err := t.LockWork(ctx, work.ID)
		if err != nil {
			return err
		}
		if current.Stage != state.AwaitLag {
			return nil
		}
		reports, err = t.reportsWithPatient(ctx, reports, work.PatientID)
		if err != nil {
			return err
		}
		t.requestAcquisition(ctx, work.PatientID, facility.OnDischarge, reports...)
		t.setStage(ctx, work, state.Done)
		return t.SettleCensusStay(ctx, reportingdb.SettleCensusStayParams{
			FacilityID: work.FacilityID, PatientID: work.PatientID, CorrelationID: work.CorrelationID,
		})
	})
}

// reportsWithPatient brings each report up to date with the census, and gives those that then have the patient.
func (t *txn) reportsWithPatient(ctx context.Context, reports []reportingdb.Report, patientID string) ([]reportingdb.Report, error) {
	var found []reportingdb.Report
	for _, report := range reports {
		if err := t.addCensusEntries(ctx, report); err != nil {
			return nil, err
		}
		_, err := t.GetEntry(ctx, reportingdb.GetEntryParams{ReportID: report.ID, PatientID: patientID})
		if postgres.IsNoRows(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		found = append(found, report)
	}
	return found, nil
}
