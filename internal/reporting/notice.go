package reporting

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/recovery"
	"github.com/vigil-health/vigil/internal/reporting/facility"
	"github.com/vigil-health/vigil/internal/reporting/reportingdb"
	"github.com/vigil-health/vigil/internal/reporting/state"
)

// NoticeCases audits each case of the groups that has come to need an operator, and lets reports go on without those that were discarded.
// It asks Postgres, since one announcement can stand for many cases.
func (p *Pipeline) NoticeCases(ctx context.Context, groups []string) error {
	for {
		rows, err := p.Queries().CasesToNotice(ctx, groups)
		if err != nil {
			return err
		}
		if len(rows) == 0 {
			return nil
		}
		// One case that fails does not hold up the others.
		var failures []error
		for _, row := range rows {
			failures = append(failures, p.transact(ctx, func(t *txn) error { return t.notice(ctx, row) }))
		}
		if err := errors.Join(failures...); err != nil {
			return err
		}
	}
}

// messageScope is whatever any message says about the patient, work and reports that it is for.
type messageScope struct {
	Step
	ScheduledReports []Scheduled
	AdhocReportID    uuid.UUID `json:"AdhocReportId"`
}

func (t *txn) notice(ctx context.Context, row reportingdb.CasesToNoticeRow) error {
	added, err := t.NoticeCase(ctx, reportingdb.NoticeCaseParams{CaseID: row.ID, Version: row.Version})
	if err != nil {
		return err
	}
	if added == 0 { // another process has noticed it
		return nil
	}
	message := events.Message{Topic: row.Topic, Key: row.Key, Value: row.Value}
	key := keyOf(message)
	if !facility.IsResourceID(key.FacilityID) {
		key.FacilityID = "unknown"
	}
	if row.Topic != AuditableEventOccurred { // or an audit event that cannot be stored would beget another
		t.auditCase(ctx, row, key.FacilityID)
	}
	if recovery.Status(row.Status) != recovery.Discarded {
		return nil
	}
	return t.applyDiscard(ctx, row, message, key)
}

func (t *txn) auditCase(ctx context.Context, row reportingdb.CasesToNoticeRow, facilityID string) {
	by := auth.Vigil
	event := AuditEvent{
		FacilityID: facilityID,
		Action:     ActionCreate,
		Resource:   "Case/" + row.ID.String(),
		Notes:      fmt.Sprintf("%s needs an operator: %s", row.Topic, row.Cause),
	}
	if recovery.Status(row.Status) == recovery.Discarded {
		by.Name = row.DecidedBy
		event.Action = ActionDelete
		event.Notes = row.Reason
	}
	t.audit(ctx, by, event)
}

// applyDiscard releases whatever was waiting for a message that an operator has discarded.
func (t *txn) applyDiscard(ctx context.Context, row reportingdb.CasesToNoticeRow, message events.Message, key Key) error {
	var scope messageScope
	_ = json.Unmarshal(row.Value, &scope) // it may have been discarded for being unreadable
	if scope.PatientID != "" && !facility.IsResourceID(scope.PatientID) {
		return nil
	}
	if row.Topic == PatientEvent {
		return t.excludeDischarged(ctx, key.FacilityID, scope.PatientID, row.Reason)
	}
	var reportIDs []uuid.UUID
	for _, scheduled := range scope.ScheduledReports {
		reportIDs = append(reportIDs, scheduled.ReportTrackingID)
	}
	reportIDs = append(reportIDs, cmp.Or(key.ReportScheduleID, scope.ReportTrackingID, scope.AdhocReportID))
	for _, id := range reportIDs {
		report, err := t.LockReport(ctx, id)
		if err != nil && !postgres.IsNoRows(err) {
			return err
		}
		if report.FacilityID != key.FacilityID { // or there is no such report
			continue
		}
		if err := t.goOnWithout(ctx, row, report, scope.PatientID); err != nil {
			return err
		}
	}
	if scope.WorkID == uuid.Nil {
		return nil
	}
	t.wake(jobOf(message).Workflow, scope.WorkID, flow.CaseDiscarded)
	return t.CancelWork(ctx, scope.WorkID)
}

// waitsOn gives the status in which a report cannot go on without each message that is about no one patient.
var waitsOn = map[events.Topic]state.Report{
	GenerateReportRequested: state.Requested,
	ReadyToAcquire:          state.Acquiring, // its own census
	ReportManifest:          state.Acquiring,
	SubmitPayload:           state.Submitting,
	PayloadSubmitted:        state.Submitting,
}

func (t *txn) goOnWithout(ctx context.Context, row reportingdb.CasesToNoticeRow, report reportingdb.Report, patientID string) error {
	if patientID != "" {
		return t.exclude(ctx, report, patientID, row.Reason)
	}
	if waitsOn[row.Topic] == report.Status {
		t.wake(flow.QualityReportWorkflow, report.ID, flow.CaseDiscarded)
		t.setStatus(ctx, report, state.Abandoned)
	}
	return nil
}

func (t *txn) exclude(ctx context.Context, report reportingdb.Report, patientID, reason string) error {
	if report.Status.Final() {
		return nil
	}
	excluded := reportingdb.ExcludeEntryParams{ReportID: report.ID, PatientID: patientID, Problem: "excluded by an operator: " + reason}
	if err := t.ExcludeEntry(ctx, excluded); err != nil {
		return err
	}
	return t.wakeIfSettled(ctx, report.ID)
}

// excludeDischarged is for a discharge whose lag will never start, and which reports would otherwise wait for.
func (t *txn) excludeDischarged(ctx context.Context, facilityID, patientID, reason string) error {
	reports, err := t.LockScheduledReports(ctx, facilityID)
	if err != nil {
		return err
	}
	if err := t.SettleCensusStay(ctx, reportingdb.SettleCensusStayParams{FacilityID: facilityID, PatientID: patientID}); err != nil {
		return err
	}
	for _, report := range reports {
		if err := t.exclude(ctx, report, patientID, reason); err != nil {
			return err
		}
	}
	return nil
}
