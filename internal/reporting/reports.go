package reporting

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/reporting/facility"
	"github.com/vigil-health/vigil/internal/reporting/reportingdb"
	"github.com/vigil-health/vigil/internal/reporting/state"
)

func (t *txn) setStatus(ctx context.Context, report reportingdb.Report, status state.Report) error {
	return t.SetReportStatus(ctx, reportingdb.SetReportStatusParams{ID: report.ID, Status: status, ChangedAt: t.tx.Now})
}

func (t *txn) addEntries(ctx context.Context, report reportingdb.Report, patients []string) error {
	return t.EnterPatients(ctx, reportingdb.EnterPatientsParams{ReportID: report.ID, PatientIds: patients, Measures: report.Measures})
}

// addCensusEntries does not wait for the next lists, which would miss whoever came and went as the report opened.
func (t *txn) addCensusEntries(ctx context.Context, report reportingdb.Report) error {
	if !report.ByCensus || report.Status == state.Acquiring {
		return nil
	}
	patients, err := censusPatients(ctx, t.Queries, report)
	if err != nil {
		return err
	}
	return t.addEntries(ctx, report, patients)
}

var noFindings = []byte("{}")

// requestAcquisition also sets the entries back, so that no manifest is written while the message is on its way.
func (t *txn) requestAcquisition(ctx context.Context, patientID string, trigger facility.Trigger, reports ...reportingdb.Report) error {
	acquisition := Acquisition{PatientID: patientID, QueryType: state.Initial, ReportableEvent: eventOf[trigger]}
	for _, report := range reports {
		acquisition.ScheduledReports = append(acquisition.ScheduledReports, Scheduled{
			ReportTrackingID: report.ID,
			ReportTypes:      report.Measures,
			Frequency:        facility.Trigger(report.Frequency),
			StartDate:        report.StartsAt,
			EndDate:          report.EndsAt,
		})
		if err := t.resetEntry(ctx, report.ID, patientID, nil); err != nil {
			return err
		}
	}
	if len(reports) > 0 {
		t.tx.Send(NewMessage(ctx, DataAcquisitionRequested, Key{FacilityID: reports[0].FacilityID}, acquisition))
	}
	return nil
}

// closePeriod asks for everyone whom a discharge has not, or will not.
func (p *Pipeline) closePeriod(ctx context.Context, id uuid.UUID) error {
	return p.transact(ctx, func(t *txn) error {
		report, err := t.LockReport(ctx, id)
		if err != nil {
			return err
		}
		if report.Status != state.Open {
			return nil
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
			if err := t.requestAcquisition(ctx, patient, facility.Trigger(report.Frequency), report); err != nil {
				return err
			}
		}
		return t.setStatus(ctx, report, state.Acquiring)
	})
}

// wakeIfSettled spares the report a signal for each patient. Its caller holds the report's lock.
func (t *txn) wakeIfSettled(ctx context.Context, id uuid.UUID) error {
	unsettled, err := t.IsUnsettled(ctx, id)
	if err != nil {
		return err
	}
	if !unsettled {
		t.wake(flow.QualityReportWorkflow, id)
	}
	return nil
}

// advanceReport does what is due, and says what the report waits for.
func (p *Pipeline) advanceReport(ctx context.Context, id uuid.UUID) (flow.ReportProgress, error) {
	const pollInterval = 5 * time.Minute
	ctx = correlated(ctx, id.String())
	for {
		report, err := p.Queries().GetReport(ctx, id)
		if err != nil {
			return flow.ReportProgress{}, err
		}
		progress := flow.ReportProgress{State: string(report.Status), Done: report.Status.Final(), NextAt: postgres.Now().Add(pollInterval)}
		switch report.Status {
		case state.Open:
			periodOver := report.EndsAt.Add(time.Second)
			if postgres.Now().Before(periodOver) {
				progress.NextAt = periodOver
				return progress, nil
			}
			if err := p.closePeriod(ctx, id); err != nil {
				return progress, err
			}
		case state.Acquiring:
			waiting, err := p.attemptManifest(ctx, report)
			if err != nil {
				return progress, err
			}
			if waiting {
				return progress, nil
			}
		default:
			return progress, nil
		}
	}
}

// attemptManifest reports whether the manifest must wait, for a patient or for recovery.
func (p *Pipeline) attemptManifest(ctx context.Context, report reportingdb.Report) (waiting bool, err error) {
	unsettled, err := p.Queries().IsUnsettled(ctx, report.ID)
	if err != nil {
		return false, err
	}
	if unsettled {
		return true, nil
	}
	key := Key{FacilityID: report.FacilityID, ReportScheduleID: report.ID}
	return p.attempt(ctx, report.ID.String(), NewMessage(ctx, ReportManifest, key, struct{}{}))
}
