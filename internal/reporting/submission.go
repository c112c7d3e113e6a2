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
	"github.com/vigil-health/vigil/internal/platform/s3"
	"github.com/vigil-health/vigil/internal/reporting/facility"
	"github.com/vigil-health/vigil/internal/reporting/payload"
	"github.com/vigil-health/vigil/internal/reporting/reportingdb"
	"github.com/vigil-health/vigil/internal/reporting/state"
)

// fileKey is that of a patient's file or, with no patient, of the manifest.
func fileKey(report reportingdb.Report, patientID string) string {
	if patientID == "" {
		return report.Folder + payload.ManifestName
	}
	return report.Folder + payload.PatientFileName(patientID)
}

func (t *txn) submit(ctx context.Context, report reportingdb.Report, patientID string) {
	if report.Bypass {
		return
	}
	file := Payload{PayloadType: ManifestPayload, PayloadURI: fileKey(report, patientID), PatientID: patientID}
	if patientID != "" {
		file.PayloadType = PatientPayload
	}
	file.ReportTypes = report.Measures
	file.StartDate = report.StartsAt
	file.EndDate = report.EndsAt
	t.tx.Send(NewMessage(ctx, SubmitPayload, Key{FacilityID: report.FacilityID, ReportScheduleID: report.ID}, file))
}

// BuildManifest makes one attempt, unless a patient has become unsettled. Its errors are those of Attempt.
func (p *Pipeline) BuildManifest(ctx context.Context, id uuid.UUID) error {
	ctx = correlated(ctx, id.String())
	report, err := p.Queries().GetReport(ctx, id)
	if err != nil {
		return err
	}
	if report.Status != state.Acquiring {
		return p.closeCase(ctx, id)
	}
	build := func() error { return p.transact(ctx, func(t *txn) error { return p.storeManifest(ctx, t, id) }) }
	return p.underCase(ctx, id, true, build, func(ctx context.Context, t *txn, cause error) (events.Message, error) {
		t.audit(ctx, auth.Vigil, AuditEvent{
			FacilityID: report.FacilityID, Action: ActionSubmit, Resource: "Report/" + id.String(), Notes: "the manifest failed: " + cause.Error(),
		})
		return NewMessage(ctx, ReportManifest, Key{FacilityID: report.FacilityID, ReportScheduleID: id}, struct{}{}), nil
	})
}

// storeManifest holds the report's lock, so that the file is of the entries as they end.
func (p *Pipeline) storeManifest(ctx context.Context, t *txn, id uuid.UUID) error {
	report, err := t.LockReport(ctx, id)
	if err != nil {
		return err
	}
	f, err := loadFacility(ctx, t.GetFacility, report.FacilityID)
	if err != nil {
		return err
	}
	unsettled, err := t.IsUnsettled(ctx, report.ID)
	if err != nil {
		return err
	}
	if unsettled || report.Status != state.Acquiring {
		return nil
	}

	entries, err := t.ListEntries(ctx, reportingdb.ListEntriesParams{ReportID: report.ID, RowLimit: math.MaxInt32})
	if err != nil {
		return err
	}
	patients := make([]payload.Patient, len(entries))
	for i, entry := range entries {
		patients[i] = payload.Patient{
			ID: entry.PatientID, MeasureReportID: measureReportID(entry), Counts: entry.Findings.Counts, Problem: entry.Problem,
			Excluded: entry.Status == state.Excluded,
		}
	}
	manifest, err := headingOf(f, report).Manifest(report.ID.String(), cmp.Or(p.Version, "unknown"), patients)
	if err != nil {
		return err
	}
	if err := p.Files.Put(ctx, fileKey(report, ""), payload.MediaType, manifest); err != nil {
		return err
	}

	if report.Bypass {
		t.setStatus(ctx, report, state.Built)
		return nil
	}
	t.submit(ctx, report, "")
	t.setStatus(ctx, report, state.Submitting)
	return nil
}

func decodePayload(message events.Message) (Payload, error) {
	file, err := decode[Payload](message)
	if err != nil {
		return file, err
	}
	if file.PayloadType == ManifestPayload {
		return Payload{PayloadType: ManifestPayload}, nil
	}
	if file.PayloadType != PatientPayload || !facility.IsResourceID(file.PatientID) {
		return file, invalid("PayloadType must be %s, or %s with a PatientId", ManifestPayload, PatientPayload)
	}
	return file, nil
}

func reportOf(ctx context.Context, read func(context.Context, uuid.UUID) (reportingdb.Report, error), key Key) (reportingdb.Report, error) {
	report, err := read(ctx, key.ReportScheduleID)
	if err != nil {
		return report, notFoundYet(err, key.ReportScheduleID)
	}
	if report.FacilityID != key.FacilityID {
		return report, invalid("report %s is another facility's", report.ID)
	}
	return report, nil
}

// Submit handles SubmitPayload. It works the file's key out itself, so that no message can send one facility's file to another.
func (p *Pipeline) Submit(ctx context.Context, message events.Message) error {
	file, err := decodePayload(message)
	if err != nil {
		return err
	}
	key := keyOf(message)
	f, err := loadFacility(ctx, p.Queries().GetFacility, key.FacilityID)
	if err != nil {
		return err
	}
	report, err := reportOf(ctx, p.Queries().GetReport, key)
	if err != nil {
		return err
	}
	if report.Bypass {
		return invalid("report %s is not to be submitted", report.ID)
	}
	destination := p.Files.Sibling(cmp.Or(f.DestinationBucket, p.SubmissionBucket))
	name := fileKey(report, file.PatientID)
	content, err := p.Files.Get(ctx, name)
	if errors.Is(err, s3.ErrNotFound) {
		return unlessErased(ctx, p.Queries(), report, file.PatientID, withoutKey(err, name))
	}
	if err != nil {
		return withoutKey(err, name)
	}
	if err := destination.Put(ctx, name, payload.MediaType, content); err != nil {
		return withoutKey(err, name)
	}
	return p.transact(ctx, func(t *txn) error {
		t.tx.Send(NewMessage(ctx, PayloadSubmitted, key, Payload{PayloadType: file.PayloadType, PatientID: file.PatientID}))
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
			t.wake(flow.QualityReportWorkflow, report.ID, flow.ManifestSubmitted)
			if report.Status == state.Submitting {
				t.audit(ctx, auth.Vigil, AuditEvent{FacilityID: report.FacilityID, Action: ActionSubmit, Resource: "Report/" + report.ID.String()})
				t.setStatus(ctx, report, state.Submitted)
			}
			return nil
		}
		found, err := t.MarkEntrySubmitted(ctx, reportingdb.MarkEntrySubmittedParams{ReportID: report.ID, PatientID: file.PatientID})
		if err != nil {
			return err
		}
		if found == 0 {
			return unlessErased(ctx, t.Queries, report, file.PatientID, invalid("the patient is not in report %s", report.ID))
		}
		return t.wakeIfSettled(ctx, report.ID)
	})
}
