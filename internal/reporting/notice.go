package reporting

import (
	"cmp"
	"context"
	"encoding/json"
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
		for _, row := range rows {
			err = cmp.Or(err, p.transact(ctx, func(t *txn) error { return t.notice(ctx, row) }))
		}
		if err != nil || len(rows) == 0 {
			return err
		}
	}
}

// subjects is whatever any message says about whom and what it is for.
type subjects struct {
	Step
	ScheduledReports []Scheduled
	AdhocReportID    uuid.UUID `json:"AdhocReportId"`
}

func (t *txn) notice(ctx context.Context, row reportingdb.CasesToNoticeRow) error {
	if noticed, err := t.NoticeCase(ctx, reportingdb.NoticeCaseParams{CaseID: row.ID, Version: row.Version}); err != nil || noticed == 0 {
		return err
	}
	message := events.Message{Topic: row.Topic, Key: row.Key, Value: row.Value}
	key := keyOf(message)
	if !facility.IsResourceID(key.FacilityID) {
		key.FacilityID = "unknown"
	}
	by, event := auth.Vigil, AuditEvent{FacilityID: key.FacilityID, Action: ActionCreate, Resource: "Case/" + row.ID.String(), Notes: fmt.Sprintf("%s needs an operator: %s", row.Topic, row.Cause)}
	discarded := recovery.Status(row.Status) == recovery.Discarded
	if discarded {
		by.Name, event.Action, event.Notes = row.DecidedBy, ActionDelete, row.Reason
	}
	if row.Topic != AuditableEventOccurred { // or an audit event that cannot be stored would beget another
		t.audit(ctx, by, event)
	}
	if !discarded {
		return nil
	}
	var about subjects
	_ = json.Unmarshal(row.Value, &about) // it may have been discarded for being unreadable
	if about.PatientID != "" && !facility.IsResourceID(about.PatientID) {
		return nil
	}
	if row.Topic == PatientEvent {
		return t.excludeDischarged(ctx, key.FacilityID, about.PatientID, row.Reason)
	}
	for _, scheduled := range append(about.ScheduledReports, Scheduled{ReportTrackingID: cmp.Or(key.ReportScheduleID, about.ReportTrackingID, about.AdhocReportID)}) {
		report, err := t.LockReport(ctx, scheduled.ReportTrackingID)
		if err == nil && report.FacilityID == key.FacilityID {
			err = t.giveUp(ctx, row, report, about.PatientID)
		}
		if err != nil && !postgres.IsNoRows(err) {
			return err
		}
	}
	if about.WorkID == uuid.Nil {
		return nil
	}
	t.wakes = append(t.wakes, jobOf(message))
	return t.CancelWork(ctx, about.WorkID)
}

// waitsOn gives the status in which a report cannot go on without each message that is about no one patient.
var waitsOn = map[events.Topic]state.Report{
	GenerateReportRequested: state.Requested, ReportManifest: state.Acquiring, SubmitPayload: state.Submitting, PayloadSubmitted: state.Submitting,
}

func (t *txn) giveUp(ctx context.Context, row reportingdb.CasesToNoticeRow, report reportingdb.Report, patientID string) error {
	if patientID != "" {
		return t.exclude(ctx, report, patientID, row.Reason)
	} else if waitsOn[row.Topic] != report.Status {
		return nil
	}
	t.wake(flow.QualityReportWorkflow, report.ID)
	return t.setStatus(ctx, report, state.Abandoned)
}

// exclude leaves alone an entry that has got there some other way, as it does when the discarded message was a bad copy.
func (t *txn) exclude(ctx context.Context, report reportingdb.Report, patientID, reason string) error {
	entry, err := t.GetEntry(ctx, reportingdb.GetEntryParams{ReportID: report.ID, PatientID: patientID})
	if err != nil || report.Status.Final() || entry.Status == state.EntrySubmitted || entry.Status == state.NotReportable {
		return err
	}
	entry.WorkID, entry.Findings, entry.Problem = nil, noFindings, "excluded by an operator: "+reason
	return cmp.Or(t.saveEntry(ctx, entry, state.Excluded), t.wakeIfSettled(ctx, report.ID))
}

// excludeDischarged is for a discharge whose lag will never start, and which reports would otherwise wait for.
func (t *txn) excludeDischarged(ctx context.Context, facilityID, patientID, reason string) error {
	reports, err := t.LockScheduledReports(ctx, facilityID)
	err = cmp.Or(err, t.SettleCensusStay(ctx, reportingdb.SettleCensusStayParams{FacilityID: facilityID, PatientID: patientID}))
	for _, report := range reports {
		if failure := t.exclude(ctx, report, patientID, reason); !postgres.IsNoRows(failure) {
			err = cmp.Or(err, failure)
		}
	}
	return err
}
