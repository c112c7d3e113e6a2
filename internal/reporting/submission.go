package reporting

import (
	"cmp"
	"context"
	"errors"
	"math"
	"strings"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/flow"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/reporting/facility"
	"github.com/vigil-health/vigil/internal/reporting/payload"
	"github.com/vigil-health/vigil/internal/reporting/reportingdb"
	"github.com/vigil-health/vigil/internal/reporting/state"
)

func (t *txn) submit(ctx context.Context, report reportingdb.Report, file Payload) {
	if !report.Bypass {
		file.ReportTypes, file.StartDate, file.EndDate = report.Measures, report.StartsAt, report.EndsAt
		t.shared.Send(NewMessage(ctx, SubmitPayload, Key{report.FacilityID, report.ID}, file))
	}
}

// writeManifest holds the report's lock, so that the file is of the entries as they end.
func (p *Pipeline) writeManifest(ctx context.Context, key Key) error {
	err := p.transact(ctx, func(t *txn) error {
		s, err := siteOf(ctx, t.GetFacility, key.FacilityID)
		if err != nil {
			return err
		}
		report, err := t.LockReport(ctx, key.ReportScheduleID)
		unsettled, settledErr := t.IsUnsettled(ctx, report.ID)
		if err = cmp.Or(err, settledErr); err != nil || unsettled || report.Status != state.Acquiring {
			return notFoundYet(err, key.ReportScheduleID)
		}
		entries, err := t.ListEntries(ctx, reportingdb.ListEntriesParams{ReportID: report.ID, RowLimit: math.MaxInt32})
		patients := make([]payload.Patient, len(entries))
		for i, entry := range entries {
			patients[i] = payload.Patient{ID: entry.PatientID, MeasureReportID: measureReportID(entry), Counts: FindingsOf(entry).Counts, Problem: entry.Problem}
		}
		manifest, manifestErr := headingOf(s, report).Manifest(report.ID.String(), cmp.Or(p.Version, "unknown"), patients)
		if err = cmp.Or(err, manifestErr); err != nil {
			return err
		}
		if err := p.Files.Put(ctx, report.Folder+payload.ManifestName, payload.MediaType, manifest); err != nil {
			return err
		}
		t.submit(ctx, report, Payload{PayloadType: ManifestPayload, PayloadURI: report.Folder + payload.ManifestName})
		return t.setStatus(ctx, report, map[bool]state.Report{true: state.Built, false: state.Submitting}[report.Bypass])
	})
	if err == nil || postgres.IsOutage(err) {
		return err
	}
	return errors.Join(err, p.transact(ctx, func(t *txn) error {
		t.audit(ctx, auth.Vigil, AuditEvent{FacilityID: key.FacilityID, Action: ActionSubmit, Resource: "Report/" + key.ReportScheduleID.String(), Notes: "the manifest failed: " + err.Error()})
		return nil
	}))
}

func decodePayload(message events.Message) (Payload, error) {
	file, err := decode[Payload](message)
	if err == nil && file.PayloadType != ManifestPayload && (file.PayloadType != PatientPayload || !facility.IsResourceID(file.PatientID)) {
		err = invalid("PayloadType must be %s, or %s with a PatientId", ManifestPayload, PatientPayload)
	}
	return file, err
}

func reportOf(ctx context.Context, read func(context.Context, uuid.UUID) (reportingdb.Report, error), key Key) (reportingdb.Report, error) {
	report, err := read(ctx, key.ReportScheduleID)
	if err == nil && report.FacilityID != key.FacilityID {
		err = invalid("report %s is another facility's", report.ID)
	}
	return report, notFoundYet(err, key.ReportScheduleID)
}

// Submit handles SubmitPayload. It works the file's key out itself, so that no message can send one facility's file to another.
func (p *Pipeline) Submit(ctx context.Context, message events.Message) error {
	file, err := decodePayload(message)
	if err != nil {
		return err
	}
	key := keyOf(message)
	s, err := siteOf(ctx, p.Queries().GetFacility, key.FacilityID)
	if err != nil {
		return err
	}
	report, err := reportOf(ctx, p.Queries().GetReport, key)
	if err != nil {
		return err
	} else if report.Bypass {
		return invalid("report %s is not to be submitted", report.ID)
	}
	name := payload.ManifestName
	if file.PayloadType == PatientPayload {
		name = payload.PatientFileName(file.PatientID)
	}
	destination := p.Files.Sibling(cmp.Or(s.DestinationBucket, p.SubmissionBucket))
	content, err := p.Files.Get(ctx, report.Folder+name)
	if err == nil {
		err = destination.Put(ctx, report.Folder+name, payload.MediaType, content)
	}
	if err != nil {
		return withoutKey(err, report.Folder+name)
	}
	return p.transact(ctx, func(t *txn) error {
		t.shared.Send(NewMessage(ctx, PayloadSubmitted, key, Payload{PayloadType: file.PayloadType, PatientID: file.PatientID}))
		return nil
	})
}

// withoutKey keeps a file's name, which has the facility's id for the patient, out of cases and logs.
func withoutKey(err error, key string) error {
	return errors.New(strings.ReplaceAll(err.Error(), key, "of the report"))
}

// MarkSubmitted handles PayloadSubmitted.
func (p *Pipeline) MarkSubmitted(ctx context.Context, message events.Message) error {
	file, err := decodePayload(message)
	if err != nil {
		return err
	}
	return p.transact(ctx, func(t *txn) error {
		report, err := reportOf(ctx, t.LockReport, keyOf(message))
		if err != nil {
			return err
		}
		if file.PayloadType == ManifestPayload {
			if t.wake(flow.QualityReportWorkflow, report.ID); report.Status != state.Submitting {
				return nil
			}
			t.audit(ctx, auth.Vigil, AuditEvent{FacilityID: report.FacilityID, Action: ActionSubmit, Resource: "Report/" + report.ID.String()})
			return t.setStatus(ctx, report, state.Submitted)
		}
		entry, err := t.GetEntry(ctx, reportingdb.GetEntryParams{ReportID: report.ID, PatientID: file.PatientID})
		if postgres.IsNoRows(err) {
			return invalid("the patient is not in report %s", report.ID)
		} else if err == nil && entry.Status == state.ValidationComplete {
			err = t.saveEntry(ctx, entry, state.EntrySubmitted)
		}
		return cmp.Or(err, t.wakeIfSettled(ctx, report.ID))
	})
}
