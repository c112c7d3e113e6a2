package reporting

import (
	"context"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/reporting/facility"
	"github.com/vigil-health/vigil/internal/reporting/reportingdb"
	"github.com/vigil-health/vigil/internal/reporting/state"
)

// addCensusEntries does not wait for the next lists, which would miss whoever came and went as the report opened.
func (t *txn) addCensusEntries(ctx context.Context, report reportingdb.Report) error {
	if !report.ByCensus || report.Status == state.Acquiring {
		return nil
	}
	patients, err := censusPatients(ctx, t.Queries, report)
	t.addEntries(ctx, report, patients...)
	return err
}

// requestAcquisition also sets the entries back, so that no manifest is written while the message is on its way.
func (t *txn) requestAcquisition(ctx context.Context, patientID string, trigger facility.Trigger, reports ...reportingdb.Report) {
	acquisition := Acquisition{PatientID: patientID, QueryType: state.Initial, ReportableEvent: eventOf[trigger]}
	for _, report := range reports {
		acquisition.ScheduledReports = append(acquisition.ScheduledReports, Scheduled{
			ReportTrackingID: report.ID,
			ReportTypes:      report.Measures,
			Frequency:        report.Frequency,
			StartDate:        report.StartsAt,
			EndDate:          report.EndsAt,
		})
		t.resetEntry(ctx, report.ID, patientID, nil)
	}
	if len(reports) > 0 {
		t.tx.Send(NewMessage(ctx, DataAcquisitionRequested, Key{FacilityID: reports[0].FacilityID}, acquisition))
	}
}

// ClosePeriod asks for everyone whom a discharge has not, or will not.
func (p *Pipeline) ClosePeriod(ctx context.Context, id uuid.UUID) error {
	ctx = correlated(ctx, id.String())
	return p.transact(ctx, func(t *txn) error {
		report, err := t.LockReport(ctx, id)
		if err != nil || report.Status != state.Open {
			return err
		}
		if err := t.checkCoverage(ctx, report); err != nil {
			return err
		}
		if err := t.addCensusEntries(ctx, report); err != nil {
			return err
		}
		patients, err := t.PatientsToAcquire(ctx, id)
		if err != nil {
			return err
		}
		for _, patient := range patients {
			t.requestAcquisition(ctx, patient, report.Frequency, report)
		}
		t.setStatus(ctx, report, state.Acquiring)
		return nil
	})
}

// wakeIfSettled spares the report a signal for each patient. Its caller holds the report's lock.
func (t *txn) wakeIfSettled(ctx context.Context, id uuid.UUID) error {
	unsettled, err := t.IsUnsettled(ctx, id)
	if err != nil {
		return err
	}
	if !unsettled {
		t.wake(flow.QualityReportWorkflow, id, flow.PatientsSettled)
	}
	return nil
}

// SendAgain makes up for the messages that a report waits for, in case Kafka has lost them. None has an effect twice.
func (p *Pipeline) SendAgain(ctx context.Context, id uuid.UUID) error {
	ctx = correlated(ctx, uuid.NewString()) // or a request could pass for a repeat of one that is done
	return p.transact(ctx, func(t *txn) error {
		report, err := t.LockReport(ctx, id)
		if err != nil {
			return err
		}
		isUnsent, err := t.IsInOutbox(ctx, id.String())
		if err != nil || isUnsent {
			return err
		}
		if report.Status == state.Requested {
			t.setStatus(ctx, report, state.Open)
			return nil
		}
		if report.Status == state.Submitting {
			t.submit(ctx, report, "")
		}
		entries, err := t.EntriesInTransit(ctx, id)
		for _, entry := range entries {
			if entry.Status == state.ValidationComplete {
				t.submit(ctx, report, entry.PatientID)
			} else {
				t.requestAcquisition(ctx, entry.PatientID, report.Frequency, report)
			}
		}
		return err
	})
}
