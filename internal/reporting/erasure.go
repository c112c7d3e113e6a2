package reporting

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/platform/s3"
	"github.com/vigil-health/vigil/internal/reporting/payload"
	"github.com/vigil-health/vigil/internal/reporting/reportingdb"
	"github.com/vigil-health/vigil/internal/reporting/state"
)

// Patient is a facility's id for someone. Reports know nobody by Vigil's own.
type Patient struct {
	FacilityID string `json:"facility_id" minLength:"1" maxLength:"200"`
	ID         string `json:"patient_id" minLength:"1" maxLength:"64"`
}

// Eraser takes patients out of reports. Counts stay as they were reported.
type Eraser struct {
	DB               *postgres.DB
	Files, Submitted *s3.Bucket
}

// Find gives the patients whose fetched record has the number of one of Vigil's, and its birth date or else its family name.
func (x Eraser) Find(ctx context.Context, records []models.Patient) (found []Patient, err error) {
	for _, record := range records {
		rows, err := reportingdb.New(x.DB).PatientResourcesWith(ctx, record.MRN)
		if err != nil {
			return nil, fmt.Errorf("look for the patient in reports: %w", err)
		}
		for _, row := range rows {
			if isSamePerson(row.Raw, record) {
				found = append(found, Patient{FacilityID: row.FacilityID, ID: row.ID})
			}
		}
	}
	return found, nil
}

// isSamePerson needs more than the number, which another facility may have given to someone else.
func isSamePerson(resource []byte, record models.Patient) bool {
	var fetched struct {
		Identifier []fhir.Identifier
		Name       []fhir.HumanName
		BirthDate  string
	}
	_ = json.Unmarshal(resource, &fetched) // a member that cannot be read matches nothing
	if !slices.ContainsFunc(fetched.Identifier, func(identifier fhir.Identifier) bool { return identifier.Value == record.MRN }) {
		return false
	}
	if record.BirthDate != nil && fetched.BirthDate != "" {
		return strings.HasPrefix(record.BirthDate.Format(time.DateOnly), fetched.BirthDate)
	}
	return slices.ContainsFunc(fetched.Name, func(name fhir.HumanName) bool {
		return name.Family != "" && strings.Contains(strings.ToLower(record.Name), strings.ToLower(name.Family))
	})
}

// Erase fails while a report is at work on the patient. Their files go before the entries that lead to them.
func (x Eraser) Erase(ctx context.Context, patient Patient) error {
	var reports []reportingdb.Report
	err := x.DB.InTx(ctx, func(tx *postgres.Tx) (err error) {
		reports, err = lockIdleReports(ctx, tx, patient)
		if err != nil {
			return err
		}
		return reportingdb.New(tx).NoteErasedPatient(ctx, reportingdb.NoteErasedPatientParams{FacilityID: patient.FacilityID, PatientID: patient.ID, At: tx.Now})
	})
	if err != nil {
		return err
	}
	for _, report := range reports {
		for _, bucket := range []*s3.Bucket{x.Files, x.Submitted} {
			if err := eraseFiles(ctx, bucket, report, patient.ID); err != nil {
				return withoutKey(err, fileKey(report, patient.ID))
			}
		}
	}
	err = x.DB.InTx(ctx, func(tx *postgres.Tx) error {
		current, err := lockIdleReports(ctx, tx, patient)
		if err != nil {
			return err
		}
		if !slices.EqualFunc(current, reports, func(a, b reportingdb.Report) bool { return a.ID == b.ID && a.Status == b.Status }) {
			return errors.New("a report that has the patient has just changed")
		}
		return reportingdb.New(tx).EraseReportPatient(ctx, reportingdb.EraseReportPatientParams{FacilityID: patient.FacilityID, PatientID: patient.ID})
	})
	if err != nil {
		return err
	}
	reference := fhir.Refer(fhir.TypePatient, patient.ID).Reference + `"`
	return reportingdb.New(x.DB).DeleteResourcesThatRefer(ctx, reportingdb.DeleteResourcesThatReferParams{FacilityID: patient.FacilityID, Reference: []byte(reference)})
}

func lockIdleReports(ctx context.Context, tx *postgres.Tx, patient Patient) ([]reportingdb.Report, error) {
	queries := reportingdb.New(tx)
	reports, err := queries.LockReportsWithPatient(ctx, reportingdb.LockReportsWithPatientParams{FacilityID: patient.FacilityID, PatientID: patient.ID})
	if err != nil {
		return nil, fmt.Errorf("lock the patient's reports: %w", err)
	}
	for _, report := range reports {
		isWorking, err := queries.IsWorkingOnPatient(ctx, reportingdb.IsWorkingOnPatientParams{ReportID: report.ID, PatientID: patient.ID})
		if err != nil {
			return nil, err
		}
		if isWorking && report.Status == state.Open || report.Status == state.Acquiring || report.Status == state.Submitting {
			return nil, fmt.Errorf("report %s has the patient, and must finish first", report.ID)
		}
	}
	return reports, nil
}

func eraseFiles(ctx context.Context, bucket *s3.Bucket, report reportingdb.Report, patientID string) error {
	// Listed first, since the bucket may never have been made.
	own, err := bucket.List(ctx, fileKey(report, patientID), "", 1)
	if err != nil {
		return err
	}
	if len(own) > 0 {
		if err := bucket.Delete(ctx, fileKey(report, patientID)); err != nil {
			return err
		}
	}
	manifest, version, err := bucket.GetVersion(ctx, fileKey(report, ""))
	if errors.Is(err, s3.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	manifest, err = payload.WithoutPatient(manifest, patientID)
	if err != nil {
		return fmt.Errorf("read the manifest of report %s: %w", report.ID, err)
	}
	return bucket.Replace(ctx, fileKey(report, ""), version, payload.MediaType, manifest)
}

// erasedSince gives those of some patients who were erased at or after a time.
func erasedSince(ctx context.Context, queries *reportingdb.Queries, facilityID string, since time.Time, patients ...string) ([]string, error) {
	return queries.ErasedSince(ctx, reportingdb.ErasedSinceParams{FacilityID: facilityID, Since: since, PatientIds: patients})
}

// unlessErased passes on a failure to find a report's patient, unless they were erased from it. Its case would bring back their id.
func unlessErased(ctx context.Context, queries *reportingdb.Queries, report reportingdb.Report, patientID string, failure error) error {
	erased, err := erasedSince(ctx, queries, report.FacilityID, report.CreatedAt, patientID)
	if err != nil || len(erased) > 0 {
		return err
	}
	return failure
}
